import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../../../protocol/config.ts";
import { ExtensionConfig, type ExtensionInfo } from "../../../protocol/extensions.ts";
import { causeOf } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { distinct, english, PhrasedError, say } from "../../../protocol/phrases/say.ts";
import type { Home } from "../../base/home.ts";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import { hiddenPaths } from "../../sandbox/boundary/boundary.ts";
import { findOnPath } from "../../sandbox/programs.ts";
import { type Found, findExtensions, hashScripts, lastChange } from "./discover.ts";
import { knownPackage } from "./known-packages.ts";

/** What the names of the extensions' own folders begin with, and the place of Pi's folder in a home there. */
export const SHARED_DATA = "extensions";
export const PI_FOLDER = join(".pi", "agent");

/** An extension, with what the person has decided about it. Paths are real. */
export interface Installed extends Found, Pick<ExtensionInfo, "key" | "source" | "config"> {
  changedAt: number;
  readable: string[];
  writable: string[];
}

export interface Workspace {
  path: string;
  extensionFolders: string[];
}

export function extensionsFolder(home: Home): string {
  return join(home.root, "extensions");
}

/**
 * The home's extensions, then the workspace's. A workspace's have keys of their own, so that none can take over a grant
 * by taking a name.
 */
export function listInstalled(home: Home, settings: Config["extensions"], workspace?: Workspace): Installed[] {
  const installed = new Map<string, Installed>();
  const configs = new Map(Object.entries(settings));
  const prefix = `${workspace?.path}:`;

  function add(found: Found, source: Installed["source"], folder: string): void {
    const plainKey = source === "home" ? found.name : prefix + found.name;
    const twin = installed.get(plainKey);
    const key = twin ? found.path : plainKey;
    const config = configs.get(key) ?? ExtensionConfig.parse({});
    const extension: Installed = { ...found, key, source, config, changedAt: 0, readable: [], writable: [] };
    installed.set(key, extension);
    if (twin) extension.error = say("extensions.shadowed", { path: twin.path });
    // Passing over it would run an extension that the person believes to be switched off.
    const misnamed = [`${key}.ts`, `${key}.js`].find((other) => configs.has(other));
    if (misnamed) extension.error = say("extensions.misnamed", { key, misnamed });
    if (extension.error || !config.enabled) return;

    try {
      const path = { PATH: home.variable("PATH") };
      const missing = knownPackage(found.packageName).programs?.find((program) => !findOnPath(program, path));
      if (missing) throw new PhrasedError(say("extensions.needsProgram", { missing }));

      const code = [realPath(folder), found.path].map((path) =>
        isWithin(folder, path) ? path : checkOpen(home, path),
      );
      const readable = config.read.flatMap((path) => resolveGrant(home, path, workspace?.path));
      extension.writable = config.write.flatMap((path) => resolveGrant(home, path, workspace?.path));
      extension.readable = [...code, ...readable];
      extension.changedAt = lastChange(found);
      extension.version ||= hashScripts(found);
    } catch (error) {
      extension.error = causeOf(error);
    }
  }

  const own = extensionsFolder(home);
  for (const found of findExtensions(own)) add(found, "home", own);
  for (const folder of workspace?.extensionFolders ?? []) {
    for (const found of findExtensions(folder)) add(found, "workspace", folder);
  }

  refuseUnequal([...installed.values()].filter(isLoadable));

  // A safeguard whose file is gone has failed like any other.
  for (const [key, { critical }] of configs) {
    const isHomes = !/[\\/]/.test(key);
    if (!critical || installed.has(key) || !(isHomes || key.startsWith(prefix))) continue;

    const error = isHomes ? say("extensions.notIn", { folder: own }) : say("extensions.notInWorkspace");
    add({ name: key.replace(prefix, ""), path: "", entries: [], error }, isHomes ? "home" : "workspace", own);
  }
  return [...installed.values()];
}

/** A package of skills and templates alone has no code to load. */
export function isLoadable({ config, error, entries }: Installed): boolean {
  return config.enabled && !error && entries.length > 0;
}

/**
 * They share one process, so each has what any is granted. Only those load whose grants all the others have too. The
 * person's own are settled first, so that trusting a folder never puts one of them out.
 */
function refuseUnequal(all: Installed[]): void {
  const own = all.filter(({ source }) => source === "home");
  refuseLenders(own);

  const lent = distinct(own.filter(isLoadable).flatMap(grantsOf));
  for (const extension of all.filter(({ source }) => source === "workspace")) {
    const parts = lent.filter((grant) => !hasGrant(extension, grant));
    if (parts.length > 0) extension.error = say("extensions.wouldBorrow", { borrowed: say("system.list", { parts }) });
  }
  refuseLenders(all.filter(isLoadable));
}

function refuseLenders(running: Installed[]): void {
  for (const extension of running) {
    const lacking = (other: Installed): Text[] => grantsOf(extension).filter((grant) => !hasGrant(other, grant));
    const others = running.filter((other) => lacking(other).length > 0);
    if (others.length === 0) continue;

    const names = others.map(({ name }) => name).join(", ");
    const grants = say("system.list", { parts: distinct(others.flatMap(lacking)) });
    extension.error = say("extensions.wouldLend", { grants, names });
  }
}

function hasGrant(extension: Installed, grant: Text): boolean {
  return grantsOf(extension).map(english).includes(english(grant));
}

function grantsOf({ config: { read, write, network } }: Installed): Text[] {
  return [
    ...[...read, ...write].map((path) => say("extensions.grantRead", { path })),
    ...write.map((path) => say("extensions.grantWrite", { path })),
    ...(network ? [say("extensions.grantNetwork")] : []),
  ];
}

/** With no workspace, a relative path grants nothing. */
function resolveGrant(home: Home, granted: string, workspace: string | undefined): string[] {
  if (!workspace && !/^[~/]/.test(granted)) return [];

  const path = absolutePath(granted, workspace ?? "/", home.userHome);
  const real = realPath(path);
  if (!existsSync(real)) throw new PhrasedError(say("extensions.grantMissing", { path }));
  if (!workspace || !isWithin(workspace, path)) return [checkOpen(home, real)];

  // An agent can make links there.
  if (!isWithin(workspace, real)) throw new PhrasedError(say("extensions.grantLinksOut", { path }));
  return [isWithin(home.root, workspace) ? real : checkOpen(home, real)];
}

function checkOpen(home: Home, path: string): string {
  const secret = hiddenPaths(home).find((hidden) => isWithin(hidden, path) || isWithin(path, hidden));
  if (secret) throw new PhrasedError(say("extensions.grantExposes", { path, secret }));
  return path;
}
