import { hash } from "node:crypto";
import { cpSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { Substitute } from "../access.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { attempt, inspect } from "../inspect.ts";
import { recordsFolder } from "./survey.ts";

/**
 * Each `npm install` has husky write its own scripts to `.husky/_` again, and fails if it cannot. So a command gets a
 * copy of that folder. Where none can be mounted, only the hooks beside it are read-only, and the rest is watched.
 */
export function guardHusky(boundary: Boundary, path: string): { guarded: string[]; substitutes: Substitute[] } {
  if (basename(path) !== ".husky" || !inspect(path)?.isDirectory()) return { guarded: [path], substitutes: [] };

  const scripts = join(path, "_");
  const stats = inspect(scripts);
  if (process.platform !== "linux" || !stats?.isDirectory()) {
    const entries = attempt(() => readdirSync(path, { withFileTypes: true })) ?? [];
    const hooks = entries.filter((entry) => entry.name !== "_" && !entry.isSymbolicLink());
    return { guarded: hooks.map(({ name }) => join(path, name)), substitutes: [] };
  }

  const source = join(recordsFolder(boundary), `husky-${hash("sha256", `${scripts} ${stats.ino} ${stats.ctimeMs}`)}`);
  if (!inspect(source)) cpSync(scripts, source, { recursive: true, verbatimSymlinks: true });
  return { guarded: [path], substitutes: [{ path: scripts, source, kind: "cache" }] };
}
