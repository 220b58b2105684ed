import { cpSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { causeOf, conflict, notFound } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { onDisk } from "../../base/byte-paths.ts";
import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { type Handle, inspect, openReal, readSmallFile } from "../inspect.ts";
import { isGitConfig, readConfig, textOf } from "./git-config.ts";
import { readOffer, WATCHES, WatchRecord } from "./records.ts";
import { SettingsGuard } from "./settings-guard.ts";
import { type Change, copyPath, recordsFolder, survey } from "./survey.ts";

const MAX_NAMED_FAULTS = 10;

/** Does what a call's alert offered. Gives the folder in which what it took away is kept. */
export async function restoreProtected(boundary: Boundary, operationId: string): Promise<string> {
  const offer = readOffer(boundary, operationId);
  if (!offer) throw notFound(say("changes.copiesGone"));

  const aside = mkdtempSync(join(recordsFolder(boundary), "removed-"));
  const restored: Change[] = [];
  const faults: Text[] = [];

  for (const [index, item] of (Array.isArray(offer) ? offer : offer.undone).entries()) {
    const { path } = item;
    const kept = join(aside, `${index}-${basename(path)}`);
    try {
      if ("added" in item) {
        writeFileSync(kept, readSmallFile(path), { mode: 0o600 });
        SettingsGuard.redo(boundary, item);
        restored.push({ path, before: survey(boundary, [path]).entries[path] });
      } else {
        using _approved = new SettingsGuard(boundary, [], (guarded) => guarded === path);
        putBack(boundary, item, kept);
        restored.push(item);
      }
    } catch (error) {
      faults.push(say("changes.because", { path, cause: causeOf(error) }));
    }
  }

  for (const name of WATCHES) accept(new WatchRecord(boundary, name), restored);
  if (faults.length === 0) return aside;
  throw conflict(
    say("changes.notPutBack", { faults: say("system.list", { parts: faults.slice(0, MAX_NAMED_FAULTS) }) }),
  );
}

/** So that the next look does not take what was put back for a new change. */
function accept(record: WatchRecord, restored: Change[]): void {
  const watch = record.read();
  if (!watch) return;

  for (const { path, before } of restored) {
    if (!before) delete watch.entries[path];
    else if (watch.roots.some((root) => isWithin(root, path))) watch.entries[path] = before;
  }
  record.write(watch, record.unchecked);
}

/** Undoes one change. What is in the way is moved to `aside`, never opened or deleted. */
export function putBack(boundary: Boundary, { path, before, after }: Change, aside: string): void {
  if (before?.kind === "other") throw new PhrasedError(say("sandbox.noCopyOfIt"));
  if (!before && !inspect(path)) return;

  using folder = openFolder(dirname(path));
  const place = join(folder.path, basename(path));
  const present = inspect(place);
  if (before?.kind === "folder" && present?.isDirectory() && after?.kind !== "other") return;

  const content = before?.kind === "file" ? readFileSync(copyPath(boundary, before.hash)) : undefined;
  if (present) move(place, aside);

  if (before?.kind === "folder") mkdirSync(onDisk(place));
  if (before?.kind === "link") symlinkSync(onDisk(before.target), onDisk(place));
  if (before?.kind === "file" && content) writeFileSync(onDisk(place), content, { flag: "wx", mode: before.mode });

  // A new repository keeps the settings that it needs.
  if (!before && after?.kind === "file" && after.notable && isGitConfig(path)) {
    const lines = readConfig(boundary, path, readFileSync(copyPath(boundary, after.hash), "utf8"));
    writeFileSync(onDisk(place), textOf(lines.filter(({ notable }) => !notable)), { flag: "wx" });
  }
}

function openFolder(path: string): Handle {
  if (!inspect(path)) {
    using parent = openFolder(dirname(path));
    mkdirSync(onDisk(join(parent.path, basename(path))));
  }
  return openReal(path);
}

function move(from: string, to: string): void {
  try {
    renameSync(onDisk(from), to);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EXDEV") throw error;
    cpSync(from, to, { recursive: true, verbatimSymlinks: true });
    rmSync(from, { recursive: true });
  }
}
