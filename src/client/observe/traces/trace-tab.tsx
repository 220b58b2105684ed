import { ChevronLeft, ChevronRight } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useState } from "react";
import type { RunId } from "../../../protocol/ids.ts";
import type { RunSummary } from "../../../protocol/traces.ts";
import { IconButton } from "../../controls/button.tsx";
import { CopyButton } from "../../controls/copy-button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import type { TabProps } from "../../state/panel.ts";
import { useLoaded } from "../../state/requests.ts";
import { formatTime } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { Section } from "../usage/breakdown.tsx";
import { showTrace, tracePath, useTracedRun } from "./address.ts";
import { CaptureSwitch } from "./capture-switch.tsx";
import { nameResult } from "./looks.ts";
import { Records } from "./records.tsx";
import { Summary } from "./summary.tsx";
import { Waterfall } from "./waterfall.tsx";

const REFRESH_MS = 1000;

export function TraceTab({ conversation: { id: conversationId } }: TabProps): ReactNode {
  const wanted = useTracedRun();
  const { value: runs, failure } = useLoaded(
    useCallback(() => call("listTraces", { params: { conversationId } }), [conversationId]),
    useFollowed(({ snapshot }) => `${snapshot?.runs.at(-1)?.id} ${snapshot?.runs.at(-1)?.outcome}`),
  );
  if (!runs && !failure) return <Loading />;

  const run = wanted ? runs?.find(({ runId }) => runId === wanted) : runs?.at(-1);
  return (
    <div className="@container space-y-6 p-4">
      <FailureNotice failure={failure} />
      {runs && runs.length > 0 && <RunPicker runs={runs} shown={run} />}
      {run ? (
        <RunTrace key={run.runId} run={run} />
      ) : (
        runs && <Empty text={t(wanted ? "traces.gone" : "traces.none")} />
      )}
      <CaptureSwitch />
    </div>
  );
}

function RunPicker({ runs, shown }: { runs: RunSummary[]; shown?: RunSummary }): ReactNode {
  const index = shown ? runs.indexOf(shown) : runs.length;
  const [earlier, later] = [runs[index - 1], runs[index + 1]];

  return (
    <div className="flex items-center gap-1">
      <select
        aria-label={t("traces.run")}
        className="input mr-1 min-w-0 flex-1"
        value={shown?.runId ?? ""}
        onChange={({ target }) => showTrace(target.value as RunId)}
      >
        {!shown && <option value="" />}
        {runs.toReversed().map(({ runId, turn, kind, startedAt, result }) => (
          <option key={runId} value={runId}>
            {[t(`traces.runKind.${kind}`, { turn }), formatTime(startedAt), nameResult(result)].join(" · ")}
          </option>
        ))}
      </select>
      <IconButton label={t("traces.earlier")} disabled={!earlier} onClick={() => earlier && showTrace(earlier.runId)}>
        <ChevronLeft />
      </IconButton>
      <IconButton label={t("traces.later")} disabled={!later} onClick={() => later && showTrace(later.runId)}>
        <ChevronRight />
      </IconButton>
      {shown && <CopyButton text={location.origin + tracePath(shown.runId)} label={t("traces.copyLink")} />}
    </div>
  );
}

function RunTrace({ run: { runId, result } }: { run: RunSummary }): ReactNode {
  const [ticks, setTicks] = useState(0);
  const { value: trace, failure } = useLoaded(
    useCallback(() => call("getTrace", { params: { runId } }), [runId]),
    `${result} ${ticks}`,
  );
  const { value: problems = [] } = useLoaded(
    useCallback(() => call("getRunProblems", { params: { runId } }), [runId]),
    result,
  );

  // Counted from each answer, so that a slow one is never overtaken by the next question.
  useEffect(() => {
    if (trace?.result !== "running") return;
    const timer = setTimeout(() => setTicks((count) => count + 1), REFRESH_MS);
    return () => clearTimeout(timer);
  }, [trace]);

  if (!trace) return failure ? <FailureNotice failure={failure} /> : <Loading />;
  return (
    <>
      <FailureNotice failure={failure} />
      <Summary trace={trace} />
      {trace.runtimeId ? <Waterfall trace={trace} /> : <Empty text={t("traces.copied")} />}
      {problems.length > 0 && (
        <Section title={t("traces.problems")}>
          <Records records={problems} />
        </Section>
      )}
    </>
  );
}
