import { styleText } from "node:util";
import type { Span, SpanKind, Totals, Trace } from "../../protocol/traces.ts";
import { formatTokens } from "../terminal/figures.ts";
import type { Style } from "../terminal/output.ts";
import { exactLine, shorten } from "../terminal/text.ts";

const LABEL_COLUMNS = 28;
const TIME_COLUMNS = 9;
const NOTE_COLUMNS = 36;
const BEFORE_FIRST_TOKEN = "▒";

/** Waiting has a mark of its own, so that it stands apart without colour too. */
const LOOKS: Record<SpanKind, { mark: string; colour: Style }> = {
  model: { mark: "█", colour: "blue" },
  retry: { mark: "·", colour: "red" },
  approval: { mark: "░", colour: "yellow" },
  dialog: { mark: "░", colour: "yellow" },
  checkpoint: { mark: "█", colour: "magenta" },
  tool: { mark: "█", colour: "green" },
};

const SHARES: Record<keyof Totals, string> = {
  model: "model",
  retry: "retry pauses",
  waiting: "waiting for you",
  tool: "tools",
  checkpoint: "checkpoints",
  other: "other",
};

export function drawWaterfall(trace: Trace, columns: number): string {
  const { runId, conversationId, turn, kind, agent, result, failure, durationMs, spans } = trace;
  const barColumns = Math.min(60, Math.max(12, columns - LABEL_COLUMNS - TIME_COLUMNS - NOTE_COLUMNS));
  const started = new Date(trace.startedAt).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
  const outcome = failure ? `${result} (${failure.layer}: ${failure.code})` : result;
  const extensions = trace.extensions.map(({ name, source, version }) => `${name} ${version} (${source})`);
  const shares = Object.entries(SHARES).flatMap(([share, label]) => {
    const totalMs = trace.totals[share as keyof Totals];
    return totalMs > 0 ? [`${label} ${formatMs(totalMs)}`] : [];
  });

  const lines = [
    styleText("bold", exactLine(`Turn ${turn} · ${kind} · ${outcome} · ${formatMs(durationMs)}`)),
    exactLine(`Run ${runId} · conversation ${conversationId.slice(0, 8)} · ${agent} · ${started}`),
    ...(extensions.length > 0 ? [exactLine(`Extensions: ${extensions.join(", ")}`)] : []),
    "",
    ...spans.map((span) => drawRow(trace, span, barColumns)),
    ...(trace.runtimeId ? [] : ["It was copied by a fork or an import, so it has no timings."]),
    "",
    shares.join(" · "),
  ];
  return `${lines.join("\n").trimEnd()}\n`;
}

function drawRow({ startedAt, durationMs }: Trace, span: Span, columns: number): string {
  const columnOf = (offsetMs: number): number =>
    Math.round(((span.startedAt - startedAt + offsetMs) / Math.max(durationMs, 1)) * columns);
  const start = Math.min(columnOf(0), columns - 1);
  const length = Math.max(1, columnOf(span.durationMs) - start);
  const silent = span.kind === "model" ? Math.min(length, columnOf(span.firstTokenMs ?? span.durationMs) - start) : 0;

  const { mark, colour } = LOOKS[span.kind];
  const bar = styleText(colour, BEFORE_FIRST_TOKEN.repeat(silent).padEnd(length, mark));
  const label = shorten(exactLine(`${span.kind} ${span.name}`), LABEL_COLUMNS).padEnd(LABEL_COLUMNS);
  const time = formatMs(span.durationMs - (span.waitedMs ?? 0)).padStart(TIME_COLUMNS);
  return `${label}${time} │${" ".repeat(start)}${bar}${" ".repeat(columns - start - length)}│ ${exactLine(noteOf(span))}`.trimEnd();
}

function noteOf({ kind, result, purpose, firstTokenMs, tokens, status, waitedMs }: Span): string {
  const notes = [
    kind === "retry" ? status && `HTTP ${status}` : result !== "ok" && result,
    purpose !== "reply" && purpose,
    firstTokenMs !== undefined && `first token ${formatMs(firstTokenMs)}`,
    tokens?.output && `${formatTokens(tokens.output)} out`,
    waitedMs && `besides ${formatMs(waitedMs)} of waiting`,
  ];
  return notes.filter(Boolean).join(" · ");
}

function formatMs(durationMs: number): string {
  if (durationMs < 1000) return `${Math.round(durationMs)} ms`;
  return durationMs < 120_000 ? `${(durationMs / 1000).toFixed(2)} s` : `${(durationMs / 60_000).toFixed(1)} min`;
}
