import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { install, SAMPLE } from "./bench.ts";

test("a dialog is asked in a terminal, and declined where nobody can answer", async () => {
  const push = bash("echo git push >> pushed");
  await using app = await startApp({ script: [push, say("Done."), push, say("Done.")] });
  install(app, { "pins.ts": SAMPLE });

  const { stderr } = await app.run(["Push", "--mode", "yolo", "--flag", "pins-heading=Kept", "--flag", "typo"]);
  expect(stderr).toContain("Nobody could answer, so it was declined.");
  expect(stderr.match(/No extension has a flag "\S+"/g)).toEqual(['No extension has a flag "typo"']);
  expect(app.exists("pushed")).toBe(false);

  const attended = app.spawn(["run", "Push", "--mode", "yolo"], { terminal: true });
  await attended.waitForOutput(/\[y\/N\]/);
  attended.type("y\r");
  await attended.waitForExit();
  expect(app.read("pushed")).toBe("git push\n");
}, 120_000);
