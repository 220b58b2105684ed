import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findBwrap, makePlace } from "./place.ts";
import { openShell } from "./shell.ts";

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

test("a bubblewrap that mounts only by name runs nothing once a link was swapped in under it", async () => {
  const { env, root, workspace, write, outside, has } = await makePlace();
  for (const name of ["granted", "other"]) mkdirSync(join(root, name));
  const old = `#!/bin/sh
case "$*" in *bind-fd*) echo "Unknown option" >&2; exit 1 ;; esac
cd ${root}; [ -e swap ] && /bin/rmdir granted && /bin/ln -s other granted
exec ${findBwrap()} "$@"`;
  write("bin/bwrap", old, 0o755);
  const shell = await openShell({ ...env, BELAY_BWRAP: join(root, "bin/bwrap") }, workspace);
  using _run = { [Symbol.dispose]: shell.endRun };

  outside("git init -q project");
  expect((await shell.bash("echo fine")).text).toBe("fine\n");

  write("swap", "");
  const running = shell.bash(`touch ${root}/granted/ran`, { writable: join(root, "granted") });
  await expect(running).rejects.toThrow("replaced by a link");
  expect(has("other/ran")).toBe(false);
});
