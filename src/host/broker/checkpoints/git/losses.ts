import { readFileSync } from "node:fs";
import { type Copies, entryAt } from "../copies.ts";
import { ABSENT, type Change, type Entry, isSame } from "../entry.ts";
import { EMPTY, isMissed, OBJECT } from "./objects.ts";
import { isTable, readTables, TABLE_LIST } from "./reftable.ts";

/** Paths from the git folder. The empty one is a `.git` file, which points to a git folder elsewhere. */
const DECIDES_WHAT_RUNS = /^(?:|config(?:\.worktree)?|commondir|gitdir|hooks\/.*)$/;
const ALWAYS_NEEDED = /^(?:HEAD|index|refs|objects|info\/.*|objects\/info\/alternates)$/;
/** Git removes these in the course of its work, so they are missed only where HEAD went with them. */
const NEEDED_WITH_HEAD = /^(?:shallow|sharedindex\..*|reftable\/.*|logs\/.*)$/;
const REF_VALUE = /^(?:[\da-f]{40,64}|ref: \S+)$/;
const STASH = "refs/stash";
const HOLDS_REFS = /^(?:HEAD|packed-refs|refs\/.*|reftable\/.*|logs\/refs\/stash)$/;

/** What calls took from a repository, and it still lacks. Paths are from its git folder. */
export interface Losses {
  objects: Map<string, Entry>;
  files: Map<string, Entry>;
  /** The refs to make, with their values. */
  refs: Map<string, string>;
}

/**
 * `calls` are the scans on each side of the calls that changed it, in order. What they made themselves is not missed,
 * so a stash that one pushed and the next popped stays away.
 */
export function findLosses(copies: Copies, calls: Change[], now: Entry): Losses {
  const losses: Losses = { objects: new Map(), files: new Map(), refs: new Map() };
  const first = calls[0]?.before;
  if (!first || first.kind === "absent") return losses;

  const movingRefs = new Set<Change>();
  for (const call of calls) {
    const { before, after } = call;
    const lostTables = !isWrecked(copies, before, TABLE_LIST) && isWrecked(copies, after, TABLE_LIST);
    const lostHead = lostTables || isWrecked(copies, after, "HEAD");
    for (const { path, before: had } of differences(copies, before, after)) {
      if (HOLDS_REFS.test(path)) movingRefs.add(call);
      if (OBJECT.test(path)) {
        if (isMissed(copies, path, had, entryAt(copies, now, path))) losses.objects.set(path, had);
        continue;
      }

      // A hook that one call plants and the next removes must not come back.
      const runs = DECIDES_WHAT_RUNS.test(path);
      const wanted = runs ? entryAt(copies, first, path) : had;
      const isNeeded = runs || ALWAYS_NEEDED.test(path) || (lostHead && NEEDED_WITH_HEAD.test(path));
      const isKept = wanted.kind === "file" || wanted.kind === "link" || (wanted.kind === "folder" && !runs);
      if (!isNeeded || !isKept || isSame(wanted, entryAt(copies, now, path))) continue;
      if (isWrecked(copies, after, path) && isWrecked(copies, now, path)) losses.files.set(path, wanted);
    }
  }

  if (movingRefs.size > 0) findLostRefs(copies, [...movingRefs], now, losses);
  return losses;
}

function findLostRefs(copies: Copies, calls: Change[], now: Entry, { objects, files, refs }: Losses): void {
  // Its refs would seem to be gone, and a new list of the tables would leave it out.
  if (hasUnreadTable(copies, now)) return;

  const made = new Set<string>();
  const former = new Map<
    string,
    { values: Set<string>; last: string; log: Entry; hadLog: boolean; isRemoved: boolean }
  >();

  for (const call of calls) {
    const [{ values: before, readLog }, { values: after }] = [
      readRefs(copies, call.before),
      readRefs(copies, call.after),
    ];
    for (const [name, last] of before) {
      if (after.get(name) === last) continue;
      const values = former.get(name)?.values ?? new Set();
      if (!made.has(`${name} ${last}`)) values.add(last);
      const log = entryAt(copies, call.before, logOf(name));
      if (values.size > 0)
        former.set(name, { values, last, log, hadLog: readLog(name) !== "", isRemoved: !after.has(name) });
    }
    for (const [name, value] of after) if (before.get(name) !== value) made.add(`${name} ${value}`);
  }

  const { values: present, readLog } = readRefs(copies, now, files);
  const hasTables = tablesOf(copies, now, files).size > 0;
  const named = new Set(present.values());
  const isInTheWay = (name: string): boolean =>
    [...present.keys()].some((other) => other.startsWith(`${name}/`) || name.startsWith(`${other}/`));

  for (const [name, { values, last, log, hadLog, isRemoved }] of former) {
    const isRef = name.startsWith("refs/") && !name.includes(" ");
    const isGone = isRef && !present.has(name);
    if (isGone && !isRemoved) continue;

    // In a reftable a ref comes back without its log, and the stashes are nothing but one.
    const comesBack = isGone && !isInTheWay(name) && !(hasTables && name === STASH);
    if (comesBack) refs.set(name, last);
    if (comesBack && log.kind === "file" && isWrecked(copies, now, logOf(name))) files.set(logOf(name), log);

    // A ref that has moved stays where it is. A value that git's own log no longer has gets a name of its own.
    const logged = readLog(name);
    const mayBeLost = isGone || hadLog || name.startsWith("refs/tags/") || objects.size > 0;
    for (const value of mayBeLost && !name.startsWith("refs/remotes/") ? values : []) {
      if (value.startsWith("ref:") || value === refs.get(name) || named.has(value) || logged.includes(value)) continue;
      refs.set(recoveredName(name, value), value);
      named.add(value);
    }
  }
}

function recoveredName(name: string, value: string): string {
  const short = name.replace(/^refs\/(?:heads\/|tags\/)?| .*/g, "").replaceAll("/", "-");
  return `refs/${name.startsWith("refs/tags/") ? "tags" : "heads"}/recovered/${short}-${value.slice(0, 7)}`;
}

interface Refs {
  /** With a detached HEAD, and each stash as "refs/stash VALUE". */
  values: Map<string, string>;
  /** A text that holds each value in a ref's log. */
  readLog(name: string): string;
}

/** The logs and tables that are `restored` count as there. */
function readRefs(copies: Copies, scanned: Entry, restored = new Map<string, Entry>()): Refs {
  const tables = tablesOf(copies, scanned, restored);
  if (tables.size === 0) {
    const readLog = (name: string): string =>
      textOf(copies, restored.get(logOf(name)) ?? entryAt(copies, scanned, logOf(name)));
    return { values: readRefFiles(copies, scanned), readLog };
  }

  const { refs, logs } = readTables([...tables.values()]);
  const values = new Map(
    [...refs].filter(([name, value]) => name.startsWith("refs/") || (name === "HEAD" && !value.startsWith("ref:"))),
  );
  for (const value of logs.get(STASH) ?? []) values.set(`${STASH} ${value}`, value);
  return { values, readLog: (name) => String(logs.get(name.split(" ")[0] ?? "") ?? "") };
}

/** By their names, the oldest first. There are none if the repository keeps its refs in files. */
export function tablesOf(copies: Copies, scanned: Entry, restored: Map<string, Entry>): Map<string, Buffer> {
  const read = (path: string): Buffer => contentOf(copies, restored.get(path) ?? entryAt(copies, scanned, path));
  const names = namesIn(read(TABLE_LIST));
  return new Map(
    names.map((name): [string, Buffer] => [name, read(`reftable/${name}`)]).filter(([, table]) => isTable(table)),
  );
}

/** Whether a table is there, but has no copy. */
function hasUnreadTable(copies: Copies, scanned: Entry): boolean {
  const tables = namesIn(contentOf(copies, entryAt(copies, scanned, TABLE_LIST))).map((name) => `reftable/${name}`);
  return [TABLE_LIST, ...tables].some((path) => {
    const entry = entryAt(copies, scanned, path);
    return (
      entry.kind === "uncopied" || (entry.kind === "file" && !copies.has(entry.hash) && !copies.large.has(entry.hash))
    );
  });
}

function namesIn(list: Buffer): string[] {
  return list.toString().match(/^[\w.-]+$/gm) ?? [];
}

function readRefFiles(copies: Copies, scanned: Entry): Map<string, string> {
  const read = (path: string): string => textOf(copies, entryAt(copies, scanned, path));
  const refs = new Map<string, string>();
  for (const [, value = "", name = ""] of read("packed-refs").matchAll(/^([\da-f]{40,64}) (refs\/\S+)$/gm)) {
    if (!name.includes("..")) refs.set(name, value);
  }
  for (const { path, before } of differences(copies, entryAt(copies, scanned, "refs"), ABSENT, "refs")) {
    const value = textOf(copies, before).trim();
    if (REF_VALUE.test(value)) refs.set(path, value);
    else if (before.kind === "file") refs.delete(path);
  }

  if (/^[\da-f]{40,64}\s*$/.test(read("HEAD"))) refs.set("HEAD", read("HEAD").trim());
  for (const [, value = ""] of read(logOf(STASH)).matchAll(/^\S+ ([\da-f]{40,64}) /gm))
    refs.set(`${STASH} ${value}`, value);
  return refs;
}

function logOf(name: string): string {
  return `logs/${name.split(" ")[0]}`;
}

/** Missing, or emptied. */
function isWrecked(copies: Copies, scanned: Entry, path: string): boolean {
  const entry = entryAt(copies, scanned, path);
  if (entry.kind !== "file") return entry.kind === "absent";
  return path === "HEAD" ? !REF_VALUE.test(textOf(copies, entry).trim()) : entry.hash === EMPTY;
}

function textOf(copies: Copies, entry: Entry): string {
  return contentOf(copies, entry).toString();
}

function contentOf(copies: Copies, entry: Entry): Buffer {
  if (entry.kind !== "file") return Buffer.alloc(0);
  if (copies.has(entry.hash)) return copies.read(entry.hash);
  return copies.large.has(entry.hash) ? readFileSync(copies.large.pathOf(entry.hash)) : Buffer.alloc(0);
}

/** All that differs between two scans, each folder before what it holds. */
export function* differences(copies: Copies, before: Entry, after: Entry, path = ""): Generator<Change> {
  if (!isSame(before, after)) yield { path, before, after };
  if (before.kind === "folder" && after.kind === "folder" && before.tree === after.tree) return;

  const [old, now] = [copies.treeOf(before).entries, copies.treeOf(after).entries];
  for (const name of new Set([...old.keys(), ...now.keys()])) {
    yield* differences(copies, old.get(name) ?? ABSENT, now.get(name) ?? ABSENT, path ? `${path}/${name}` : name);
  }
}
