import { navigate, useSearch } from "wouter/use-browser-location";
import type { RunId } from "../../../protocol/ids.ts";

/** The run that `?trace=RUN` names. Empty for `?trace`, which follows the latest, and null if it is not there. */
export function useTracedRun(): string | null {
  return new URLSearchParams(useSearch()).get("trace");
}

export function showTrace(runId: RunId | ""): void {
  navigate(`${location.pathname}?trace${runId && `=${runId}`}`, { replace: true });
}
