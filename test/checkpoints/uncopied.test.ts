import { statSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { JobTable } from "../../src/host/sandbox/jobs.ts";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { bashTool } from "../../src/host/tools/bash/bash.ts";
import { cleanEnvironment } from "../../src/testkit/folders.ts";
import { openRun } from "../broker/bench.ts";
import { log } from "../store/home.ts";
import { GIT, openPlace } from "./place.ts";

/** About 10 kB, so that a file of ten times that is copied for a command that names it. */
const LIMITS = { maxFileMegabytes: 0.01 };
const LARGE = "x".repeat(20_000);
const HUGE = "x".repeat(200_000);

async function openTurn(place, mode = "auto") {
  const sandbox = await openSandbox({ env: { ...cleanEnvironment(place), BELAY_BWRAP: process.env.BELAY_BWRAP }, log });
  const { batch, run, store, changeSet } = openRun(place, {
    mode,
    tools: [bashTool(sandbox, new JobTable(log, () => {}))],
  });
  onTestFinished(() => run.end({ outcome: "finished" }));

  async function bash(command, more = {}) {
    const args = { command, ...more };
    return (await batch([{ name: "bash", args }]).submit(0, args)).content[0].text;
  }
  return { bash, store, changeSet };
}

test("a file that has no copy cannot be written over until the person allows that", async () => {
  await using place = openPlace({ "data/a.db": HUGE, "job.sh": "echo lost > data/a.db; echo ran > log" }, LIMITS);
  const { bash, store } = await openTurn(place);

  expect(await bash("sh -e job.sh")).toMatch(/Read-only file system.*no copy of "data\/a.db".*belay grants add write/s);
  expect(await bash("echo lost > data/a.db")).toContain("Read-only file system");
  expect(await bash("sh job.sh", { writable: "data/a.db" })).toContain("needs approval");
  expect(place.read("data/a.db")).toBe(HUGE);

  store.grants.add({ conversationId: "mine" }, `mount ${join(place.workspace, "data")}`, "data");
  await bash("sh job.sh");
  expect(place.read("data/a.db")).toBe("lost\n");
});

test("what can be had back needs no question: a file copied for its command, the turn's own, and git's", async () => {
  await using place = openPlace({ "a.db": LARGE, "old/b.db": LARGE, "kept.bin": HUGE }, LIMITS);
  place.sh(`git init -qb main; git add kept.bin; ${GIT} commit -qm one; git switch -qc next`);
  place.sh(`echo more >> kept.bin; ${GIT} commit -qam two`);
  const { bash, changeSet } = await openTurn(place);

  const commands = ["echo new > a.db", "mv old /tmp", "seq 50000 > made", "echo more >> made", "git switch -q main"];
  for (const command of commands) expect(await bash(command), command).toBe("[No output]");
  expect(statSync(join(place.workspace, "kept.bin")).size).toBe(HUGE.length);

  await place.engine.endRun(changeSet);
  await place.rewind({ seq: 0 });
  expect(["a.db", "old/b.db"].map(place.read)).toEqual([LARGE, LARGE]);
});

test("a file that is allowed for one call is copied first, if it fits", async () => {
  await using place = openPlace({ "a.db": LARGE }, LIMITS);
  const boundary = { ...place.boundary, writable: [place.workspace, join(place.workspace, "a.db")] };
  const run = { ...place.newSet(), boundary };
  await place.call(run, "echo lost > a.db", "anywhere", "./migrate");
  await place.engine.endRun(run);
  await place.rewind(run);
  expect(place.read("a.db")).toBe(LARGE);
});

test("YOLO does not ask, and the turn's changes name what has no copy", async () => {
  await using place = openPlace({ "a.db": HUGE }, LIMITS);
  const { bash, changeSet } = await openTurn(place, "yolo");
  await bash("echo lost > a.db");
  expect((await place.engine.endRun(changeSet)).uncovered).toContainEqual(expect.objectContaining({ subject: "a.db" }));
});

test("many files count as their folder, as does one with too many entries, and a build's output stays open", async () => {
  const fill = (folder, count, text) => Array.from({ length: count }, (_, index) => [`${folder}/${index}`, text]);
  const files = [
    ...fill("scans/all", 101, LARGE),
    ...fill("samples", 260, ""),
    ...fill("dist", 260, ""),
    ["a/b.db", LARGE],
  ];
  await using place = openPlace({ ...Object.fromEntries(files), ".gitignore": "dist\nsamples" }, LIMITS, 1000);
  await place.turn("true");

  const paths = place.engine.uncopied("mine", false).map((path) => relative(place.workspace, path));
  expect(paths.sort()).toEqual(["a/b.db", "samples", "scans/all"]);
});
