import { navigate, useSearch } from "wouter/use-browser-location";
import type { RunId } from "../../../protocol/ids.ts";

/** The run that `?trace=RUN` names. Empty for `?trace`, which follows the latest, and null if it is not there. */
export function useTracedRun(): string | null {
  return new URLSearchParams(useSearch()).get("trace");
}

export function showTrace(runId: RunId | ""): void {
  navigate(`${location.pathname}?trace${runId && `=${runId}`}`, { replace: true });
}

/** For a conversation, run or correlation id. It leads to the waterfall or, outside a run, to the log's records. */
export function tracePath(id: string): string {
  return `/trace/${encodeURIComponent(id)}`;
}
