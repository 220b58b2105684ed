import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findOnPath } from "../../bin/launcher/places.js";
import { startApp } from "../../src/testkit/app.ts";
import { BELAY_BIN } from "../../src/testkit/cli.ts";
import { say } from "../../src/testkit/model-server/script.ts";

function shellOf(app, shell) {
  mkdirSync(join(app.root, "bin"));
  symlinkSync(BELAY_BIN, join(app.root, "bin/belay"));
  const env = { ...app.env, PATH: `${join(app.root, "bin")}:${app.env.PATH}` };
  return (...args) => execFileSync(shell, ["-c", ...args], { env, cwd: app.workspace, encoding: "utf8" }).trim();
}

test("bash completes commands, options and values, and runs nothing that it is told", async () => {
  const models = [{ id: "qwen:7b" }, { id: "$(id>ran)" }];
  await using app = await startApp({
    script: [say("Hi")],
    config: ({ baseUrl }) => ({ routes: { local: { api: "openai-completions", baseUrl, models } } }),
  });
  const { conversationId } = JSON.parse((await app.run(["--output", "json", "Hello"])).stdout);

  const bash = shellOf(app, "bash");
  const script = `${bash("belay completions bash")}; COMP_LINE=$0 COMP_POINT=\${#0}; _belay belay "$1"; echo "\${COMPREPLY[*]}"`;
  expect(bash(script, "belay draft ap", "ap")).toBe("apply");
  expect(bash(script, "belay run --draft --mode=auto", "auto")).toBe("auto_edit auto");
  expect(bash(script, "belay run --model local/qwen:", "")).toBe("7b");
  expect(bash(script, "belay run --model ", "")).toBe(String.raw`local/qwen:7b local/\$\(id\>ran\)`);
  expect(bash(script, "belay attach ", "")).toBe(conversationId.slice(0, 8));
  expect(app.exists("ran")).toBe(false);
});

test.skipIf(!findOnPath("fish"))("fish completes with descriptions, and leaves paths to itself", async () => {
  await using app = await startApp({ files: { "site/index.html": "" } });
  const fish = shellOf(app, "fish");
  const script = "belay completions fish | source; complete -C $argv[1]";
  expect(fish(script, "belay run --sch")).toMatch(/^--schema\tprint the answer/);
  expect(fish(script, "belay run --cwd s")).toBe("site/");
});
