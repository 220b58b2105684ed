import type { ApplyRequest, DraftFile, DraftReview } from "../../../protocol/drafts.ts";
import type { Tick } from "../../state/draft-notes.ts";

export type Ticks = Map<string, Tick>;

/**
 * Whether a file is to be applied, or which of its hunks, counted from 0. Hunks that were ticked in an earlier state
 * of the draft may be others by now, so then none is.
 */
export function tickOf(file: DraftFile, ticks: Ticks, fingerprint: string): boolean | number[] {
  if (file.merge === "conflict") return false;

  const tick = ticks.get(file.path) ?? !file.protected;
  return typeof tick === "boolean" ? tick : tick.fingerprint === fingerprint && tick.hunks;
}

export interface Selection {
  /** Files that are ticked, whole or in part. */
  count: number;
  isPartial: boolean;
  isAll: boolean;
  request: ApplyRequest;
}

export function select({ changes, files: total, fingerprint }: DraftReview, ticks: Ticks): Selection {
  const ticked = changes.map((file) => ({ file, tick: tickOf(file, ticks, fingerprint) })).filter(({ tick }) => tick);
  const isPartial = ticked.some(({ tick }) => tick !== true);
  const allowProtected = ticked.some(({ file }) => file.protected);
  // Only this reaches files past the end of the list, and none of those may be a protected one that nobody saw.
  const isAll = !isPartial && ticked.length === changes.length && (total === changes.length || !allowProtected);

  const files = ticked.map(({ file: { path }, tick }) => ({
    path,
    hunks: Array.isArray(tick) ? tick.map((hunk) => hunk + 1) : undefined,
  }));
  const request = { fingerprint, allowProtected, files: isAll ? undefined : files };
  return { count: isAll ? total : ticked.length, isPartial, isAll, request };
}
