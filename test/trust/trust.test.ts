import { readdirSync, readFileSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeFiles } from "../../src/testkit/folders.ts";
import { makePlace, skillFile } from "./place.ts";

const DENY = { tool: "bash", match: "rm", decision: "deny" };
const NOTHING = {
  skillFolders: [],
  templateFolders: [],
  subagentFolders: [],
  extensionFolders: [],
  mcpServers: {},
  rules: [],
};
const servers = (...args) => JSON.stringify({ mcpServers: { db: { command: "node", args, env: { A: "1" } } } });
const FILES = {
  ".pi/extensions/a.ts": "one",
  ".mcp.json": servers("server.js", "my data.db"),
  "server.js": "serve",
  "my data.db": "rows",
  ".belay/config.json": JSON.stringify({ rules: [DENY, { tool: "*", decision: "allow" }], sandbox: {} }),
  ".claude/skills/tidy/SKILL.md": skillFile("tidy"),
};

test("nothing loads before trust or after it is revoked, and only deny rules ever do", async () => {
  const { trust, workspace, grant, home } = makePlace(FILES);
  expect(await trust.admitted(workspace)).toEqual(NOTHING);
  expect(await trust.offer(workspace)).toMatchObject({
    state: "unasked",
    extensions: [".pi/extensions/a.ts"],
    servers: [
      { name: "db", command: 'node server.js "my data.db"', details: expect.arrayContaining(['env: {"A":"1"}']) },
    ],
    skills: [".claude/skills/tidy/SKILL.md"],
    ignored: ["allow *", "sandbox"],
  });

  await grant();
  const admitted = await trust.admitted(workspace);
  expect(admitted.rules).toEqual([DENY]);
  expect(Object.keys(admitted.mcpServers)).toEqual(["db"]);

  writeFiles(workspace, { ".pi/extensions/a.ts": "two" });
  expect(readFileSync(join(admitted.extensionFolders[0], "a.ts"), "utf8")).toBe("one");

  await trust.revoke(workspace);
  expect(await trust.admitted(workspace)).toEqual(NOTHING);
  expect(readdirSync(join(home.root, "trusted"))).toEqual([]);
});

test.each([
  [".pi/extensions/a.ts", { ".pi/extensions/a.ts": "two" }],
  [".belay/extensions/b", { ".belay/extensions/b/lib/deep.ts": "new" }],
  ["MCP server db", { ".mcp.json": servers("server.js", "--other") }],
  ["server.js", { "server.js": "other" }],
  ["deny rules", { ".belay/config.json": "{}" }],
])("a change to %s asks again, refuses the old answer and keeps the deny rules", async (part, change) => {
  const { trust, workspace, grant } = makePlace(FILES);
  const shown = await trust.offer(workspace);
  await grant();
  writeFiles(workspace, change);

  await expect(trust.answer({ ...shown, trusted: true })).rejects.toThrow("has changed since it was shown");
  expect(await trust.offer(workspace)).toMatchObject({ state: "changed", changed: [part] });
  expect(await trust.admitted(workspace)).toEqual({ ...NOTHING, rules: [DENY] });
});

test.each([
  { cwd: `\${workspaceFolder}/tools`, args: ["run.js"] },
  { cwd: "docs", args: [`\${workspaceFolder}/tools/run.js`] },
  { command: "sh", args: ["-c", "node 'tools/run.js' --stdio"] },
  { args: ["--import=./tools/run.js"] },
])("a script is compared however its server names it: %j", async (entry) => {
  const mcpServers = { db: { command: "node", ...entry } };
  const { trust, workspace, grant } = makePlace({ ".mcp.json": JSON.stringify({ mcpServers }), "tools/run.js": "one" });
  await grant();
  writeFiles(workspace, { "tools/run.js": "two" });
  expect((await trust.offer(workspace)).changed).toEqual(["tools/run.js"]);
});

test.each([
  ["node run.ts", { "run.ts": 'import "./lib/a.js"', "lib/a.ts": "require('../b')" }, "b/index.js"],
  [
    "python -m app",
    { "src/app/__main__.py": "from . import (\r\n a, b as c)", "src/app/b.py": "import os, util" },
    "util.py",
  ],
  [
    "npm run serve",
    { "package.json": '{ "scripts": { "serve": "sh tools/go.sh" } }', "tools/go.sh": 'node "$(dirname "$0")/a.js"' },
    "tools/a.js",
  ],
])("what %s loads is compared too, and other code is not", async (line, files, loaded) => {
  const [command, ...args] = line.split(" ");
  const servers = JSON.stringify({ mcpServers: { db: { command, args } } });
  const { trust, workspace, grant } = makePlace({ ".mcp.json": servers, ...files, [loaded]: "one" });
  await grant();
  writeFiles(workspace, { [loaded]: "two", "other.js": "", "other.py": "" });
  expect((await trust.offer(workspace)).changed).toEqual([loaded]);
});

const SITE = ".venv/lib/python3.12/site-packages";
test.each([
  [
    "node run.js",
    { "run.js": 'import "@a/sdk/server.js"', "node_modules/@a/sdk/package.json": '{ "dependencies": { "b": "1" } }' },
    "node_modules/b/lib/deep.js",
  ],
  [
    "node run.js",
    { "run.js": 'require("a")', "node_modules/a/index.js": "require('b')" },
    "node_modules/a/node_modules/b/x.js",
  ],
  ["npx -y tool@1", {}, "node_modules/tool/cli.js"],
  ["npm start", { "package.json": '{ "scripts": { "start": "tsx run.ts" } }' }, "node_modules/tsx/cli.js"],
  ["uv run run.py", { "run.py": "from a.b import c", [`${SITE}/a/b.py`]: "import os, d.e" }, `${SITE}/d/e.py`],
  [".venv/bin/python -m app", {}, `${SITE}/start.pth`],
  ["go run ./cmd/server", {}, "internal/db.go"],
])("what %s rests on is compared by content, and other packages are not", async (line, files, loaded) => {
  const [command, ...args] = line.split(" ");
  const installed = {
    ".mcp.json": JSON.stringify({ mcpServers: { db: { command, args } } }),
    ...files,
    [loaded]: "one",
  };
  const { trust, workspace, grant } = makePlace(installed);
  await grant();
  writeFiles(workspace, { ...installed, "node_modules/other/index.js": "", [`${SITE}/other.py`]: "" });
  expect((await trust.offer(workspace)).state).toBe("trusted");

  writeFiles(workspace, { [loaded]: "two" });
  expect((await trust.offer(workspace)).changed).toEqual(["what the MCP server db is built on"]);
  expect((await trust.admitted(workspace)).mcpServers).toEqual({});
});

test.each([
  ["node run.js", 'await import("./tools/" + name)', "tools/a.js", true, true],
  ["python run.py", "importlib.import_module(name)", "tools/a.py", true, true],
  ["node run.js", 'await import("./tools/" + name)', "tools/a.js", false, false],
  ["node run.js", 'await import("node:fs"); require( "path" )', "tools/a.js", true, false],
])("%s with %s may load %s: with keys %s, that asks again %s", async (line, code, loaded, hasKey, asks) => {
  const [command, script] = line.split(" ");
  const db = { command, args: [script], env: hasKey ? { KEY: "a-key" } : {} };
  const { trust, workspace, grant } = makePlace({
    ".mcp.json": JSON.stringify({ mcpServers: { db } }),
    [script]: code,
  });
  await grant();
  writeFiles(workspace, { "notes.md": "new" });
  expect((await trust.offer(workspace)).state).toBe("trusted");

  writeFiles(workspace, { [loaded]: "new" });
  expect((await trust.offer(workspace)).state).toBe(asks ? "changed" : "trusted");
});

test("a skill's text, a server's data and the way that settings are saved do not ask again", async () => {
  const { trust, workspace, grant } = makePlace(FILES);
  await grant();
  writeFiles(workspace, {
    "my data.db": "more rows",
    ".claude/skills/tidy/SKILL.md": skillFile("tidy", "Otherwise."),
    ".mcp.json": `\ufeff// Ours\r\n${FILES[".mcp.json"]}\r\n`,
  });
  expect((await trust.offer(workspace)).state).toBe("trusted");
});

test("code that is linked from outside, loops or is too large is named and not loaded", async () => {
  const { trust, workspace, userHome, grant } = makePlace({
    ".pi/extensions/a.ts": "",
    ".belay/extensions/big.js": "",
  });
  writeFiles(userHome, { "private.ts": "mine" });
  symlinkSync(join(userHome, "private.ts"), join(workspace, ".pi/extensions/b.ts"));
  symlinkSync(".mcp.json", join(workspace, ".mcp.json"));
  truncateSync(join(workspace, ".belay/extensions/big.js"), 51 * 2 ** 20);

  await grant();
  expect((await trust.offer(workspace)).problems).toEqual([
    expect.stringContaining("big.js is larger than 50 MB"),
    expect.stringContaining("b.ts is a link that leads out of the folder"),
    expect.stringContaining("ELOOP"),
  ]);
  expect((await trust.admitted(workspace)).extensionFolders).toEqual([]);
});

test("the question names a server that cannot start, and servers that are not in their block", async () => {
  const { trust, workspace } = makePlace({ ".mcp.json": '{ "mcpServers": { "db": { "args": ["x"] } } }' });
  expect((await trust.offer(workspace)).servers[0].details).toContain(
    'It cannot start. It needs either "command" or "url".',
  );

  writeFiles(workspace, { ".mcp.json": '{ "servers": { "db": { "command": "db" } } }' });
  expect((await trust.offer(workspace)).problems).toEqual([expect.stringContaining('inside "mcpServers"')]);
});
