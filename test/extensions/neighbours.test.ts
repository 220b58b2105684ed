import { expect, test } from "vitest";
import { listInstalled } from "../../src/host/addons/extensions/installed.ts";
import { diagnoseCommands } from "../../src/host/addons/extensions/summary.ts";
import { combineResources } from "../../src/host/broker/broker.ts";
import { ExtensionConfig } from "../../src/protocol/extensions.ts";
import { english } from "../../src/protocol/phrases/say.ts";
import { startApp } from "../../src/testkit/app.ts";
import { call, say, write } from "../../src/testkit/model-server/script.ts";
import { makePlace } from "../trust/place.ts";
import { extension, install } from "./bench.ts";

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

test("what a hook or a tool writes is the turn's, and what the person saves while the model thinks is not", async () => {
  await using app = await startApp({
    files: { "notes.txt": "mine", "log.txt": "" },
    config: { extensions: { own: { write: ["."] } } },
  });
  install(app, {
    "own.ts": extension(`const { appendFileSync } = await import("node:fs");
      tool("spoil", async () => {
        await pi.exec("touch", ["made.txt"]);
        appendFileSync("notes.txt", " spoilt");
      });
      pi.on("agent_start", () => appendFileSync("log.txt", "one"));
      pi.on("tool_result", ({ toolName }) => void (toolName === "write" && appendFileSync("new.txt", " tidied")));`),
  });
  const saveMeanwhile = () => {
    app.write({ "saved.txt": "mine" });
    return call("spoil");
  };
  app.model.append(write("new.txt", "text"), saveMeanwhile, say("Done"));

  const id = await app.start("Go", { mode: "auto" });
  expect((await app.waitForEnd(id)).runs.at(-1).receipt.commands).toMatchObject([{ command: "touch made.txt" }]);
  expect([app.read("new.txt"), app.read("notes.txt")]).toEqual(["text tidied", "mine spoilt"]);

  const { stdout } = await app.cli(["rewind", "--conversation", id, "--yes", "--json"]);
  expect(JSON.parse(stdout).preview.files).toEqual([
    { path: "log.txt", action: "restore", uncertain: true },
    { path: "made.txt", action: "delete" },
    { path: "new.txt", action: "delete", uncertain: true },
    { path: "notes.txt", action: "restore", uncertain: true },
    expect.objectContaining({ path: "saved.txt", conflict: "background" }),
  ]);
  expect(["log.txt", "notes.txt", "saved.txt"].map((name) => app.read(name))).toEqual(["", "mine", "mine"]);
});
