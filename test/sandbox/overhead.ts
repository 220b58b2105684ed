// Measures what the sandbox adds to a command: node test/sandbox/overhead.ts
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { openShell } from "./shell.ts";

const ROUNDS = 200;
const BARE = "--unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc /bin/bash --norc -c true";

const root = realpathSync(mkdtempSync(join(tmpdir(), "belay-overhead-")));
const { PATH, BELAY_BWRAP } = process.env;
const env = { PATH, BELAY_BWRAP, HOME: join(root, "home"), BELAY_HOME: join(root, "belay") };
for (const name of [".ssh", ".aws", ".gnupg"]) mkdirSync(join(env.HOME, name), { recursive: true });
for (const name of [".npmrc", ".bash_history"]) writeFileSync(join(env.HOME, name), "");
execFileSync("git", ["init", "-q", join(root, "project")], { env, stdio: "ignore" });

const { bash, sandbox } = await openShell(env, join(root, "project"));
const subjects = [
  { name: "bare bubblewrap", run: () => promisify(execFile)(BELAY_BWRAP || "bwrap", BARE.split(" "), { env }) },
  { name: `bash tool (sandbox: ${sandbox.status.kind})`, run: () => bash("true") },
].map((subject) => ({ ...subject, timesMs: [] as number[] }));

for (let round = 0; round < ROUNDS; round++) {
  for (const { run, timesMs } of subjects) {
    const start = performance.now();
    await run();
    timesMs.push(performance.now() - start);
  }
}

for (const { name, timesMs } of subjects) {
  timesMs.sort((first, second) => first - second);
  console.log(`${name}: median ${timesMs[ROUNDS / 2]?.toFixed(1)} ms, best ${timesMs[0]?.toFixed(1)} ms`);
}
rmSync(root, { recursive: true });
