import { mkdirSync, mkdtempSync } from "node:fs";
import { basename, join, relative } from "node:path";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, sentences } from "../../../protocol/phrases/say.ts";
import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { denialOf, findMatches, READERS, WRITERS } from "../boundary/denials.ts";
import { keptByGit } from "../boundary/denied-in-git.ts";
import { attempt, inspect, outermost } from "../inspect.ts";
import type { Command } from "../sandbox.ts";
import { putBack } from "./restore.ts";
import { type Change, recordsFolder, survey } from "./survey.ts";

const TOOLS = ["*", ...WRITERS];
const MAX_NAMED_PATHS = 10;

/** What each conversation's last look found, while something of it is still running. */
const lastSeen = new Map<string, { rules: string; paths: Set<string> }>();

/** New files that a rule forbids. To undo `changes` brings back what was set aside, and takes away what was left. */
export interface DeniedWrites {
  changes: Change[];
  text: Text;
}

/**
 * A mount can keep only what exists from being written, so what a rule forbids to make is looked for afterwards. Gives
 * that look, which takes the commands that are still running. Nothing if no rule needs it.
 */
export async function watchDeniedWrites(
  command: Command,
): Promise<((jobs: Command[]) => Promise<DeniedWrites | undefined>) | undefined> {
  const { boundary, outside } = command;
  if (outside || !boundary.denials.some(({ tool, match }) => match && TOOLS.includes(tool.toLowerCase())))
    return undefined;

  const { root } = boundary.own;
  const rules = JSON.stringify([boundary.denials, boundary.folders, boundary.writable, command.granted]);
  const before = await findForbidden(command);
  const earlier = lastSeen.get(root);
  const known = earlier?.rules === rules ? earlier.paths : before;

  return async (jobs) => {
    const now = await findForbidden(command);
    const added = outermost([...now].filter((path) => !before.has(path) || !known.has(path)));
    const checkedOut = keptByGit(added);

    // What came between commands may well be the person's. Git would take a file that it has for deleted. And what
    // may not be read could be read where it is set aside.
    const stays = (path: string): boolean =>
      before.has(path) || checkedOut.includes(path) || denialOf(boundary, READERS, path) !== undefined;
    const moved = setAside(
      boundary,
      added.filter((path) => !stays(path)),
    );
    const left = added.filter((path) => !moved.paths.includes(path));

    if (jobs.length > 0) lastSeen.set(root, { rules, paths: now.difference(new Set(moved.paths)) });
    else lastSeen.delete(root);
    if (added.length === 0) return undefined;

    const told = [
      moved.paths.length > 0 &&
        say("sandbox.deniedMoved", { paths: list(boundary, moved.paths), folder: moved.folder }),
      left.length > 0 && say("sandbox.deniedLeft", { paths: list(boundary, left) }),
    ];
    return {
      changes: [...moved.changes, ...left.map((path) => ({ path }))],
      text: sentences(...told),
    };
  };
}

async function findForbidden({ boundary, granted }: Command): Promise<Set<string>> {
  const open = [...boundary.writable, ...granted];
  const found = await findMatches(boundary, TOOLS, [...boundary.folders, ...boundary.lent, ...granted]);
  return new Set(
    found.filter(
      (path) => open.some((folder) => isWithin(folder, path)) && inspect(path) && denialOf(boundary, TOOLS, path),
    ),
  );
}

/** Leaves out what could not be moved. */
function setAside(boundary: Boundary, wanted: string[]): { paths: string[]; changes: Change[]; folder: string } {
  if (wanted.length === 0) return { paths: [], changes: [], folder: "" };

  mkdirSync(recordsFolder(boundary), { recursive: true, mode: 0o700 });
  const folder = mkdtempSync(join(recordsFolder(boundary), "denied-"));
  const { entries } = survey(boundary, wanted);
  for (const [index, path] of wanted.entries()) {
    attempt(() => putBack(boundary, { path }, join(folder, `${index}-${basename(path)}`)));
  }

  const paths = wanted.filter((path) => !inspect(path));
  const changes = Object.entries(entries)
    .filter(([path]) => paths.some((moved) => isWithin(moved, path)))
    .map(([path, before]) => ({ path, before }));
  return { paths, changes, folder };
}

function list({ workspace }: Boundary, paths: string[]): string {
  const named = paths
    .slice(0, MAX_NAMED_PATHS)
    .map((path) => (isWithin(workspace, path) ? relative(workspace, path) : path));
  return [...named, ...(paths.length > named.length ? [`${paths.length - named.length} more`] : [])].join(", ");
}
