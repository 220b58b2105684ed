import { constants, cpSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Boundary } from "../boundary/boundary.ts";
import { type Handle, inspect, openReal } from "../inspect.ts";
import { sortConfig } from "./git-config.ts";
import type { Change } from "./survey.ts";
import { copyPath } from "./survey.ts";

/** Undoes one change. What is in the way is moved to `aside`, never opened or deleted. */
export function putBack(boundary: Boundary, { path, before, after }: Change, aside: string): void {
  if (before?.kind === "other") throw new Error("there is no copy of it");
  if (!before && !inspect(path)) return;

  using folder = openFolder(dirname(path));
  const place = join(folder.path, basename(path));
  const present = inspect(place);
  if (before?.kind === "folder" && present?.isDirectory() && after?.kind !== "other") return;

  const content = before?.kind === "file" ? readFileSync(copyPath(boundary, before.hash)) : undefined;
  if (present) move(place, aside);

  if (before?.kind === "folder") mkdirSync(place);
  if (before?.kind === "link") symlinkSync(before.target, place);
  if (before?.kind === "file" && content) writeFileSync(place, content, { flag: "wx", mode: before.mode });

  // A new repository keeps the settings that it needs.
  if (!before && after?.kind === "file" && after.notable) {
    const { harmless } = sortConfig(path, readFileSync(copyPath(boundary, after.hash), "utf8"));
    writeFileSync(place, harmless, { flag: "wx" });
  }
}

function openFolder(path: string): Handle {
  if (!inspect(path)) {
    using parent = openFolder(dirname(path));
    mkdirSync(join(parent.path, basename(path)));
  }
  return openReal(path, constants.O_RDONLY | constants.O_DIRECTORY);
}

function move(from: string, to: string): void {
  try {
    renameSync(from, to);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EXDEV") throw error;
    cpSync(from, to, { recursive: true, verbatimSymlinks: true });
    rmSync(from, { recursive: true });
  }
}
