import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Evidence } from "../../../protocol/effects.ts";
import { codeOf } from "./names.ts";
import { openFolder } from "./open.ts";
import { loadFile, sha256, temporaryName } from "./save.ts";

/** After a crash, clears what a write left behind and tells whether it happened. `id` is its `execution.id`. */
export async function recoverWrite(
  { path, before, after }: Evidence,
  id: string,
): Promise<"completed" | "not_started" | "indeterminate"> {
  try {
    await removeTemporary(path, id);
    const file = await loadFile(path);
    const now = file ? sha256(file.bytes) : null;

    if (now === after) return "completed";
    return now === before ? "not_started" : "indeterminate";
  } catch {
    // The path is now a link, a folder or unreadable, so its content tells nothing.
    return "indeterminate";
  }
}

async function removeTemporary(path: string, id: string): Promise<void> {
  try {
    await using folder = await openFolder(dirname(path));
    await rm(join(folder.anchor, temporaryName(path, id)));
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
  }
}
