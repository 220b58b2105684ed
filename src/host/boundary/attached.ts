import { realpathSync } from "node:fs";

/** A folder that has gone, or has been swapped for a link, is not what the person attached. */
export function isStillThere(folder: string): boolean {
  try {
    return realpathSync(folder) === folder;
  } catch {
    return false;
  }
}
