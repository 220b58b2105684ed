import { useEffect } from "react";
import { navigate, useSearch } from "wouter/use-browser-location";
import type { RunId } from "../../protocol/ids.ts";
import { showPanel, usePanel } from "../panel/state.ts";

/** The run that `?trace=RUN` names. Empty for `?trace`, which follows the latest, and null if it is not there. */
export function useTracedRun(): string | null {
  return new URLSearchParams(useSearch()).get("trace");
}

export function showTrace(runId: RunId | ""): void {
  navigate(`${location.pathname}?trace${runId && `=${runId}`}`, { replace: true });
}

/** Keeps the address and the Trace tab in step, so that a waterfall can be linked to and survives a reload. */
export function useTraceAddress(): void {
  const traced = useTracedRun();
  useEffect(() => {
    if (traced !== null) showPanel("trace");
  }, [traced]);

  useEffect(() => {
    const { pathname } = location;
    return usePanel.subscribe((tab) => {
      const isNamed = new URLSearchParams(location.search).has("trace");
      if (location.pathname !== pathname || isNamed === (tab === "trace")) return;
      if (isNamed) navigate(pathname, { replace: true });
      else showTrace("");
    });
  }, []);
}
