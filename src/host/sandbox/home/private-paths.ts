import { dirname, join } from "node:path";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, isClosed, isReadable } from "../boundary/boundary.ts";
import { inspect } from "../inspect.ts";
import { cacheAt } from "./caches.ts";

/**
 * A command has its own `/tmp`, home folder and caches. This gives the place of what it sees at a path, if that is what
 * a file tool means by the path too, rather than something of the person's that has yet to be asked for.
 */
export function privatePlace(boundary: Boundary, path: string): string | undefined {
  const { own, userHome } = boundary;
  if (isReadable(boundary, path)) return undefined;

  const cache = cacheAt(boundary, path);
  if (cache) return join(cache.source, path.slice(cache.path.length));

  if (isWithin(userHome, path)) {
    const place = join(own.home, path.slice(userHome.length));
    return isClosed(boundary, path) && missingSteps(place) < missingSteps(path) ? place : undefined;
  }

  if (!isWithin("/tmp", path) || boundary.toolchains().some(({ source }) => isWithin(source, path))) return undefined;
  const place = join(own.scratch, path.slice("/tmp".length));
  const isNew = !inspect(path.split("/", 3).join("/"));
  const isWritten = inspect(place)?.isFile() && !isMountPoint(place);
  const isOurs = path === "/tmp" ? inspect(place) : isNew || isWritten || missingSteps(place) < missingSteps(path);
  return isOurs ? place : undefined;
}

/** How many of a path's last parts do not exist. */
function missingSteps(path: string): number {
  return inspect(path) || dirname(path) === path ? 0 : 1 + missingSteps(dirname(path));
}

/** Bubblewrap leaves such a file where it has once shown one of the person's. */
function isMountPoint(path: string): boolean {
  const stats = inspect(path);
  return stats?.size === 0 && (stats.mode & 0o777) === 0o444;
}
