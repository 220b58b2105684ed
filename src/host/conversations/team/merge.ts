import { join, relative } from "node:path";
import type { FileDiff } from "../../../protocol/changes.ts";
import type { Conversation } from "../../../protocol/conversations.ts";
import { countOf } from "../../../protocol/receipt-text.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { CheckpointGuard } from "../../broker/checkpoint-guard.ts";
import type { Entry } from "../../broker/checkpoints/entry.ts";
import type { Drafts } from "../drafts/drafts.ts";

const MOST_NAMED = 30;
const MOST_CONFLICTS_SHOWN = 10;

export interface Merge {
  /** Belay's own words for the parent's model. */
  facts: string[];
  /** Both sides of each conflict. They hold files' text, and so are data. */
  sides?: string;
}

/** Applies a finished subagent's draft as a change of the parent's run. Repeating it changes nothing more. */
export async function mergeWork(drafts: Drafts, broker: RunBroker, subagent: Conversation): Promise<Merge> {
  const { id, state, extra } = subagent;
  const parent = broker.run.conversation().extra;
  if (broker.boundary().readOnly) return { facts: ["Its changes were not merged, since this is now plan mode."] };

  async function around(intended: Map<string, Entry>): Promise<() => Promise<void>> {
    const guard = new CheckpointGuard(broker);
    // In a draft, only a rewind knows its results ahead.
    await guard.takeFor(parent.draft ? [...intended.keys()] : intended);
    return () => guard.release();
  }

  const { uncovered } = await drafts.review(id);
  // The person is asked about those when the parent's own draft is applied.
  const { applied, conflicts, left } = await drafts.apply(id, { allowProtected: Boolean(parent.draft) }, { around });
  const nameOf = (path: string): string => relative(parent.workspace, join(extra.draft?.folder ?? "", path));
  const names = (paths: string[]): string =>
    paths
      .slice(0, MOST_NAMED)
      .map((path) => JSON.stringify(nameOf(path)))
      .join(", ") + (paths.length > MOST_NAMED ? ", …" : "");

  const facts = [...left, ...uncovered]
    .slice(0, MOST_NAMED)
    .map(({ subject, why }) => `Not merged: ${JSON.stringify(subject)}. ${why}`);
  if (applied.length > 0) facts.unshift(`Belay merged ${countOf(applied.length, "file")}: ${names(applied)}.`);
  else if (state.draft?.appliedInTurn === state.turn) facts.unshift("Belay has merged its changes already.");
  else if (conflicts.length + facts.length === 0) facts.push("It changed no file.");
  if (conflicts.length === 0) return { facts };

  const sides: string[] = [];
  for (const path of conflicts.slice(0, MOST_CONFLICTS_SHOWN)) {
    const { yours, ...theirs } = await drafts.diff(id, path);
    sides.push(`${nameOf(path)}, as the subagent changed it:\n${patchOf(theirs)}`);
    if (yours) sides.push(`${nameOf(path)}, as it was changed in your folder meanwhile:\n${patchOf(yours)}`);
  }
  const ways = "Make its change yourself, or send it a follow-up, in which it gets both sides to settle.";
  return { facts: [...facts, `Not merged, for a conflict: ${names(conflicts)}. ${ways}`], sides: sides.join("\n\n") };
}

/** For one that did not finish. */
export function describeUnmerged({ state }: Conversation): string[] {
  const files = state.draft?.files ?? 0;
  return files > 0 ? [`Its changes to ${countOf(files, "file")} are not merged. A follow-up can finish them.`] : [];
}

function patchOf({ patch, note }: FileDiff): string {
  return [note, patch.trimEnd()].filter(Boolean).join("\n");
}
