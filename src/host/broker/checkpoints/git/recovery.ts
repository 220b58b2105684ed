import { join } from "node:path";
import type { LostHistory } from "../../../../protocol/changes.ts";
import { isWithin } from "../../../base/paths.ts";
import { type Boundary, isHidden } from "../../../sandbox/boundary/boundary.ts";
import { AUTHOR } from "../authors.ts";
import { type Copies, entryAt } from "../copies.ts";
import { byPath, type Change, type Entry, isOfRepository } from "../entry.ts";
import type { Recorder } from "../recorder.ts";
import type { ChangeRow } from "../sets.ts";
import { stampOfRefs } from "./locks.ts";
import { differences, findLosses, type Losses, tablesOf } from "./losses.ts";
import { isMissed, OBJECT } from "./objects.ts";
import { makeTable, TABLE_LIST } from "./reftable.ts";

const MAX_NAMED_REFS = 20;
const REF_MODE = 0o644;

/** What a rewind adds to one repository. It takes nothing away, so an undo has nothing to put back. */
export interface Recovery {
  path: string;
  shown: LostHistory;
  /** Each waits for the one before to succeed, so that no ref names a missing object, and no list a missing table. */
  stages: Change[][];
  /** How its refs were stored when this was planned. */
  refsStamp: string;
}

/** The calls that changed each repository, in order. */
export function callsByRepository(rows: ChangeRow[]): Map<string, ChangeRow[]> {
  const calls = rows.filter((row) => isOfRepository(row) && row.author !== AUTHOR.another);
  return Map.groupBy(calls, ({ path }) => path);
}

export async function planRecoveries(recorder: Recorder, boundary: Boundary, rows: ChangeRow[]): Promise<Recovery[]> {
  const { copies } = recorder;
  const calls = callsByRepository(rows);
  const scans = copies.latestScans();
  const isOurs = (path: string): boolean => boundary.folders.some((folder) => isWithin(folder, path));
  const known = [...scans].flatMap(([path, { git }]) => (git && isOurs(path) ? [path] : []));
  const recoveries: Recovery[] = [];

  for (const path of [...new Set([...calls.keys(), ...known])].sort()) {
    if (isHidden(boundary, path)) continue;
    const refsStamp = stampOfRefs(path);
    const now = await recorder.checkRepository(path);
    const losses = findLosses(copies, calls.get(path) ?? [], now);

    // No checkpoint notices an object that is written over in place, but the latest still has its first content.
    for (const { path: inner, before, after } of differences(copies, scans.get(path) ?? now, now)) {
      const isSpoilt = OBJECT.test(inner) && after.kind === "file" && isMissed(copies, inner, before, after);
      if (isSpoilt && !losses.objects.has(inner)) losses.objects.set(inner, before);
    }

    const shown = describeLosses(losses);
    if (!shown) continue;
    const change = ([inner, after]: [string, Entry]): Change => ({
      path: join(path, inner),
      before: entryAt(copies, now, inner),
      after,
    });
    const rest = [...new Map([...losses.files, ...(await saveRefs(copies, now, losses))])].map(change).sort(byPath);
    const isList = (change: Change): boolean => change.path === join(path, TABLE_LIST);
    const stages = [[...losses.objects].map(change), rest.filter((other) => !isList(other)), rest.filter(isList)];
    recoveries.push({ path, shown, stages, refsStamp });
  }
  return recoveries;
}

export function describeLosses({ objects, files, refs }: Losses): LostHistory | undefined {
  if (objects.size + files.size + refs.size === 0) return undefined;
  const names = [...refs.keys()].map((name) => name.replace(/^refs\/(?:heads\/)?/, "")).sort();
  return { files: objects.size + files.size, refs: names.slice(0, MAX_NAMED_REFS), totalRefs: names.length };
}

async function saveRefs(copies: Copies, now: Entry, losses: Losses): Promise<[string, Entry][]> {
  const saved: [string, Entry][] = [];
  for (const [path, content] of filesForRefs(tablesOf(copies, now, losses.files), losses.refs)) {
    saved.push([path, { kind: "file", mode: REF_MODE, hash: await copies.save(Buffer.from(content)) }]);
  }
  return saved;
}

function filesForRefs(tables: Map<string, Buffer>, refs: Losses["refs"]): [string, Buffer | string][] {
  const newest = [...tables.values()].at(-1);
  if (!newest || refs.size === 0) return Array.from(refs, ([name, value]) => [name, `${value}\n`]);

  const { name, content } = makeTable(newest, refs);
  return [
    [`reftable/${name}`, content],
    [TABLE_LIST, `${[...tables.keys(), name].join("\n")}\n`],
  ];
}
