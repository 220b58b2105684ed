// Measures what the sandbox adds to a command: npm run bench -- sandbox
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { openShell } from "../test/sandbox/shell.ts";
import { describeMachine, median } from "./figures.ts";

const ROUNDS = 100;
/** Stands for the model's answer. */
const REST_MS = 50;
const BARE = "--unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc /bin/bash --norc -c true";

const root = realpathSync(mkdtempSync(join(tmpdir(), "belay-overhead-")));
const { PATH, BELAY_BWRAP } = process.env;
const env = { PATH, BELAY_BWRAP, HOME: join(root, "home"), BELAY_HOME: join(root, "belay") };
for (const name of [".ssh", ".aws", ".gnupg"]) mkdirSync(join(env.HOME, name), { recursive: true });
for (const name of [".npmrc", ".bash_history"]) writeFileSync(join(env.HOME, name), "");
execFileSync("git", ["init", "-q", join(root, "project")], { env, stdio: "ignore" });

const { bash, sandbox, endRun } = await openShell(env, join(root, "project"));
// Unlike `true`, this could use the network, so all commands after it run in the conversation's own.
const setUpAt = performance.now();
await bash(":");
const setUpMs = performance.now() - setUpAt;

const alone = async (): Promise<void> => {
  const run = new AbortController();
  await bash("true", { signal: run.signal });
  run.abort();
};
const subjects = [
  { name: "bash alone", run: () => promisify(execFile)("/bin/bash", ["--norc", "-c", "true"], { env }) },
  { name: "bare bubblewrap", run: () => promisify(execFile)(BELAY_BWRAP || "bwrap", BARE.split(" "), { env }) },
  { name: `bash tool (sandbox: ${sandbox.status.kind}), a turn's first command`, run: alone },
  { name: "bash tool, a later command", run: () => bash("true") },
].map((subject) => ({ ...subject, timesMs: [] as number[] }));

for (let round = 0; round < ROUNDS; round++) {
  for (const { run, timesMs } of subjects) {
    await delay(REST_MS);
    const start = performance.now();
    await run();
    timesMs.push(performance.now() - start);
  }
}

console.log(`${describeMachine()}. Medians of ${ROUNDS}, taken in turn.`);
for (const { name, timesMs } of subjects) console.log(`${name}: ${median(timesMs).toFixed(1)} ms`);
console.log(`The command that sets up the conversation's network, taken once: ${setUpMs.toFixed(0)} ms`);
endRun();
rmSync(root, { recursive: true });
