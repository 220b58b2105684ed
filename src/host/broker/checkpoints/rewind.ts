import type { FileResult } from "../../../protocol/changes.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say, worded } from "../../../protocol/phrases/say.ts";
import { locksBeside } from "../../base/home.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { inspect } from "../../sandbox/inspect.ts";
import type { ChangeSet, RewindTerms } from "./checkpoints.ts";
import { hashOf } from "./copies.ts";
import { ABSENT, type Entry, foldersAbove, isSame } from "./entry.ts";
import { lockOf, stampOfRefs, takeLock } from "./git/locks.ts";
import type { Recovery } from "./git/recovery.ts";
import { listed, type Plan, type Step } from "./plan.ts";
import { readRegular } from "./reader.ts";
import type { Recorder } from "./recorder.ts";
import { type Means, removeTemporary, restore } from "./restore.ts";
import { showPath } from "./summary.ts";

const CONFLICTS = {
  changed_since: say("changes.changedSince"),
  changed_between_calls: say("changes.changedBetweenCalls"),
  other_run: say("changes.otherRun"),
  background: say("changes.background"),
  interrupted: say("changes.interrupted"),
  later_turn: say("changes.laterTurn"),
};
const KEPT = say("changes.kept");

/** Carries out a plan as one call of a new set, whose checkpoint holds everything that it replaces. */
export async function reverse(
  recorder: Recorder,
  rewind: ChangeSet,
  { steps, recoveries }: Plan,
  terms: RewindTerms,
): Promise<FileResult> {
  const show = (path: string): string => showPath(path, rewind.boundary.workspace);
  const left = chooseLeft(steps, terms, show);
  const chosen = steps.filter(({ path }) => !left.has(path));
  for (const { path } of recoveries) if (terms.keep?.includes(show(path))) left.set(path, KEPT);
  const failures = new Map<string, Text>();

  recorder.sets.open(rewind, "rewind");
  const intended = chosen.map(({ path, after }): [string, Entry] => [path, after]);
  const call = await recorder.open(rewind, { whole: false, paths: chosen.map(({ path }) => path) }, { intended });

  try {
    recorder.sync();
    terms.onStart();
    const copied = new Map(call.opening?.before);
    for (const { path, before } of chosen) {
      if (!isSame(copied.get(path) ?? ABSENT, before)) failures.set(path, say("changes.changedAtStart"));
    }

    const safe = chosen.filter(({ path }) => !failures.has(path));
    const means = { copies: recorder.copies, locks: locksBeside(rewind.boundary.own) };
    const reader = recorder.reader();
    const isAsPlanned = async (path: string, before: Entry): Promise<boolean> =>
      isSame(await reader.look(path), before);
    for (const [path, why] of await restore({ ...means, isAsPlanned }, safe)) failures.set(path, why);

    for (const recovery of recoveries.filter(({ path }) => !left.has(path))) {
      const why = await recover(means, recovery);
      if (why) failures.set(recovery.path, why);
    }
  } finally {
    await recorder.close(rewind.id, rewind.boundary, call);
  }
  recorder.sets.end(rewind.id);

  const paths = [...recoveries, ...listed(steps)].map(({ path }) => path);
  const shown = new Set(paths);
  const told = [...[...left].filter(([path]) => shown.has(path)), ...failures];
  return {
    restored: paths.filter((path) => !left.has(path) && !failures.has(path)).map(show),
    left: told.map(([path, why]) => worded({ subject: show(path), why })),
    failed: [...failures.keys()].map(show),
  };
}

/** Says why, if it failed. */
async function recover(means: Omit<Means, "isAsPlanned">, recovery: Recovery): Promise<Text | undefined> {
  const { path: repository, stages, refsStamp } = recovery;
  async function isAsPlanned(path: string, before: Entry): Promise<boolean> {
    if (before.kind !== "file" || !lockOf(repository, path)) return !inspect(path) === (before.kind === "absent");
    const content = await readRegular(path, Infinity);
    return content !== undefined && hashOf(content) === before.hash;
  }
  async function around(path: string, replace: () => Promise<void>): Promise<void> {
    const name = lockOf(repository, path);
    await using lock = name ? await takeLock(repository, name) : undefined;
    if (lock && stampOfRefs(repository) !== refsStamp) throw new PhrasedError(say("changes.changedInWriting"));
    await replace();
  }

  for (const changes of stages) {
    const [why] = (await restore({ ...means, isAsPlanned, around }, changes)).values();
    if (why) return why;
  }
  return undefined;
}

/** The steps that are not to be taken, with why: by the person's choice, or because such a step is in their way. */
function chooseLeft(steps: Step[], terms: RewindTerms, show: (path: string) => string): Map<string, Text> {
  const [overwrite, keep] = [new Set(terms.overwrite), new Set(terms.keep)];
  const left = new Map<string, Text>();
  for (const { path, conflict } of steps) {
    if (keep.has(show(path))) left.set(path, KEPT);
    else if (conflict && !overwrite.has(show(path))) left.set(path, CONFLICTS[conflict]);
  }

  const staying = steps.filter(({ path, before }) => left.has(path) && before.kind !== "absent");
  const holders = new Set(staying.flatMap(({ path }) => foldersAbove(path)));
  const noFolders = new Set(staying.flatMap(({ path, before }) => (before.kind === "folder" ? [] : [path])));
  for (const { path, after } of steps.filter((step) => !left.has(step.path))) {
    if (holders.has(path) && after.kind !== "folder") left.set(path, say("changes.holdsLeft"));
    if (foldersAbove(path).some((folder) => noFolders.has(folder))) left.set(path, say("changes.inTheWay"));
  }
  return left;
}

/** Records how far the rewinds got that were cut short. Nothing else may be at work in the conversation. */
export async function settleRewinds(recorder: Recorder, conversationId: string, boundary: Boundary): Promise<void> {
  for (const { id } of recorder.sets.openRewinds(conversationId)) {
    for (const [path] of recorder.sets.openCalls(id).flatMap(({ opening }) => opening?.intended ?? [])) {
      // A kill may have left something half written beside it.
      await removeTemporary(path);
    }
    await recorder.settle(id, boundary);
    recorder.sets.end(id);
  }
}
