import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** The desktop's folder for downloads, else ~/Downloads, else the home folder. */
export function findDownloads(): string {
  // It answers with the home folder where none is set, and most systems but Linux lack it.
  const named = spawnSync("xdg-user-dir", ["DOWNLOAD"], { encoding: "utf8" }).stdout?.trim();
  const folders = [named && resolve(named), join(homedir(), "Downloads")];
  return folders.find((folder) => folder && folder !== homedir() && existsSync(folder)) ?? homedir();
}
