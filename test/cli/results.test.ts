import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, call, edit, say } from "../../src/testkit/model-server/script.ts";

test("the lines under a call say why it failed, or what it did", async () => {
  const script = [call("edit", { path: "menu" }), edit("menu", "tea", "milk"), bash("seq 20; exit 1"), say("Done")];
  await using app = await startApp({ script, files: { menu: Buffer.from("café, tea", "latin1") } });

  const { stderr } = await app.run(["--mode", "yolo", "Go"]);

  expect(stderr).toContain("edits.0.oldText: missing");
  expect(stderr).toMatch(/• edit menu\n {2}Edited menu .*not valid UTF-8/);
  expect(stderr).toMatch(/…\n {2}18\n {2}19\n {2}20\n/);
});

test("the receipt names a file that was overwritten with no copy kept", async () => {
  await using app = await startApp({
    script: [bash("echo more | dd of=large.bin conv=notrunc status=none"), say("Done")],
    files: { "large.bin": "x".repeat(2 ** 21) },
    config: { checkpoints: { maxFileMegabytes: 1, maxTotalMegabytes: 1 } },
  });
  expect((await app.run(["Go", "--mode", "yolo"])).stderr).toMatch(/No copy +large\.bin: Changed, but larger/);
});
