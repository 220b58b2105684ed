import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import type { Diagnostic, DoctorReport } from "../../src/protocol/diagnostics.ts";
import type { ConversationId } from "../../src/protocol/ids.ts";
import { type App, startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, fail, gate, read, reply, type Step, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { extension, install } from "../extensions/bench.ts";
import { findBwrap } from "../sandbox/place.ts";

const steps: Step[] = [];
let app: App;

beforeAll(async () => {
  const rules = [{ tool: "bash", match: "rm", decision: "deny" }];
  app = await startApp({ script: () => steps.shift() ?? say("Done."), config: { rules } });
  await app.serve();
});
afterAll(() => app?.close());

const list = (conversationId?: ConversationId): Promise<Diagnostic[]> =>
  app.api.listDiagnostics({ query: { conversationId } });

function start(...script: Step[]): Promise<ConversationId> {
  steps.splice(0, steps.length, ...script);
  return app.start("Go", { mode: "yolo" });
}

function logged(id: string): Record<string, unknown>[] {
  const lines = readFileSync(join(app.home, "logs", "belay.log"), "utf8")
    .trim()
    .split("\n");
  return lines
    .map((line) => JSON.parse(line))
    .filter(({ event, correlationId }) => event === "diagnostic" && correlationId === id);
}

/** The run's diagnostics are these and no others, and each leads to its record in the log. */
async function expectDiagnostics(id: ConversationId, ...wanted: Partial<Diagnostic>[]): Promise<void> {
  const runId = (await app.snapshot(id)).runs[0]?.id as string;
  const common = { correlationId: runId, action: expect.stringMatching(/\w/), recoverable: true };
  const byCode = <Item extends { code?: unknown }>(items: Item[]): Item[] =>
    items.toSorted((one, other) => String(one.code).localeCompare(String(other.code)));

  expect(byCode(await list(id))).toMatchObject(byCode(wanted).map((one) => ({ ...common, ...one })));
  expect(byCode(logged(runId))).toMatchObject(byCode(wanted).map(({ layer, code }) => ({ layer, code })));
}

test("a provider that refuses is named, as is one that needed a second try", async () => {
  const id = await start(fail(503), fail(400, { error: { message: "No such model" } }, { "x-request-id": "req-7" }));
  await app.waitForEnd(id);

  await expectDiagnostics(
    id,
    { layer: "provider", code: "SERVER", severity: "info", status: 503 },
    { layer: "provider", code: "INVALID_REQUEST", severity: "error", scope: "run", requestId: "req-7" },
  );
});

test("a tool that fails is named, as are a rule that denies a call and the audit that finds a new hook", async () => {
  const id = await start(
    read("missing.txt"),
    bash("rm -r build"),
    bash("git init -q && echo x > .git/hooks/pre-commit"),
  );
  await app.waitForEnd(id);

  await expectDiagnostics(
    id,
    { layer: "tool", code: "TOOL_FAILED", scope: "call", detail: expect.stringContaining("missing.txt") },
    { layer: "policy", code: "DENIED_BY_RULE", scope: "call", severity: "warning" },
    { layer: "audit", code: "PROTECTED_FILES_CHANGED", detail: expect.stringContaining("pre-commit") },
  );

  await app.api.deleteConversation({ params: { conversationId: id } });
  expect((await list()).filter(({ layer }) => layer === "tool")).toEqual([]);
});

test("a sandbox that stops working is named, and not the tool that needed it", async () => {
  const held = gate();
  await using own = await startApp({ script: [reply(held, bash("touch made")), say("Done.")] });
  const bwrap = join(own.root, "bwrap");
  writeFileSync(bwrap, `#!/bin/sh\nexec '${findBwrap()}' "$@"\n`, { mode: 0o755 });
  await own.serve([], { env: { BELAY_BWRAP: bwrap } });

  const conversationId = await own.start("Go", { mode: "yolo" });
  await held.reached;
  writeFileSync(bwrap, "#!/bin/sh\necho 'No permissions to create a new namespace' >&2\nexit 1\n");
  held.release();
  await own.waitForEnd(conversationId);

  expect(await own.api.listDiagnostics({ query: { conversationId } })).toMatchObject([
    {
      layer: "sandbox",
      code: "COMMAND_NOT_STARTED",
      scope: "call",
      message: expect.stringContaining("No permissions"),
    },
  ]);
  expect(own.exists("made")).toBe(false);
});

test("an extension that does not load is named, and so is a broken skill", async () => {
  install(app, { "broken.ts": extension('throw new Error("no licence file");') });
  writeFiles(app.home, { "skills/half/SKILL.md": "---\nname: [half\n---\n" });
  const id = await start();
  await app.waitForEnd(id);
  for (const folder of ["extensions", "skills"]) rmSync(join(app.home, folder), { recursive: true });

  await expectDiagnostics(
    id,
    { layer: "extension", code: "LOAD_FAILED", message: expect.stringContaining("no licence file") },
    { layer: "skill", code: "BAD_FRONT_MATTER", severity: "warning" },
  );

  // A fork copies the warnings, but they did not happen there.
  const body = { messageId: (await app.snapshot(id)).messages.at(-1)?.id, where: "at" } as const;
  const fork = await app.api.forkConversation({ params: { conversationId: id }, body });
  expect(await list(fork.conversation.id)).toEqual([]);
});

test("an extensions' process that dies is the bridge's fault, and the call that it cuts off is left to recovery", async () => {
  install(app, { "idle.ts": extension("") });
  onTestFinished(() => rmSync(join(app.home, "extensions/idle.ts")));
  const id = await start(bash("touch begun; sleep 600"));
  await waitFor("the command", () => app.exists("begun"));
  for (const pid of app.extensionPids()) process.kill(pid, "SIGKILL");
  await app.waitForEnd(id);

  const bridge = { layer: "bridge", code: "AGENT_EXITED", severity: "error" } as const;
  await expectDiagnostics(id, bridge, { layer: "recovery", code: "OUTCOME_UNKNOWN" });

  const [effect] = await app.api.listEffects({ query: { state: "indeterminate" } });
  await app.api.resolveEffect({ params: { operationId: effect.operationId }, body: { done: true } });
  expect((await list(id)).filter(({ resolved }) => resolved)).toMatchObject([{ code: "OUTCOME_UNKNOWN" }]);
});

test("a store that takes no writes is named, from memory while nothing can be written, and once when it is mended", async () => {
  const held = gate();
  const id = await start(reply(held, bash("touch unrecorded")));
  await held.reached;

  const journal = join(app.home, "faults.jsonl");
  mkdirSync(journal);
  using database = new DatabaseSync(join(app.home, "belay.db"), { timeout: 5000 });
  database.exec("CREATE TRIGGER refuse BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'bad sector'); END");
  held.release();

  const store = { layer: "store", code: "DATABASE_FAILED", message: expect.stringContaining("bad sector") } as const;
  await expect.poll(() => list(id)).toHaveLength(1);
  await expectDiagnostics(id, store);
  expect(app.exists("unrecorded")).toBe(false);

  // Another process sees it as soon as the disk takes a line, although the store still has no trace of it.
  rmSync(journal, { recursive: true });
  await list();
  const { recent } = JSON.parse((await app.cli(["doctor", "--json"])).stdout) as DoctorReport;
  expect(recent[0]).toMatchObject({ ...store, conversationId: id });

  await expect(app.api.createConversation({ body: { workspace: app.workspace } })).rejects.toThrow("bad sector");
  const [outside] = await list();
  expect(outside).toMatchObject({ ...store, scope: "app" });
  expect(logged(outside.correlationId)).toHaveLength(1);

  database.exec("DROP TRIGGER refuse");
  await app.waitForEnd(id);
  expect(await list(id)).toMatchObject([store]);
});
