import { Fragment, type ReactNode } from "react";
import type { Span, Trace } from "../../../protocol/traces.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { formatTokens } from "../../views/usage-figures.ts";
import { formatMs, nameResult } from "./looks.ts";

export function SpanDetails({ trace, span }: { trace: Trace; span: Span }): ReactNode {
  const { route, model, firstTokenMs, tokens, estimated, waitedMs, extension } = span;
  const facts = {
    began: formatMs(span.startedAt - trace.startedAt),
    result: nameResult(span.result),
    model: model && `${route}/${model}`,
    firstToken: firstTokenMs !== undefined && formatMs(firstTokenMs),
    input: tokens && formatTokens(tokens.input + tokens.cacheRead + tokens.cacheWrite, estimated),
    cached: tokens?.cacheRead && formatTokens(tokens.cacheRead),
    output: tokens && formatTokens(tokens.output, estimated),
    status: span.status,
    request: span.requestId,
    waited: waitedMs && formatMs(waitedMs),
    extension: extension && `${extension.name} ${extension.version} (${extension.source})`,
    call: span.toolCallId,
    operation: span.operationId,
    message: span.messageId,
  };
  const names = (Object.keys(facts) as (keyof typeof facts)[]).filter((name) => facts[name]);

  return (
    <dl className="grid grid-cols-[auto_1fr] gap-x-4 gap-y-1 px-2 pt-1 pb-3 text-xs">
      {names.map((name) => (
        <Fragment key={name}>
          <dt className="text-muted">{t(`traces.fact.${name}`)}</dt>
          <dd className="wrap-anywhere tabular-nums">
            <Visible text={String(facts[name])} />
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}
