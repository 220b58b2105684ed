import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { makePlace } from "./place.ts";

test("a granted folder that became a link after its check is not mounted", async () => {
  const { plan, root, has, outside } = await makePlace();
  for (const name of ["home/granted", "home/other"]) mkdirSync(join(root, name));
  const prepared = await plan({ command: "touch ~/granted/ran", writable: "~/granted" }).prepare();

  outside("rmdir home/granted");
  symlinkSync("other", join(root, "home/granted"));

  const running = prepared.run({ id: "one", signal: new AbortController().signal, print() {} });
  await expect(running).rejects.toThrow("replaced by a link");
  expect(has("home/other/ran")).toBe(false);
});

test("no process in the sandbox holds one of the host's folders open", async () => {
  const { bash, outside, root } = await makePlace();
  outside("git init -q project");
  const { text } = await bash("readlink /proc/[0-9]*/fd/*");
  expect(text).toContain("pipe:");
  expect(text).not.toContain(root);
});
