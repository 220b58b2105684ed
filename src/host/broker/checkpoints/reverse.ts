import type { FileResult } from "../../../protocol/changes.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { ChangeSet } from "./checkpoints.ts";
import { ABSENT, isSame } from "./entry.ts";
import { showPath } from "./gaps.ts";
import { listed, type Step } from "./plan.ts";
import type { Recorder } from "./recorder.ts";
import { discardTemporary, restore } from "./restore.ts";
import type { Vault } from "./vault.ts";

const CONFLICTS = {
  changed_since: "It may have been changed by someone else since.",
  changed_between_calls: "Someone else changed it between the turn's calls.",
  other_run: "Another conversation changed it too.",
};

/** Carries out a plan as one call of a new set, whose checkpoint holds everything that it replaces. */
export async function reverse(
  { sets, blobs }: Vault,
  recorder: Recorder,
  rewind: ChangeSet,
  steps: Step[],
  overwrite: Set<string>,
): Promise<FileResult> {
  const show = (path: string): string => showPath(path, rewind.boundary.workspace);
  const left = new Map<string, string>();
  for (const { path, conflict } of steps) {
    if (conflict && !overwrite.has(show(path))) left.set(path, CONFLICTS[conflict]);
  }
  const chosen = steps.filter(({ path }) => !left.has(path));

  sets.open(rewind, "rewind");
  const call = await recorder.open(
    rewind,
    { whole: false, paths: chosen.map(({ path }) => path) },
    { intended: chosen.map(({ path, after }) => [path, after]) },
  );

  try {
    blobs.flush();
    const copied = new Map(call.opening.before);
    for (const { path, before } of chosen) {
      if (!isSame(copied.get(path) ?? ABSENT, before)) left.set(path, "It changed while the rewind was starting.");
    }

    const safe = chosen.filter(({ path }) => !left.has(path));
    for (const [path, why] of await restore(recorder.reader(), safe)) left.set(path, why);
  } finally {
    await recorder.close(rewind.id, rewind.boundary, call);
  }
  sets.end(rewind.id);

  return {
    restored: listed(steps).flatMap(({ path }) => (left.has(path) ? [] : [show(path)])),
    left: [...left].map(([path, why]) => ({ subject: show(path), why })),
  };
}

/** Records how far the rewinds got that were cut short. Nothing else may be at work in the conversation. */
export async function settleRewinds(
  { sets }: Vault,
  recorder: Recorder,
  conversationId: string,
  boundary: Boundary,
): Promise<void> {
  for (const { id } of sets.openRewinds(conversationId)) {
    for (const [path] of sets.openCalls(id).flatMap(({ opening }) => opening?.intended ?? [])) {
      await discardTemporary(path);
    }
    await recorder.settle(id, boundary);
    sets.end(id);
  }
}
