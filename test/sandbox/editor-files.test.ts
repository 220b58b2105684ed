import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, reply, say, write } from "../../src/testkit/model-server/script.ts";

test("a file that an editor or shell runs by itself is not written unasked, and a command's change is told", async () => {
  const names = [".envrc", "app/.vscode/Tasks.json", ".vscode/extensions.json"];
  await using app = await startApp({
    script: [reply(...names.map((name) => write(name, "x")), bash("echo {} > .vscode/settings.json")), say("Done")],
  });

  const { stderr } = await app.run(["--mode", "auto", "Go"]);
  expect(names.map((name) => app.exists(name))).toEqual([false, false, true]);
  expect(stderr).toMatch(/This turn changed \S*\.vscode\/settings\.json\. Your editor/);
});
