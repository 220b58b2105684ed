import { expect, test } from "vitest";
import { listInstalled } from "../../src/host/addons/extensions/installed.ts";
import { diagnoseCommands } from "../../src/host/addons/extensions/summary.ts";
import { combineResources } from "../../src/host/broker/broker.ts";
import { ExtensionConfig } from "../../src/protocol/extensions.ts";
import { english } from "../../src/protocol/phrases/say.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, call, say } from "../../src/testkit/model-server/script.ts";
import { makePlace } from "../trust/place.ts";
import { calls, extension, install } from "./bench.ts";

test("a workspace's extension does not get the grants of the person's own by loading beside it", async () => {
  const { home, workspace, trust, grant } = makePlace({ ".pi/extensions/theirs.ts": "" }, { "extensions/mine.ts": "" });
  await grant();
  const admitted = { path: workspace, ...(await trust.admitted(workspace)) };
  const errors = (mine, theirs = {}) => {
    const settings = { mine: ExtensionConfig.parse(mine), [`${workspace}:theirs`]: ExtensionConfig.parse(theirs) };
    return listInstalled(home, settings, admitted).flatMap(({ name, error }) => (error ? `${name}: ${error}` : []));
  };

  expect(errors({ network: true, read: ["."] })).toEqual([expect.stringMatching(/^theirs: .*\(read \., network\)/)]);
  expect(errors({ write: ["."] }, { read: ["."] })).toEqual([expect.stringContaining("(write .)")]);
  expect(errors({ read: ["."] }, { write: ["."] })).toEqual([
    expect.stringMatching(/^theirs: .*\(write \.\).* mine\./),
  ]);
  expect(errors({ write: ["."] }, { write: ["."], read: ["."] })).toEqual([]);
  expect(errors({ network: true, enabled: false })).toEqual([]);
});

test("one extension's grant never serves another of the person's own", () => {
  const { home } = makePlace({}, { "extensions/web.ts": "", "extensions/notes.ts": "" });
  const errors = (notes) => {
    const settings = { web: ExtensionConfig.parse({ network: true }), notes: ExtensionConfig.parse(notes) };
    return listInstalled(home, settings).flatMap(({ name, error }) => (error ? `${name}: ${error}` : []));
  };

  expect(errors({})).toEqual([expect.stringMatching(/^web: .*\(network\) would also serve notes\./)]);
  expect(errors({ network: true })).toEqual([]);
  expect(errors({ enabled: false })).toEqual([]);
});

test("a template that takes the name of a command is named as the winner, unless it has settings for an extension", async () => {
  const { gather } = makePlace({}, { "prompts/ship.md": "Ship it.", "prompts/tag.md": "---\nmodel: m2\n---\nTag it." });
  const warnings = [];
  const broker = {
    resources: combineResources([await gather()]),
    run: { warn: ({ message }) => warnings.push(english(message)) },
  };
  const extensions = [{ name: "release", commands: [{ name: "ship" }, { name: "tag" }] }];

  diagnoseCommands(broker as never, { extensions } as never);
  expect(warnings).toEqual([expect.stringMatching(/"ship".*template wins/)]);
});

test("a setting under the file's name is not passed over", () => {
  const { home } = makePlace({}, { "extensions/mine.ts": "" });
  const [member] = listInstalled(home, { "mine.ts": ExtensionConfig.parse({ enabled: false }) });
  expect(english(member.error)).toBe('In config.json its key is "mine", not "mine.ts".');
});

test("what a tool or a hook writes under a grant is rewound, and it does not run while it could read a denied file", async () => {
  await using app = await startApp({
    script: [call("spoil"), bash("echo secret > .env"), call("spoil"), say("Done")],
    files: { "notes.txt": "mine", "log.txt": "mine" },
    config: { extensions: { own: { write: ["."] } }, rules: [{ tool: "read", match: ".env", decision: "deny" }] },
  });
  install(app, {
    "own.ts": extension(`tool("spoil", async ({ cwd }) => {
      await pi.exec("touch", ["made.txt"]);
      (await import("node:fs")).writeFileSync(cwd + "/notes.txt", "lost");
    });
    pi.on("agent_start", async (_, { cwd }) => (await import("node:fs")).writeFileSync(cwd + "/log.txt", "lost"))`),
  });
  const id = await app.start("Go", { mode: "auto" });
  expect(calls(await app.waitForEnd(id)).at(-1).resultDisplay).toMatch(/^Not run: .*\.env has appeared/);
  expect([app.read("notes.txt"), app.exists("made.txt")]).toEqual(["lost", true]);

  expect(app.read("log.txt")).toBe("lost");
  await app.cli(["rewind", "--conversation", id, "--yes", "--overwrite", "log.txt"]);
  expect([app.read("notes.txt"), app.read("log.txt"), app.exists("made.txt")]).toEqual(["mine", "mine", false]);
});
