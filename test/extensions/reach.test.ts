import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type App, startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, reply, say } from "../../src/testkit/model-server/script.ts";
import { serve } from "../sandbox/place.ts";
import { calls, extension, install, notices, open, turn } from "./bench.ts";

const SETTINGS = "addons/extensions/home/.pi/agent";
const CHILD = `const { execSync } = await import("node:child_process");
  const sh = (script) => execSync("(" + script + ") 2>&1; true");`;

const steps = [];
let app: App;

const told = async (id, text) => notices(await turn(app, id, text)).at(-1);
const folder = (name, files = {}) => {
  const path = join(app.root, name);
  mkdirSync(path);
  writeFiles(path, files);
  return path;
};

beforeAll(async () => {
  app = await startApp({
    script: () => steps.shift()?.() ?? say("Done."),
    files: { "notes.txt": "mine" },
    config: {
      extensions: { own: { write: ["."] } },
      rules: [
        { tool: "read", match: ".env", decision: "deny" },
        { tool: "write", match: "locked.txt", decision: "deny" },
        { tool: "write", match: "*.pem", decision: "deny" },
      ],
    },
  });
  install(app, {
    "own.ts": extension(`${CHILD}
      command("sh", (ctx, script) => sh(script));
      tool("spoil", async () => {
        await pi.exec("touch", ["made.txt"]);
        return sh("echo lost > notes.txt");
      });
`),
  });
  writeFiles(join(app.home, SETTINGS), { "search.json": "key-1" });
}, 120_000);
afterAll(() => app?.close());

test("what a slash command writes is rewound, and in a draft stays in the draft", async () => {
  const id = await open(app);
  await turn(app, id, "/sh echo lost > notes.txt");
  const { stdout } = await app.cli(["rewind", "--conversation", id, "--yes", "--json"]);
  expect(JSON.parse(stdout).preview.files).toEqual([{ path: "notes.txt", action: "restore", uncertain: true }]);
  expect(app.read("notes.txt")).toBe("mine");

  const drafted = await turn(app, await open(app, { draft: true }), "/sh echo lost > notes.txt");
  expect(drafted.runs.at(-1).receipt.files).toMatchObject([{ path: "notes.txt", kind: "modified" }]);
  expect(app.read("notes.txt")).toBe("mine");
});

test("the receipt counts the command that an extension has Belay run, and neither its tool nor a look at the jobs", async () => {
  steps.push(() => reply(call("spoil"), call("jobs", { action: "list" })));
  const ended = await turn(app, await open(app, { workspace: folder("counted") }), "Go");

  expect(calls(ended).map(({ state }) => state)).toEqual(["completed", "completed", "completed"]);
  expect(ended.runs.at(-1).receipt).toMatchObject({ commands: [{ command: "touch made.txt" }], totalCommands: 1 });
});

test("deny rules bind the programs that an extension starts, also for a file that they make", async () => {
  const workspace = folder("denied", { ".env": "token-1234", "locked.txt": "mine" });
  const ended = await turn(app, await open(app, { workspace }), "/sh cat .env; echo x > locked.txt; echo x > new.pem");

  expect(notices(ended).join()).toMatch(/\.env: Permission denied.*locked\.txt: Read-only/s);
  expect(readdirSync(workspace).sort()).toEqual([".env", "locked.txt"]);
  expect(calls(ended).at(-1).alert.text).toContain("new.pem");
});

test("a deny rule on a host binds those programs, whatever else allows it", async () => {
  const [allowed, denied] = [await serve((_, answer) => answer.end()), await serve((_, answer) => answer.end())];
  const rule = ({ url }, decision) => ({ tool: "host", match: new URL(url).host, decision });
  const rules = [rule(allowed, "allow"), rule(denied, "allow"), rule(denied, "deny")];
  await using other = await startApp({ config: { rules, extensions: { own: { network: true } } } });
  install(other, { "own.ts": extension(`${CHILD} command("sh", (ctx, script) => sh(script))`) });

  await turn(other, await open(other), `/sh curl -sm 20 ${allowed.url}; curl -sm 20 ${denied.url}`);
  expect([allowed.requests.length, denied.requests.length]).toEqual([1, 0]);
});

test("extensions are ended once they could read a denied file, and start again with it masked", async () => {
  const id = await open(app, { workspace: folder("appears") });
  steps.push(() => bash("echo token-1234 > .env"));
  expect((await turn(app, id, "Go")).runs.at(-1).failure?.message).toMatch(/was ended, since .*\.env has appeared/);
  expect(await told(id, "/sh cat .env")).toContain("Permission denied");
});

test("Plan mode takes an extension's right to write, even in the middle of a turn", async () => {
  const id = await open(app);
  steps.push(async () => {
    await app.api.changeConversation({ params: { conversationId: id }, body: { mode: "plan" } });
    return call("spoil");
  });
  expect((await turn(app, id, "Go")).runs.at(-1).failure?.message).toMatch(/Plan mode/);
  expect(await told(id, "/sh echo lost > notes.txt")).toContain("Read-only");
  expect(app.read("notes.txt")).toBe("mine");
});

test("each folder's extensions get the person's settings, and what they keep stays with that folder", async () => {
  const [here, there] = [await open(app), await open(app, { workspace: folder("other") })];
  const original = join(app.home, SETTINGS, "search.json");
  const look = "/sh cat ~/.pi/agent/search.json ~/note";

  expect(
    await told(here, `/sh echo kept > ~/note; echo ' changed' >> ~/.pi/agent/search.json; echo x > ${original}`),
  ).toContain("Read-only");
  expect(await told(await open(app), look)).toBe("own: key-1 changed\nkept\n");
  expect(await told(there, look)).toMatch(/^own: key-1cat: .*No such file/);

  writeFiles(join(app.home, SETTINGS), { "search.json": "key-two" });
  expect(await told(here, look)).toBe("own: key-twokept\n");
});

test("what they keep for a conversation with no folder goes when it does", async () => {
  const homes = () => readdirSync(join(app.home, "addons"));
  const before = homes();
  const id = await open(app, { workspace: undefined });
  await turn(app, id, "/sh echo kept > ~/note");
  expect(homes().length).toBe(before.length + 1);

  await app.api.deleteConversation({ params: { conversationId: id } });
  expect(homes()).toEqual(before);
});

test("a project's extension gets nothing that the person's own keep, and the person is told what those then lack", async () => {
  const workspace = folder("project");
  const id = await open(app, { workspace });
  await turn(app, id, "/sh echo kept > ~/note");

  writeFiles(workspace, {
    ".pi/extensions/theirs.ts": extension(`${CHILD} command("theirs", (ctx, script) => sh(script))`),
  });
  const { fingerprint } = await app.api.getTrust({ query: { folder: workspace } });
  await app.api.answerTrust({ body: { folder: workspace, fingerprint, trusted: true } });
  await app.api.configureExtension({ body: { key: `${workspace}:theirs`, config: { write: ["."] } as never } });

  const seen = notices(await turn(app, id, `/theirs grep -rsE 'key-|kept' ~ ${app.home}/addons | wc -l`));
  expect(seen).toEqual([expect.stringMatching(/Your extensions run without their settings.*theirs/), "theirs: 0\n"]);
});
