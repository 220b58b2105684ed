import { hash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { cp, mkdir, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { Skills } from "../../host/addons/skills/skills.ts";
import { Trust } from "../../host/addons/trust/trust.ts";
import { openSettings } from "../../host/base/config/settings.ts";
import { type Home, openHome } from "../../host/base/home.ts";
import type { Host } from "../../host/host.ts";
import { startHost } from "../../host/start.ts";
import { refusal } from "../refusal.ts";
import { readTree } from "../tree.ts";
import { createHarness, type EvalHarness, type ScriptName } from "./harness.ts";

export interface EvalHostOptions {
  env: NodeJS.ProcessEnv;
  distFolder: string;
  /** Plays this script of each task, with none of the person's settings. */
  script?: ScriptName;
  skillFolder?: string;
}

/** One host in a temporary home, which serves all trials of a run. */
export interface EvalHost extends AsyncDisposable {
  host: Host;
  harness: EvalHarness;
  person: Home;
  script?: ScriptName;
  /** Holds the trials' workspaces. */
  work: string;
  /** Of the settings and skills that were carried over. */
  fingerprint: string;
}

export async function startEvalHost({ env, distFolder, script, skillFolder }: EvalHostOptions): Promise<EvalHost> {
  await using opened = new AsyncDisposableStack();
  const person = openHome(env);
  const root = await realpath(await mkdtemp(join(tmpdir(), "belay-eval-")));
  opened.defer(() => discard(root));

  const [home, work] = [join(root, "home"), join(root, "work")];
  await Promise.all([mkdir(home), mkdir(work)]);
  if (!script) await carryOver(person, home, distFolder);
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

const CARRIED_FOLDERS = ["skills", "prompts", "extensions"];

/**
 * Gives a temporary home the person's routes, agents, skills and extensions. Allow rules stay behind, since they would
 * answer in the task's place, and so do fallback models, which would be measured under another's name.
 */
async function carryOver(person: Home, root: string, distFolder: string): Promise<void> {
  const settings = openSettings(person);
  const config = settings.current();
  const rules = config.rules.filter(({ decision }) => decision === "deny");
  const carried = { ...config, rules, fallbackModels: [] };
  await writeFile(join(root, "config.json"), JSON.stringify(carried), { mode: 0o600 });

  const { items } = await new Skills({ home: person, settings, trust: new Trust(person), distFolder }).list();
  const off = items.filter(({ state }) => state === "off").map(({ path }) => path.replace(person.root, () => root));
  await writeFile(join(root, "skills.json"), JSON.stringify({ off }));

  for (const name of CARRIED_FOLDERS) {
    const folder = join(person.root, name);
    if (existsSync(folder)) await cp(await realpath(folder), join(root, name), { recursive: true });
  }
}

/** Of what a temporary home was given, wherever it lies. A linked skill or extension counts by its content. */
export async function fingerprintOf(root: string): Promise<string> {
  const tree = await readTree(root);
  for (const path of tree.keys()) {
    const place = join(root, path);
    const found = statSync(place, { throwIfNoEntry: false });
    if (path === "skills.json") tree.set(path, (await readFile(place, "utf8")).replaceAll(root, ""));
    else if (found?.isDirectory()) tree.set(path, JSON.stringify([...(await readTree(place))]));
    else if (found) tree.set(path, hash("sha256", await readFile(place)));
  }
  return hash("sha256", JSON.stringify([...tree]));
}

/** Puts a skill that is being worked on in the place of the installed one. */
async function installSkill(folder: string, root: string): Promise<void> {
  const place = join(root, "skills", basename(folder));
  await rm(place, { recursive: true, force: true });
  await mkdir(place, { recursive: true });
  await cp(await realpath(folder), place, { recursive: true });
}
