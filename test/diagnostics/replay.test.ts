import { hash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Home, locateHome } from "../../src/host/base/home.ts";
import { type ReplayReport, replayHome } from "../../src/host/observe/doctor/replay.ts";
import { MIGRATIONS } from "../../src/host/store/migrations.ts";
import { type App, startApp } from "../../src/testkit/app.ts";
import { bash, reply, say, think } from "../../src/testkit/model-server/script.ts";

let app: App;
let whileServing: ReplayReport;

/** Two branches, a fork, a deleted conversation, and a turn that waits for approval when its host is killed. */
beforeAll(async () => {
  const script = [reply(think("Hm"), bash("echo ran >> log.txt")), say("One"), say("Two"), bash("echo never")];
  app = await startApp({ script });
  const conversationId = await app.start("Go", { mode: "yolo" });
  const [asked] = (await app.waitForEnd(conversationId)).messages;
  await app.api.sendMessage({ params: { conversationId }, body: { text: "Again", replaces: asked?.id } });
  const { messages } = await app.waitForEnd(conversationId);

  const body = { messageId: messages.at(-1)?.id, where: "at" } as const;
  const fork = () => app.api.forkConversation({ params: { conversationId }, body });
  await fork();
  await app.api.deleteConversation({ params: { conversationId: (await fork()).conversation.id } });
  await app.waitForApproval(await app.start("Ask"));

  whileServing = await replayHome(locateHome(app.env));
  await app.kill();
});
afterAll(() => app?.close());

function fingerprint(folder: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => {
    const path = join(folder, name);
    const stats = statSync(path);
    return `${name} ${stats.mode} ${stats.mtimeMs} ${stats.isFile() && hash("sha256", readFileSync(path))}`;
  });
}

/** Closing it folds the log into the file, as a host that ends in good order does. */
function copyHome(sql = ""): Home {
  const home = locateHome({ BELAY_HOME: join(app.root, crypto.randomUUID()) });
  cpSync(app.home, home.root, { recursive: true });
  using database = new DatabaseSync(home.databaseFile);
  database.exec(`PRAGMA user_version; ${sql}`);
  return home;
}

test("every conversation of a live or a crashed home replays, and no byte changes", async () => {
  const before = [fingerprint(app.home), fingerprint(app.workspace)];
  const { code, stdout } = await app.cli(["doctor", "--replay", "--json"]);

  expect(JSON.parse(stdout)).toMatchObject({ ok: true, conversations: 3, diagnostics: [] });
  expect(JSON.parse(stdout)).toEqual(whileServing);
  expect(code).toBe(0);
  expect([fingerprint(app.home), fingerprint(app.workspace)]).toEqual(before);
  expect(app.model.requests).toHaveLength(4);
});

test("an older format is upgraded only in a copy, where a migration that fails or spoils rows is caught", async () => {
  const home = copyHome();
  const before = fingerprint(home.root);
  const upgrade = (sql: string) => replayHome(home, { migrations: [...MIGRATIONS, sql] });

  const format = { stored: MIGRATIONS.length, current: MIGRATIONS.length + 1 };
  expect(await upgrade("ALTER TABLE runs ADD note TEXT")).toMatchObject({ ok: true, format, conversations: 3 });
  expect((await upgrade("DELETE FROM effects")).diagnostics).toMatchObject([{ code: "REPLAY_DIFFERS" }]);
  expect((await upgrade("DROP TABLE nothing")).diagnostics).toMatchObject([
    { code: "MIGRATION_FAILED", message: expect.stringContaining(home.databaseFile) },
  ]);
  expect(fingerprint(home.root)).toEqual(before);
});

test.for<[string, RegExp]>([
  ["UPDATE conversations SET status = 'pending'", /^the conversation: status differs/],
  ["UPDATE messages SET content = replace(content, 'One', 'Uno')", /^message \S+: content.content differs$/],
  ["UPDATE messages SET active = 1", /^message \S+: active differs/],
  ["DELETE FROM messages WHERE type = 'thinking'", /^message \S+: its row is missing$/],
  ["UPDATE runs SET data = json_set(data, '$.turn', 9)", /^run \S+: turn differs/],
  ["UPDATE effects SET state = 'failed'", /^effect \S+: its state differs$/],
  ["DELETE FROM approvals", /^the waiting approvals/],
  ["DELETE FROM events WHERE type = 'conversation.created'", /^the conversation: no event makes it$/],
  [
    "UPDATE events SET data = json_set(data, '$.tool', 1) WHERE type = 'call.started'",
    /call.started\): tool is not valid/,
  ],
])("the replay notices %s", async ([sql, detail]) => {
  const { ok, diagnostics } = await replayHome(copyHome(sql));
  expect(ok).toBe(false);
  expect(diagnostics[0]).toMatchObject({ layer: "store", recoverable: false, detail: expect.stringMatching(detail) });
});

test("a damaged database exits with 1, and a home that does not exist is not made", async () => {
  const { root, databaseFile } = copyHome();
  writeFileSync(databaseFile, "not a database");
  const { code, stdout } = await app.cli(["doctor", "--replay"], { env: { BELAY_HOME: root } });
  expect(stdout).toContain(`The database ${databaseFile} is damaged`);
  expect(code).toBe(1);

  const nowhere = locateHome({ BELAY_HOME: join(app.root, "nowhere") });
  expect(await replayHome(nowhere)).toMatchObject({ ok: true, conversations: 0 });
  expect(existsSync(nowhere.root)).toBe(false);
  expect(await replayHome(locateHome({ BELAY_HOME: databaseFile }))).toMatchObject({ ok: false });
});
