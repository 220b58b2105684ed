import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { Substitute } from "../access.ts";
import { type Boundary, isHidden } from "../boundary/boundary.ts";
import { attempt, inspect } from "../inspect.ts";
import type { Command } from "../sandbox.ts";
import { userPlace } from "./settings.ts";

/** A package manager's cache. A command gets one of the conversation's own in its place, so it can poison nobody. */
interface Cache {
  name: string;
  /** It is lent once a folder has such a file, or a command has such a word. */
  projectFile: string;
  program: RegExp;
  place(boundary: Boundary): string;
  /** The conversation's cache starts with links to the person's packages in these folders, so none is fetched again. */
  shared: string[];
  linked?: RegExp;
  /** What the package manager rewrites in place. */
  copied?: RegExp;
}

const PNPM: Cache = {
  name: "pnpm",
  projectFile: "pnpm-lock.yaml",
  program: /\bpnp[mx]\b/,
  place: ({ variable, userHome }) =>
    join(variable("PNPM_HOME") || join(variable("XDG_DATA_HOME") || join(userHome, ".local/share"), "pnpm"), "store"),
  shared: [],
};

const CACHES: Cache[] = [
  PNPM,
  {
    name: "cargo",
    projectFile: "Cargo.toml",
    program: /\bcargo\s/,
    place: (boundary) => userPlace(boundary, ".cargo/registry"),
    shared: ["cache", "index"],
    linked: /\.crate$|\/\.cache\//,
    copied: /\/config\.json$/,
  },
  {
    name: "go",
    projectFile: "go.mod",
    program: /\bgo\s+(?:build|test|run|get|mod|vet|install|list|generate)\b/,
    place: ({ variable, userHome }) =>
      variable("GOMODCACHE") || join(variable("GOPATH")?.split(delimiter)[0] || join(userHome, "go"), "pkg/mod"),
    shared: ["cache/download"],
    linked: /\.(?:zip|ziphash|mod|info)$/,
  },
  {
    name: "maven",
    projectFile: "pom.xml",
    program: /\bmvnw?\s/,
    place: (boundary) => userPlace(boundary, ".m2/repository"),
    shared: ["."],
    linked: /\.(?:jar|pom|war|aar|zip|exe|gz|so)$/,
    copied: /-SNAPSHOT\/.*\.(?:jar|pom)$|\/maven-metadata[^/]*\.xml$/,
  },
];

/** The caches that stand in for those that the person has. Any other is simply made in the private home. */
export async function lendCaches(command: Command): Promise<Substitute[]> {
  const { boundary } = command;
  const lent: Substitute[] = [];

  for (const cache of CACHES) {
    const own = join(boundary.own.packages, cache.name);
    const isFilled = inspect(own) !== undefined;
    const theirs = (isFilled || isWanted(cache, command)) && personsCache(cache, boundary);
    if (!theirs) continue;

    // On Linux the person's is covered by the conversation's, so the links need another way to it.
    const linkedAs = process.platform === "linux" ? join("/run/belay", cache.name) : theirs;
    if (!isFilled) await fill(cache, theirs, linkedAs, own);

    lent.push({ path: resolve(cache.place(boundary)), source: own, kind: "cache" });
    if (cache.shared.length > 0) lent.push({ path: linkedAs, source: theirs, kind: "alias" });
  }
  return lent;
}

/** The cache that a command sees at a path, if the path lies in one. */
export function cacheAt(boundary: Boundary, path: string): Substitute | undefined {
  const cache = CACHES.find(({ place }) => isWithin(resolve(place(boundary)), path));
  const source = cache && join(boundary.own.packages, cache.name);
  return source && inspect(source) ? { path: resolve(cache.place(boundary)), source, kind: "cache" } : undefined;
}

/** Left alone, pnpm would put a store in the project, as no hard link leads from there to the home folder. */
export function cacheVariables(command: Command): Record<string, string> {
  if (!isWanted(PNPM, command)) return {};

  const { boundary } = command;
  const store = personsCache(PNPM, boundary) ? PNPM.place(boundary) : join(boundary.own.cache, "pnpm-store");
  return { npm_config_store_dir: store, pnpm_config_store_dir: store };
}

function isWanted({ projectFile, program }: Cache, { boundary, script }: Command): boolean {
  return program.test(script) || boundary.folders.some((folder) => inspect(join(folder, projectFile)));
}

/** Nothing if there is none, or if the person has lent it for writing. */
function personsCache(cache: Cache, boundary: Boundary): string | undefined {
  const place = resolve(cache.place(boundary));
  const real = attempt(() => realPath(place));
  if (!real || !inspect(real)?.isDirectory() || isHidden(boundary, real)) return undefined;

  const isTheirsToWrite = boundary.writable.some((folder) => isWithin(folder, place));
  return isTheirsToWrite || boundary.hidden.some((secret) => isWithin(real, secret)) ? undefined : real;
}

/** The folder appears whole or not at all, so no command is at work in it meanwhile. */
async function fill({ shared, linked, copied }: Cache, theirs: string, linkedAs: string, own: string): Promise<void> {
  mkdirSync(resolve(own, ".."), { recursive: true, mode: 0o700 });
  const draft = mkdtempSync(`${own}-`);
  try {
    const queue = [...shared];
    for (const folder of queue) {
      const entries = attempt(() => readdirSync(join(theirs, folder), { withFileTypes: true })) ?? [];
      mkdirSync(join(draft, folder), { recursive: true });

      for (const entry of entries) {
        await yieldToEventLoop();
        const name = join(folder, entry.name);
        if (entry.isDirectory()) queue.push(name);
        else if (entry.isFile() && copied?.test(name)) copyFileSync(join(theirs, name), join(draft, name));
        else if (entry.isFile() && linked?.test(name)) symlinkSync(join(linkedAs, name), join(draft, name));
      }
    }
    if (!inspect(own)) renameSync(draft, own);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}
