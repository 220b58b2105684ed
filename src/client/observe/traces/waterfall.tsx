import { type ReactNode, useState } from "react";
import type { Span, Trace } from "../../../protocol/traces.ts";
import { Button } from "../../controls/button.tsx";
import { useFollowed } from "../../state/followed.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { SpanDetails } from "./details.tsx";
import { FILLS, formatMs, isRemarkable, nameResult, shareOf, titleOf } from "./looks.ts";

const PAGE_ROWS = 300;
const COLUMNS = "grid grid-cols-[minmax(0,42%)_minmax(0,1fr)_4rem] items-center gap-x-3 px-2";

export function Waterfall({ trace }: { trace: Trace }): ReactNode {
  const [rows, setRows] = useState(PAGE_ROWS);
  const hidden = trace.spans.length - rows;

  return (
    <div className="-mx-2">
      <div aria-hidden className={`${COLUMNS} border-b pb-1 text-faint text-xs tabular-nums`}>
        <span />
        <span className="flex justify-between">
          <span>0</span>
          <span className="@max-lg:hidden">{formatMs(trace.durationMs / 2)}</span>
          <span>{formatMs(trace.durationMs)}</span>
        </span>
      </div>
      <ol aria-label={t("traces.waterfall")}>
        {trace.spans.slice(0, rows).map((span) => (
          <Row key={span.id} trace={trace} span={span} />
        ))}
      </ol>
      {hidden > 0 && (
        <Button className="m-2" onClick={() => setRows(rows + PAGE_ROWS)}>
          {t("traces.more", { count: hidden })}
        </Button>
      )}
    </div>
  );
}

function Row({ trace, span }: { trace: Trace; span: Span }): ReactNode {
  const [open, setOpen] = useState(false);
  const { title, subject } = titleOf(span);
  const described = useDescription(span) ?? subject;
  const result = nameResult(span.result, span.status);
  const tone =
    span.result !== "running" ? "text-danger" : shareOf(span.kind) === "waiting" ? "text-warning" : "text-accent";

  return (
    <li data-span={span.kind} className={open ? "rounded-lg bg-sunken" : ""}>
      <button
        type="button"
        aria-expanded={open}
        onClick={() => setOpen(!open)}
        className={`${COLUMNS} h-7.5 pointer-coarse:h-10 w-full rounded-lg text-left text-sm -outline-offset-2 hover:bg-hover`}
      >
        <span className="flex min-w-0 items-baseline gap-2">
          <span className={`max-w-full shrink-0 truncate ${span.kind === "checkpoint" ? "text-muted" : "font-medium"}`}>
            {title}
          </span>
          {isRemarkable(span) && (
            <span title={result} className={`max-w-[75%] shrink-0 truncate text-xs ${tone}`}>
              {result}
            </span>
          )}
          {described && (
            <span className="truncate text-muted text-xs">
              <Visible text={described} />
            </span>
          )}
        </span>
        <Bar trace={trace} span={span} />
        <span className="whitespace-nowrap text-right text-muted text-xs tabular-nums">
          {formatMs(span.durationMs - (span.waitedMs ?? 0))}
        </span>
      </button>
      {open && <SpanDetails trace={trace} span={span} />}
    </li>
  );
}

/** A model's bar is pale until its first token. */
function Bar({ trace, span }: { trace: Trace; span: Span }): ReactNode {
  const percent = (partMs: number, wholeMs: number): string =>
    `${Math.min(100, (partMs / Math.max(wholeMs, 1)) * 100)}%`;
  const fill = FILLS[shareOf(span.kind)];
  const silentMs = span.kind === "model" ? (span.firstTokenMs ?? Number.POSITIVE_INFINITY) : 0;
  const left = `min(${percent(span.startedAt - trace.startedAt, trace.durationMs)}, 100% - 3px)`;

  return (
    <span aria-hidden className="relative h-full border-x">
      <span className="absolute inset-y-0 left-1/2 border-l border-dashed" />
      <span
        className="absolute top-1/2 flex h-3 min-w-[3px] -translate-y-1/2 overflow-hidden rounded-xs"
        style={{ left, width: percent(span.durationMs, trace.durationMs) }}
      >
        <span className={`${fill} opacity-40`} style={{ width: percent(silentMs, span.durationMs) }} />
        <span className={`${fill} flex-1`} />
      </span>
    </span>
  );
}

/** A trace holds no content, so a call's path or command comes from the conversation, if that part of it is loaded. */
function useDescription({ kind, messageId, index = 0 }: Span): string | undefined {
  const word = useWords();
  return useFollowed(({ snapshot }) => {
    const message = kind === "tool" ? snapshot?.messages.findLast(({ id }) => id === messageId) : undefined;
    const call = message?.type === "tool_group" ? message.content[index] : undefined;
    return call && word(call, "description");
  });
}
