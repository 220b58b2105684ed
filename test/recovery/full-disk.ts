// Run by full-disk.test.ts in a mount namespace of its own. Only Belay's home is on the small disk, so a command that
// ran unrecorded would still leave its mark in the workspace. Prints what the commands appended.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, readlinkSync, rmSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startApp } from "../../src/testkit/app.ts";
import { bash, gate, reply, say } from "../../src/testkit/model-server/script.ts";
import { resume, waitForEffect, waitForOutcome } from "./steps.ts";

const [name, outerMounts] = process.argv.slice(2);
const DISK_BYTES = (name === "tidy" ? 24 : 16) * 2 ** 20;
assert.ok(outerMounts && readlinkSync("/proc/self/ns/mnt") !== outerMounts, "This needs its own mount namespace");

const second = bash("echo second >> log.txt");
const filler = (app) => join(app.home, "filler");
const fillDisk = (app) => assert.throws(() => writeFileSync(filler(app), Buffer.alloc(DISK_BYTES)), /ENOSPC/);

/** The disk fills while a command runs, so that its end cannot be recorded. */
async function serve(app) {
  app.model.append(reply(bash("echo first >> log.txt; until [ -e go ]; do sleep 0.02; done"), second));
  const id = await app.start("Go", { mode: "yolo" });
  const socket = await app.connect();
  await socket.follow(id);
  await waitForEffect(app);
  fillDisk(app);
  app.write({ go: "" });

  const { failure } = await socket.waitForFrame(({ kind }) => kind === "fault");
  assert.equal(failure.code, "DISK_FULL");
  await assert.rejects(app.send(id, "Not stored"), /is full/);
  assert.equal(app.read("log.txt"), "first\n");

  rmSync(filler(app));
  const { runs } = await waitForOutcome(app, id, "interrupted");
  assert.equal(runs[0].failure.code, "DISK_FULL");
  const [{ operationId }] = await app.api.listEffects({ query: { state: "indeterminate" } });
  await app.api.resolveEffect({ params: { operationId }, body: { done: true } });

  app.model.append(second, say("Done"));
  await resume(app, id);
  await waitForOutcome(app, id, "finished");
}

/** The disk fills while the model writes, so that its call cannot be recorded. */
async function run(app) {
  const held = gate();
  app.model.append(bash("echo first >> log.txt"), reply(held, second));
  const running = app.spawn(["run", "--mode", "yolo", "Go"]);
  await held.reached;
  fillDisk(app);
  held.release();

  for (const { code, stderr } of [await running.waitForExit(), await app.run(["--continue"])]) {
    assert.match(stderr, /belay: The disk that holds .* is full\. Free some space[^\n]*\n$/);
    assert.equal(code, 1);
  }
  assert.equal(app.read("log.txt"), "first\n");

  rmSync(filler(app));
  app.model.append(second, say("Done"));
  const { code, stderr } = await app.run(["--continue"]);
  assert.equal(code, 0, stderr);
}

/** A first checkpoint that does not fit leaves nothing behind, and deleting makes room when there is none at all. */
async function tidy(app) {
  const free = () => statfsSync(app.home).bavail * statfsSync(app.home).bsize;
  const fill = (count) =>
    Object.fromEntries(Array.from({ length: count }, (_, at) => [`data/${at}`, randomBytes(10_000)]));
  app.write(fill(2000));
  app.model.append(second);
  const refused = await app.run(["--mode", "yolo", "Go"]);
  assert.match(refused.stderr, /No checkpoint could be taken: The disk that holds .* is nearly full/);
  assert.ok(statSync(join(app.home, "checkpoints/checkpoints.db")).size < 500_000);

  rmSync(join(app.workspace, "data"), { recursive: true });
  app.write(fill(300));
  app.model.append(bash("echo first >> log.txt"), say("Done"), second, say("Done"));
  assert.equal((await app.run(["--continue"])).code, 0);
  const [{ id }] = JSON.parse((await app.cli(["conversations", "--json"])).stdout);
  fillDisk(app);
  const deleted = await app.cli(["conversations", "delete", id]);
  assert.equal(deleted.code, 0, deleted.stderr);
  assert.ok(free() > 2_000_000 && existsSync(join(app.home, ".reserve")), `${free()} bytes are free`);

  rmSync(filler(app));
  assert.equal((await app.run(["--mode", "yolo", "Go"])).code, 0);
}

await using app = await startApp();
const config = readFileSync(join(app.home, "config.json"));
execFileSync("mount", ["-t", "tmpfs", "-o", `size=${DISK_BYTES}`, "tmpfs", app.home]);
try {
  writeFileSync(join(app.home, "config.json"), config);
  await { serve, run, tidy }[name](app);
  process.stdout.write(app.read("log.txt"));
} finally {
  await app.kill();
  execFileSync("umount", ["--lazy", app.home]);
}
