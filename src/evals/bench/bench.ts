import { mkdir, mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Home, openHome } from "../../host/base/home.ts";
import type { Host } from "../../host/host.ts";
import { startHost } from "../../host/start.ts";
import { refusal } from "../refusal.ts";
import { createHarness, type EvalHarness } from "./harness.ts";
import { carryOver, fingerprintOf, installSkill } from "./home.ts";
import type { ScriptName } from "./scripted.ts";

export interface BenchOptions {
  env: NodeJS.ProcessEnv;
  distFolder: string;
  /** Plays this script of each task, with none of the person's settings. */
  script?: ScriptName;
  skillFolder?: string;
}

/** One host in a temporary home, which serves all trials of a run. */
export interface Bench extends AsyncDisposable {
  host: Host;
  harness: EvalHarness;
  person: Home;
  script?: ScriptName;
  /** Holds the trials' workspaces. */
  work: string;
  /** Of the settings and skills that were carried over. */
  fingerprint: string;
}

export async function openBench({ env, distFolder, script, skillFolder }: BenchOptions): Promise<Bench> {
  await using opened = new AsyncDisposableStack();
  const person = openHome(env);
  const root = await realpath(await mkdtemp(join(tmpdir(), "belay-eval-")));
  opened.defer(() => discard(root));

  const [home, work] = [join(root, "home"), join(root, "work")];
  await Promise.all([mkdir(home), mkdir(work)]);
  if (!script) await carryOver(person, home);
  if (skillFolder) await installSkill(skillFolder, home);
  const fingerprint = await fingerprintOf(home);

  const harness = createHarness(person, script);
  const host = await startHost({ env: { ...env, BELAY_HOME: home }, distFolder, attended: true, harness });
  opened.defer(() => host.close());

  if (harness.ownSandbox().status.kind === "none") {
    throw refusal("Evals run commands that nobody watches, so they need a sandbox, and none works here.");
  }

  const kept = opened.move();
  return { host, harness, person, script, work, fingerprint, [Symbol.asyncDispose]: () => kept.disposeAsync() };
}

/** An agent may leave a folder that cannot be removed, which is no reason to lose the results. */
export async function discard(folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true }).catch(() => {});
}
