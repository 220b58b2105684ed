import { addAbortListener } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { type Boundary, isReadable } from "../../sandbox/boundary/boundary.ts";
import { denialOf } from "../../sandbox/boundary/denials.ts";
import { findRepository } from "../../sandbox/git.ts";
import { inspect, readSmallFile } from "../../sandbox/inspect.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";

const STATUS_LIMIT_MS = 2000;
const MOST_FILES = 10;
const STATUS =
  "set -o pipefail; git -c core.fsmonitor=false --no-optional-locks status --porcelain -z --no-renames " +
  "--ignore-submodules 2>/dev/null | { head -c 100000; cat >/dev/null; }";

const UNFINISHED = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  BISECT_LOG: "bisect",
};

/** One line, or none outside a repository. It is read from git's files, so it costs no process. */
export function describeHead({ workspace }: Boundary): string[] {
  const folder = findRepository(workspace)?.gitFolder;
  const head = folder && /^ref: refs\/heads\/(\S{1,200})\s*$|^([0-9a-f]{7})/.exec(readSmallFile(join(folder, "HEAD")));
  if (!folder || !head) return [];

  // A repository that keeps its refs in a table has this in HEAD.
  const branch = head[1] === ".invalid" ? "a repository" : `branch ${quote(head[1] ?? "")}`;
  const [, unfinished] = Object.entries(UNFINISHED).find(([name]) => inspect(join(folder, name))) ?? [];
  return [
    `Git: ${head[1] ? branch : `detached at ${head[2]}`}${unfinished ? `, in the middle of a ${unfinished}` : ""}`,
  ];
}

/**
 * Git runs what a repository's settings name, so it is asked only in a sandbox, with nothing writable and no network.
 * Where it fails or is slow, the model is told nothing, and can ask by itself.
 */
export async function describeUncommitted(sandbox: Sandbox, boundary: Boundary, stop: AbortSignal): Promise<string[]> {
  const top = findRepository(boundary.workspace)?.top;
  if (!top || !isReadable(boundary, top) || sandbox.status.kind === "none") return [];

  const readOnly = { ...boundary, writable: [], variables: [], readOnly: true };
  const running = await sandbox
    .startCommand({ script: STATUS, boundary: readOnly, network: false, granted: [] })
    .catch(() => undefined);
  if (!running) return [];

  using _limit = addAbortListener(AbortSignal.any([stop, AbortSignal.timeout(STATUS_LIMIT_MS)]), () => running.stop());
  const [output, code] = await Promise.all([text(running.output), running.ended]);
  if (code !== 0) return [];

  const isShown = (line: string): boolean => !denialOf(boundary, ["read", "ls"], join(top, line.slice(3)));
  const changes = output.split("\0").slice(0, -1).filter(isShown);
  const shown = changes.slice(0, MOST_FILES).map((line) => quote(line.trim()));
  return [`Uncommitted: ${shown.join(", ") || "nothing"}${changes.length > MOST_FILES ? " and more" : ""}`];
}

/** A repository's author chose these names, and they must not end the briefing and go on in the person's voice. */
function quote(name: string): string {
  return JSON.stringify(name).replaceAll("<", "\\u003c");
}
