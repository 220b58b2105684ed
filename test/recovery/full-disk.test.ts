import { execFile, spawnSync } from "node:child_process";
import { readlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const OWN_MOUNTS = ["--user", "--map-root-user", "--mount"];

async function play(name, skip) {
  const probe = spawnSync("unshare", [...OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", tmpdir()], {
    encoding: "utf8",
  });
  if (probe.status !== 0) {
    const reason = `No small disk can be mounted here: ${probe.error?.message ?? probe.stderr}`;
    console.warn(reason);
    skip(reason);
  }

  const scenario = [join(import.meta.dirname, "full-disk.ts"), name, readlinkSync("/proc/self/ns/mnt")];
  const { PATH, BELAY_BWRAP } = process.env;
  const words = [...OWN_MOUNTS, process.execPath, ...scenario];
  const { stdout } = await promisify(execFile)("unshare", words, { env: { PATH, BELAY_BWRAP } });
  expect(stdout).toBe("first\nsecond\n");
}

test.for(["serve", "run"])("on a full disk, belay %s says so, runs nothing, and goes on later", (name, { skip }) =>
  play(name, skip),
);

test("a checkpoint leaves headroom and clears up after itself, and a delete works on a full disk", ({ skip }) =>
  play("tidy", skip));
