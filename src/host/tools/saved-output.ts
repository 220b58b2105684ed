import { lstatSync } from "node:fs";
import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { yieldToEventLoop } from "../base/event-loop.ts";

/** What one conversation keeps from earlier calls. */
export const MAX_KEPT_BYTES = 1024 ** 3;
export const MAX_KEPT_FILES = 1000;

/** Readies a conversation's output folder for one more file. Past the limits, the oldest files go. */
export async function makeRoom(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });

  const files = [];
  for (const name of await readdir(folder)) {
    await yieldToEventLoop();
    const path = join(folder, name);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats?.isFile()) files.push({ path, size: stats.size, changedAt: stats.mtimeMs });
  }

  let bytes = 0;
  for (const [index, { path, size }] of files.sort((one, other) => other.changedAt - one.changedAt).entries()) {
    bytes += size;
    if (bytes > MAX_KEPT_BYTES || index >= MAX_KEPT_FILES) await rm(path, { force: true });
  }
}
