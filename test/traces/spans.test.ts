import { expect, test } from "vitest";
import { deriveTrace } from "../../src/host/observe/traces/reader.ts";
import type { Event } from "../../src/protocol/events.ts";
import type { Trace } from "../../src/protocol/traces.ts";

type Moment = [at: number, type: Event["type"], body?: object];

function trace(moments: Moment[], now = 0): Trace {
  const all: Moment[] = [[0, "run.started"], ...moments];
  return deriveTrace(
    all.map(([at, type, body]) => ({ at, type, runId: "run", ...body }) as Event),
    "builtin",
    now,
  );
}

const rows = ({ spans }: Trace): string[] =>
  spans.map(({ kind, startedAt, durationMs, result }) => `${kind} ${startedAt}+${durationMs} ${result}`);
const request = (durationMs: number, outcome = "ok", cause = "first"): object => ({
  attempt: { durationMs, outcome, cause },
});
const call = (index: number, more: object = {}): object => ({
  messageId: "m",
  index,
  tool: "bash",
  state: "completed",
  ...more,
});
const asking = { messageId: "m", approval: { id: "a", items: [{ tool: "bash" }] } };
const allowed = { messageId: "m", approvalId: "a", indexes: [0], answer: { choice: "once" } };

test("waiting, checkpoints and retries are kept apart from tool and model time, and calls side by side count once", () => {
  const derived = trace([
    [110, "llm/request", request(100, "SERVER")],
    [110, "llm/retry", { delayMs: 500, failure: { class: "SERVER" } }],
    [810, "llm/request", request(200, "ok", "transport")],
    [820, "approval.requested", asking],
    [9820, "approval.ended", allowed],
    [9850, "call.started", call(0, { checkpoints: [{ phase: "before", startedAt: 9820, durationMs: 30 }] })],
    [9860, "call.started", call(1)],
    [9900, "call.settled", call(1)],
    [9970, "call.settled", call(0, { checkpoints: [{ phase: "after", startedAt: 9950, durationMs: 20 }] })],
    [10_000, "run.ended", { outcome: "finished" }],
  ]);

  expect(derived.totals).toEqual({ model: 300, retry: 500, waiting: 9000, checkpoint: 50, tool: 100, other: 50 });
  expect(rows(derived).filter((row) => row.startsWith("tool"))).toEqual([
    "tool 9850+100 completed",
    "tool 9860+40 completed",
  ]);
  expect(derived.spans.flatMap(({ step }) => step ?? [])).toEqual([1, 1, 1]);
});

test("a call that another agent announced before it asked begins with the answer", () => {
  const moments: Moment[] = [
    [10, "call.started", call(0)],
    [20, "approval.requested", asking],
    [5000, "approval.ended", allowed],
  ];
  expect(rows(trace(moments, 5300))).toEqual(["approval 20+4980 once", "tool 5000+300 running"]);
});

test("Stop cuts a retry's pause short, and the time until a crash is recovered is nobody's", () => {
  const stopped = trace([
    [10, "llm/retry", { delayMs: 60_000, failure: { class: "RATE_LIMIT" } }],
    [50, "run.ended", { outcome: "stopped" }],
  ]);
  expect(rows(stopped)).toEqual(["retry 10+40 RATE_LIMIT"]);

  const crashed = trace([
    [10, "call.started", call(0)],
    [86_400_000, "call.settled", call(0, { state: "indeterminate" })],
    [86_400_000, "run.ended", { outcome: "interrupted", abandonedAt: 10 }],
  ]);
  expect([crashed.durationMs, ...rows(crashed)]).toEqual([10, "tool 10+0 indeterminate"]);
});
