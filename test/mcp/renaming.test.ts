import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { nameTools } from "../../src/host/addons/mcp/names.ts";
import { renameServer } from "../../src/host/addons/mcp/renaming.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import { say } from "../../src/protocol/phrases/say.ts";
import { makeHome } from "../config/home.ts";
import { log } from "../store/home.ts";

const deny = (tool) => ({ tool, decision: "deny" });
const allow = (tool) => ({ tool, decision: "allow" });
const mcpServers = { git: { command: "git-server" }, "my notes": { command: "notes" } };

function open(config, denials = []) {
  const { home, settings } = makeHome(config);
  const store = new Store(openDatabase(home), log);
  const trust = { list: () => [{ folder: "/project" }], denials: () => denials };
  const rename = (to, tools = []) =>
    renameServer({ home, settings, store, trust } as never, { from: "git", to, tools });
  return { home, settings, store, rename, [Symbol.dispose]: () => store.close() };
}

test("rules, grants and schedules follow a server to its new name, and nothing else does", async () => {
  const rules = [
    deny("MCP__git__push"),
    allow("mcp__git__*"),
    deny("mcp__github__*"),
    deny("mcp__gi*"),
    deny("mcp__*"),
  ];
  using place = open({ mcpServers, rules });
  const { store, settings } = place;
  store.grants.add({ folder: "/project" }, "mcp mcp__git__log", say("approvals.callsOf", { tool: "mcp__git__log" }));
  store.grants.add({ folder: "/project" }, "mcp mcp__code__wipe", "calls of an earlier server's tool");
  store.schedules.save({
    id: "s",
    paused: true,
    nextAt: null,
    failuresInRow: 0,
    allow: [allow("mcp__git__log")],
  } as never);

  await place.rename("code");

  expect(Object.keys(settings.current().mcpServers)).toEqual(["code", "my notes"]);
  expect(settings.current().rules).toEqual([
    deny("MCP__git__push"),
    allow("mcp__code__*"),
    ...rules.slice(2),
    deny("mcp__code__push"),
    deny("mcp__code__*"),
  ]);
  expect(store.grants.list()).toMatchObject([{ key: "mcp mcp__code__log", allows: "calls of mcp__code__log" }]);
  expect(store.grants.list()[0].phrases.allows.values).toEqual({ tool: "mcp__code__log" });
  expect(store.schedules.get("s").allow).toEqual([allow("mcp__code__log")]);
});

test("a rule for a tool whose long name is cut follows it, or else the server keeps its name", async () => {
  const tool = "delete_".repeat(10);
  using place = open({ mcpServers, rules: [deny(nameTools("git", [tool]).get(tool))] });

  await expect(place.rename("version-control")).rejects.toThrow("cannot tell");
  await place.rename("version-control", [tool]);
  expect(place.settings.current().rules).toContainEqual(deny(nameTools("version-control", [tool]).get(tool)));
});

test("a subagent gains no tool by a new name, whether it is yet to start or has started", async () => {
  using place = open({ mcpServers });
  const { home, store } = place;
  mkdirSync(join(home.root, "agents"));
  const define = (tools) =>
    writeFileSync(join(home.root, "agents", "careful.md"), `---\ndescription: Reads\ndisallowedTools: ${tools}\n---\n`);
  const create = (conversationId, parent = undefined) => {
    const extra = { workspace: "/project", model: { id: "r", useModel: "m" }, parent };
    store.append({ conversationId }, { type: "conversation.created", name: "", agent: "builtin", extra } as never);
  };
  create("lead");
  create("member", { id: "lead", type: "careful", readOnly: false, withoutTools: ["mcp__git__push"] });

  define("mcp__git__push");
  await expect(place.rename("code")).rejects.toThrow(/careful.md is denied .* Deny mcp__code__push there/);
  define("mcp__git__push, mcp__code__push");
  await place.rename("code");
  expect(store.conversation("member" as never).extra.parent.withoutTools).toEqual([
    "mcp__git__push",
    "mcp__code__push",
  ]);
});

test.each([
  ["is another server's", "My_Notes", [], "already a server named my notes"],
  ["would slip out of a folder's rule", "code", [deny("mcp__git__push")], "A rule of the folder /project"],
])("a name that %s is refused", async (_, name, denials, cause) => {
  using place = open({ mcpServers }, denials);
  const read = () => readFileSync(join(place.home.root, "config.json"), "utf8");
  const before = read();

  await expect(place.rename(name)).rejects.toThrow(cause);
  expect(read()).toBe(before);
});
