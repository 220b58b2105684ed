import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";

test("one turn is taken back from the middle: later work stays, a conflict is left, and the agent is told", async () => {
  await using app = await startApp({
    files: { "a.txt": "1\n2\n3\n4\n5\n", "both.txt": "old\n", "gone.txt": "here\n" },
    script: [
      ...[bash("sed -i s/1/one/ a.txt; echo first > both.txt; echo x > made.txt; rm gone.txt"), say("One")],
      ...[bash("sed -i s/3/three/ a.txt; chmod +x a.txt; echo second > both.txt"), say("Two"), say("Three")],
    ],
  });
  await app.run(["--mode", "yolo", "The first task"]);
  await app.run(["-c", "The second task"]);
  app.write({ "a.txt": "one\n2\nthree\n4\nmine\n" });

  const { stdout, code } = await app.cli(["rewind", "--only", "1", "--yes"]);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/leave +both.txt +\(changed by a later turn\)/)]);
  expect(["a.txt", "both.txt", "gone.txt"].map((name) => app.read(name))).toEqual([
    "1\n2\nthree\n4\nmine\n",
    "second\n",
    "here\n",
  ]);
  expect([app.exists("made.txt"), statSync(join(app.workspace, "a.txt")).mode & 0o100]).toEqual([false, 0o100]);

  await app.run(["-c", "The third task"]);
  const sent = app.model.requests
    .at(-1)
    .messages.map(({ text }) => text)
    .join("\n");
  expect(sent).toContain('took back what you changed for their message "The first task"');
  expect(sent).toContain("The second task");

  // Neither changes a file, so the undo is still of the one above.
  for (const turn of ["1", "3"]) {
    const { stderr } = await app.cli(["rewind", "--only", turn, "--yes"]);
    expect(stderr).toContain("Nothing was taken back.");
  }
  await app.cli(["rewind", "--undo", "--yes"]);
  expect([app.read("a.txt"), app.exists("made.txt")]).toEqual(["one\n2\nthree\n4\nmine\n", true]);
  expect(await app.cli(["rewind", "--only", "9", "--yes"])).toMatchObject({ code: 2 });
});
