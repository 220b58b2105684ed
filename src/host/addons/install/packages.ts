import { existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, extname, join } from "node:path";
import { causeOf, notFound } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { mapText, say } from "../../../protocol/phrases/say.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import type { Added, Addition } from "../../../protocol/skills.ts";
import { decodeText } from "../../base/text.ts";
import { decideByRules, namedServices } from "../../broker/policy/hosts.ts";
import { drawBoundary } from "../../sandbox/boundary/boundary.ts";
import { namesLocalhost, placeOf } from "../../sandbox/boundary/hosts.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { findMirrors } from "../../sandbox/network/mirrors.ts";
import type { HostGate } from "../../sandbox/network/route.ts";
import { keepTail } from "../../sandbox/processes.ts";
import { findOnPath } from "../../sandbox/programs.ts";
import { describeRefusal } from "../../tools/gate.ts";
import { type Found, findExtensions, readFolder, readPackage, SCRIPT } from "../extensions/discover.ts";
import { extensionsFolder } from "../extensions/installed.ts";
import { Copier, folderName, moveIntoPlace, nameTaken } from "./copy.ts";
import { type Fetched, failed, gistOf, type Staging } from "./fetch.ts";
import type { InstallParts } from "./installer.ts";
import { badSource } from "./source.ts";

/** The extensions' process has these, and gives them to every package. */
const SUPPLIED = /^@(earendil-works|mariozechner)\/pi-(ai|agent-core|coding-agent|tui)$/;
const INSTALL = "npm install --omit=dev --legacy-peer-deps --no-save --no-audit --no-fund --loglevel=error";

/** Puts a package or a single script among the person's extensions, with its dependencies. */
export async function addPackage(
  parts: InstallParts,
  fetched: Fetched,
  staging: Staging,
  { replace }: Pick<Addition, "replace">,
): Promise<Added> {
  const { home } = parts;
  const isScript = statSync(fetched.path).isFile();
  if (isScript && !SCRIPT.test(fetched.path)) throw badSource(say("install.notAPackage", { name: fetched.name }));

  const draft = join(staging.folder, "draft");
  await new Copier(home, fetched, staging).copy(fetched.path, draft);
  const packageName = isScript ? undefined : explained(draft, fetched, () => readPackage(draft).name);
  const name = folderName((basename(packageName ?? "") || fetched.name).replace(SCRIPT, ""));

  const place = join(extensionsFolder(home), isScript ? name + extname(fetched.path) : name);
  const twin = findExtensions(extensionsFolder(home)).find((other) => other.name === name);
  if ((twin || inspect(place)) && !replace) {
    throw nameTaken(twin?.version ? `${name} ${twin.version}` : name);
  }

  if (!isScript) {
    await installDependencies(parts, draft, staging);
    if (explained(draft, fetched, () => readFolder(name, draft)).length === 0) {
      const hint = say("install.whatAPackageHas");
      throw badSource(say("install.empty", { name: fetched.name }), hint);
    }
  }

  // What was granted to one package must not pass to another that has its name.
  if (twin && twin.packageName !== packageName) forget(parts, name);
  await moveIntoPlace(draft, place);
  for (const other of entriesOf(parts, name)) if (other !== place) await rm(other, { recursive: true });
  return { names: [name] };
}

/** By its key or its package's name, with its settings. Of a link, only the link goes. Gives its key. */
export async function removePackage(parts: InstallParts, typed: string): Promise<string> {
  const folder = extensionsFolder(parts.home);
  const wanted = typed.replace(/^npm:/, "");
  const all = findExtensions(folder);
  const isMeant = ({ name, packageName }: Found): boolean =>
    name === wanted.replace(SCRIPT, "") || packageName === wanted;

  const name = all.find(isMeant)?.name ?? (Object.hasOwn(parts.settings.current().extensions, wanted) && wanted);
  if (!name) {
    const hint = all.length > 0 ? say("install.itHas", { all: all.map(({ name }) => name).join(", ") }) : undefined;
    throw notFound(say("install.noExtension", { wanted, folder }), hint);
  }

  for (const entry of all.some(isMeant) ? entriesOf(parts, name) : []) await rm(entry, { recursive: true });
  forget(parts, name);
  return name;
}

function entriesOf({ home }: InstallParts, name: string): string[] {
  return ["", ".ts", ".js"]
    .map((ending) => join(extensionsFolder(home), name + ending))
    .filter((path) => inspect(path));
}

function forget({ settings }: InstallParts, key: string): void {
  settings.update(({ extensions }) =>
    Object.hasOwn(extensions, key) ? [{ path: ["extensions", key], value: undefined }] : [],
  );
}

/** Words a fault of the draft as one of the source. */
function explained<Result>(draft: string, { name }: Fetched, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw badSource(
      say("install.notAdded", { name, cause: mapText(causeOf(error), (words) => words.replaceAll(`${draft}/`, "")) }),
    );
  }
}

/** Install scripts are foreign code, so npm runs in the sandbox, where it can write only the package. */
async function installDependencies(parts: InstallParts, draft: string, { own, signal }: Staging): Promise<void> {
  const { home, sandbox, env } = parts;
  const file = join(draft, "package.json");
  const manifest = existsSync(file) ? neededToRun(JSON.parse(decodeText(readFileSync(file)))) : undefined;
  if (!manifest) return;
  if (!findOnPath("npm", env)) throw failed(say("install.needsNpm"));

  // The script puts the real one back: afterwards, a link may be in its place.
  mkdirSync(own.scratch);
  renameSync(file, join(own.scratch, "package.json"));
  writeFileSync(file, JSON.stringify(manifest));

  const refusals = new Set<string>();
  const drawn = drawBoundary(home, { id: basename(own.root) as ConversationId, extra: { workspace: draft } });
  const scripts = sandbox.status.kind === "none" ? " --ignore-scripts" : "";
  const running = await sandbox.startCommand({
    script: `${INSTALL}${scripts} && mv -f ${quoteWords([join(own.scratch, "package.json")])} package.json`,
    boundary: { ...drawn, own },
    network: installGate(parts, refusals),
    granted: [],
  });

  const output = keepTail(running.output);
  signal.addEventListener("abort", running.stop);
  if (signal.aborted) running.stop();
  if ((await running.ended) === 0) return;

  const hint = say("install.needsLogin");
  const why = [gistOf(output()), ...refusals].join("\n");
  throw failed(say("install.dependenciesFailed", { why }), /\bE40[134]\b/.test(why) ? hint : undefined);
}

/** A manifest with none of what only its authors need, such as `prepare`. Nothing, if there is nothing to install. */
function neededToRun(manifest: Record<string, Record<string, string> | undefined>): object | undefined {
  const { name, version, overrides, optionalDependencies, dependencies = {}, scripts = {} } = manifest;
  const needed = Object.entries({ ...dependencies }).filter(([name]) => !SUPPLIED.test(name));
  const hooks = Object.entries({ ...scripts }).filter(([name]) => /^(pre|post)?install$/.test(name));
  if (needed.length + hooks.length + Object.keys({ ...optionalDependencies }).length === 0) return undefined;

  const kept = { name, version, overrides, optionalDependencies, type: manifest.type };
  return { ...kept, dependencies: Object.fromEntries(needed), scripts: Object.fromEntries(hooks) };
}

/** Public hosts and the person's mirrors, unless a rule denies them. */
function installGate({ home, env, settings }: InstallParts, refusals: Set<string>): HostGate {
  const { rules } = settings.current();

  return {
    services: [...namedServices(rules, new Set()), ...findMirrors(env, home.userHome).filter(namesLocalhost)],
    mentioned: [],
    async judge(request) {
      const place = placeOf(request.host);
      const isMirror = request.mirror === true && (!request.via || place === "private");
      const need = { kind: "host", ...request, command: "", approved: place === "public" || isMirror } as const;
      const decision = decideByRules(need, rules);
      if (decision.allowed) return undefined;

      const refusal = describeRefusal(request, decision);
      refusals.add(refusal);
      return refusal;
    },
    record() {},
    unavailable: (reason) => void refusals.add(reason),
  };
}
