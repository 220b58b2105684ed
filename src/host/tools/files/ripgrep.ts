import { relative, sep } from "node:path";
import type { Readable } from "node:stream";
import { z } from "zod";
import { spellBytes } from "../../base/byte-paths.ts";
import { withinTime } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { ancestors, inspect, SETTLED_MS } from "../../sandbox/inspect.ts";
import { startProcess } from "../../sandbox/processes.ts";
import { ToolError } from "../tool.ts";
import { foldersFromRepository, PROCESS_FOLDER } from "./names.ts";
import type { Folder } from "./open.ts";

const TIMEOUT_MS = 60_000;
const MATCHING_TIMEOUT_MS = 1000;
const MAX_RECORD_BYTES = 8 * 1024 * 1024;
const MAX_COMPLAINT_LENGTH = 2000;
/** A file's times lag behind the clock by less than this, unless its file system keeps whole seconds. */
const TICK_MS = 20;
const TOO_SLOW = "The glob takes too long to match. Use one with fewer wildcards and alternatives.";

export const IncludeIgnored = z.boolean();
export const IGNORED_NOTE = "What .gitignore names was left out; includeIgnored takes it in.";

/** An opened folder's anchor, an opened file's descriptor, or the text itself. */
export type Source = string | number | Buffer;

interface Search {
  flags: string[];
  source: Source;
  separator: "\n" | "\0";
  signal: AbortSignal;
  /** Gets each record, or undefined for one that is too long to hold. Returns whether it wants more. */
  take(record: string | undefined): boolean;
}

/** Runs ripgrep and waits for it to end. Returns notes on why the results may be incomplete. */
export async function ripgrep({ flags, source, separator, signal, take }: Search): Promise<string[]> {
  const { rgPath } = await import("@vscode/ripgrep");
  const inFolder = typeof source === "string";
  const timeout = AbortSignal.timeout(TIMEOUT_MS);

  // Its messages about single files are off, because they could name hidden ones.
  const child = startProcess(rgPath, ["--no-config", "--no-messages", ...flags, "--", inFolder ? "." : "-"], {
    cwd: inFolder ? source : undefined,
    env: {},
    stdio: [inFolder ? "ignore" : typeof source === "number" ? source : "pipe", "pipe", "pipe"],
    signal: AbortSignal.any([signal, timeout]),
  });
  if (Buffer.isBuffer(source)) child.stdin?.end(source);

  let ended = false;
  try {
    ended = await readRecords(child.stdout, separator, take);
  } finally {
    if (!ended) child.kill();
    await child.ended;
  }

  const code = await child.ended;
  const complaint = child.stderrTail().slice(0, MAX_COMPLAINT_LENGTH);
  signal.throwIfAborted();
  if (!ended || code === 0 || code === 1) return [];
  if (timeout.aborted) return [`The search was stopped after ${TIMEOUT_MS / 1000} seconds. Search a smaller folder.`];
  if (code === 2 && complaint === "") return ["Some files or folders could not be read."];
  throw new ToolError(`The search failed: ${complaint.replace(/^rg: /, "").trim() || "ripgrep was killed."}`);
}

/** Returns false if `take` had enough before the end. */
async function readRecords(output: Readable, separator: string, take: Search["take"]): Promise<boolean> {
  let parts: Buffer[] = [];
  let length = 0;
  // A bare name keeps its bytes, so that it can be looked up again.
  const decode = separator === "\0" ? spellBytes : String;

  function takeChunk(chunk: Buffer): boolean {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(separator, start);
      const part = chunk.subarray(start, end === -1 ? undefined : end);
      length += part.length;
      if (length <= MAX_RECORD_BYTES) parts.push(part);
      if (end === -1) break;

      if (!take(length <= MAX_RECORD_BYTES ? decode(Buffer.concat(parts)) : undefined)) return false;
      parts = [];
      length = 0;
      start = end + 1;
    }
    return true;
  }

  // A glob such as `*a*a*a…b` becomes a regular expression that backtracks for years, and only a script's timeout
  // can break into one. Each timeout costs a thread, so it covers a chunk of records.
  const tooSlow = (): Error => new ToolError(TOO_SLOW);
  for await (const chunk of output as AsyncIterable<Buffer>) {
    if (!withinTime(MATCHING_TIMEOUT_MS, () => takeChunk(chunk), tooSlow)) return false;
  }
  return true;
}

/**
 * ripgrep walks by name, so a link that is swapped in meanwhile can lead it anywhere. A swap changes the folder that
 * holds it. Call this before the walk. Its test says whether no folder down to a result has changed since.
 */
export function watchWalk(root: string, { anchor }: Folder): (path: string) => boolean {
  const start = Date.now();
  const isOld = (changedAt = start): boolean => changedAt < start - (changedAt % 1000 === 0 ? SETTLED_MS : TICK_MS);

  // From the deepest up, so that a swap during the test is seen too.
  return (path) =>
    ancestors(path)
      .filter((folder) => isWithin(root, folder))
      .reverse()
      .every((folder) => isOld(inspect(`${anchor}/${relative(root, folder) || "."}`)?.ctimeMs));
}

/** How to walk a folder. It keeps ripgrep out of hidden places; callers still check each path that comes back. */
export function walkFlags(folder: string, boundary: Boundary, includeIgnored = false): string[] {
  const skipped = [...boundary.hidden, PROCESS_FOLDER, "/sys", "/dev"]
    .filter((path) => path !== folder && isWithin(folder, path))
    .map((path) => relative(folder, path).replaceAll(sep, "/"))
    .map((path) => `--glob=!/${path.replace(/[\\*?[\]{} ]/g, "\\$&")}`);

  const flags = ["--hidden", "--sort=path", "--no-ignore-global", "--glob=!.git", ...skipped];
  if (includeIgnored) return [...flags, "--no-ignore"];
  // Only while it requires git does ripgrep stop at a repository's root when it looks upwards for ignore files.
  if (foldersFromRepository(folder, boundary)) return flags;
  return [...flags, "--no-require-git", ...(folder === boundary.workspace ? ["--no-ignore-parent"] : [])];
}

/**
 * Tests paths relative to the searched folder. The glob may match at any depth, unless it starts with `./` or `/`.
 * ripgrep's own globs are of no use here, since they bring back files that .gitignore leaves out.
 */
export async function globFilter(glob: string, folder: string): Promise<(path: string) => boolean> {
  const { default: picomatch } = await import("picomatch");
  const negated = glob.startsWith("!");
  const typed = negated ? glob.slice(1) : glob;
  const local = typed.startsWith(`${folder}/`) ? typed.slice(folder.length) : typed;
  const rooted = /^\.?\//.test(local) ? local.replace(/^\.?\//, "") : `**/${local}`;
  const pattern = rooted.replace(/(^|\/)$/, "$1**").replace(/(?<!\\)[()|]/g, "\\$&");

  const matches = picomatch(matchable(pattern), { dot: true, noextglob: true, nonegate: true, posix: true });
  return (path) => matches(matchable(path.replaceAll(sep, "/"))) !== negated;
}

/** One spelling for accents, and no line breaks, at which picomatch's wildcards stop. */
function matchable(text: string): string {
  return text.normalize("NFC").replace(/[\n\r\u2028\u2029]/g, "\uFFFD");
}
