import { accessSync, constants, readdirSync } from "node:fs";
import { join } from "node:path";
import { isWithin, realPath } from "../../base/paths.ts";
import { attempt, inspect, outermost } from "../inspect.ts";

/** What programs need in order to run. Of `/var` that is only what package managers generate: the rest is people's data. */
const FOLDERS: Partial<Record<NodeJS.Platform, string>> = {
  linux: `/usr /usr/local /bin /sbin /lib /lib32 /lib64 /libx32 /etc /sys /nix/store /gnu/store /snap
    /var/cache/fontconfig /var/lib/alternatives /var/lib/ca-certificates /var/lib/dpkg /var/lib/gems /var/lib/ghc
    /var/lib/libreoffice /var/lib/texmf`,
  darwin: "/usr /bin /sbin /etc /var /dev /System /Library /Applications /nix",
};
const SETTINGS = "/etc";
const SETTINGS_KEPT_MS = 60_000;

/** The part of the machine that every conversation may read. */
interface System {
  /** Real paths. */
  folders: string[];
  /** Other names for those, such as `/bin` for `/usr/bin`. */
  links: Link[];
}

export type Link = [target: string, path: string];

let system: System | undefined;
let settings: { paths: string[]; goodUntil: number } | undefined;

export function findSystem(): System {
  if (system) return system;

  const named = FOLDERS[process.platform]?.split(/\s+/).filter((path) => inspect(path)) ?? [];
  const found = named.map((path): Link => [attempt(() => realPath(path)) ?? path, path]);
  const folders = outermost(found.map(([real]) => real).filter((real) => inspect(real)?.isDirectory()));
  system = { folders, links: found.filter(([, path]) => !folders.some((folder) => isWithin(folder, path))) };
  return system;
}

export function isSystem(path: string): boolean {
  const { folders, links } = findSystem();
  return folders.some((folder) => isWithin(folder, path)) || links.some(([, link]) => isWithin(link, path));
}

/** What this user can read in `/etc` although others cannot. For root, that is the machine's passwords and keys. */
export function privateSettings(): string[] {
  if (settings && performance.now() < settings.goodUntil) return settings.paths;

  const paths: string[] = [];
  const queue = process.platform === "linux" ? [SETTINGS] : [];
  for (const folder of queue) {
    const entries = attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];
    for (const entry of entries.filter((entry) => !entry.isSymbolicLink())) {
      const path = join(folder, entry.name);
      const stats = inspect(path);
      if (!stats || stats.size === 0) continue;

      const isPublic = stats.mode & (stats.isDirectory() ? constants.S_IXOTH : constants.S_IROTH);
      if (isPublic && stats.isDirectory()) queue.push(path);
      if (!isPublic && canRead(path)) paths.push(path);
    }
  }
  settings = { paths, goodUntil: performance.now() + SETTINGS_KEPT_MS };
  return paths;
}

export function isPrivateSetting(path: string): boolean {
  return isWithin(SETTINGS, path) && privateSettings().some((setting) => isWithin(setting, path));
}

function canRead(path: string): boolean {
  try {
    accessSync(path, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}
