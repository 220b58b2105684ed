import type { Event, EventOf } from "../../../protocol/events.ts";
import type { CheckpointTiming, Span } from "../../../protocol/traces.ts";
import { isWord } from "../../base/redact.ts";

type CallEvent = EventOf<"call.started" | "call.settled">;

export const RUNNING = "running";

/** Folds one run's events into spans. It reads no clock, and takes from an event nothing that could hold content. */
export class SpanBuilder {
  readonly spans: Span[] = [];
  extensions: EventOf<"extensions.loaded">["extensions"] = [];
  readonly #open = new Map<string, Span>();
  #lastAttempt: Span | undefined;

  /** Returns the spans that the event began or ended: those of any checkpoints, then its own. */
  apply(event: Event): Span[] {
    const timings = ("checkpoints" in event && event.checkpoints) || [];
    const checkpoints = timings.map((timing) => this.#addCheckpoint(timing));
    const own = this.#applyOwn(event);
    return own ? [...checkpoints, own] : checkpoints;
  }

  #applyOwn(event: Event): Span | undefined {
    switch (event.type) {
      case "extensions.loaded":
        this.extensions = event.extensions;
        return undefined;
      case "llm/request":
        return this.#addAttempt(event);
      case "llm/retry": {
        const { class: name, status, requestId } = event.failure;
        const { step, route, model } = this.#lastAttempt ?? {};
        const time = { startedAt: event.at, durationMs: event.delayMs };
        const request = { step, route, model, status, requestId: asWord(requestId) };
        return this.#add({ kind: "retry", name, ...time, result: name, ...request });
      }
      case "approval.requested": {
        const { id, items } = event.approval;
        const name = [...new Set(items.map(({ tool }) => nameTool(tool)))].join("+");
        return this.#begin(id, event.at, { kind: "approval", name, messageId: event.messageId });
      }
      case "approval.ended":
        // A call that was observed before its agent asked had not begun after all.
        for (const index of event.indexes) {
          const call = this.#open.get(`${event.messageId}/${index}`);
          if (call) call.startedAt = event.at;
        }
        return this.#endWait(event.approvalId, event.at, event.answer?.choice ?? event.lapse ?? "ended");
      case "dialog.opened":
        return this.#begin(event.dialog.id, event.at, { kind: "dialog", name: event.dialog.extension });
      case "dialog.closed":
        return this.#endWait(event.dialogId, event.at, event.declined ? "declined" : "answered");
      case "call.started":
        return this.#beginCall(event);
      case "call.settled":
        return this.#endCall(event);
      default:
        return undefined;
    }
  }

  #addAttempt({ at, purpose, attempt }: EventOf<"llm/request">): Span {
    const { route, model, cause, durationMs, firstTokenMs, estimated, input, output, cacheRead, cacheWrite } = attempt;
    const last = this.#lastAttempt;
    const isNewStep = cause === "first" || !last || last.result === "ok";

    this.#lastAttempt = this.#add({
      kind: "model",
      name: model,
      startedAt: at - durationMs,
      durationMs,
      result: attempt.outcome,
      step: (last?.step ?? 0) + (isNewStep ? 1 : 0),
      ...{ route, model, purpose, cause, firstTokenMs, estimated },
      tokens: { input, output, cacheRead, cacheWrite },
      status: attempt.status,
      requestId: asWord(attempt.requestId),
    });
    return this.#lastAttempt;
  }

  #addCheckpoint({ phase, startedAt, durationMs, failed }: CheckpointTiming): Span {
    return this.#add({ kind: "checkpoint", name: phase, startedAt, durationMs, result: failed ? "failed" : "ok" });
  }

  #beginCall({ at, messageId, index, tool, toolCallId, operationId, decision }: CallEvent): Span {
    const owner = this.extensions.find(({ tools }) => tools.includes(tool));
    return this.#begin(`${messageId}/${index}`, at, {
      kind: "tool",
      name: nameTool(tool),
      ...{ messageId, index, operationId },
      toolCallId: asWord(toolCallId),
      decidedBy: decision?.by,
      extension: owner && { name: owner.name, source: owner.source, version: owner.version },
    });
  }

  /** One that never started, such as a denied one, takes no time. The checkpoint after a call is not part of it. */
  #endCall(event: EventOf<"call.settled">): Span | undefined {
    const key = `${event.messageId}/${event.index}`;
    const call = this.#open.get(key) ?? this.#beginCall(event);
    call.decidedBy = event.decision?.by ?? call.decidedBy;

    const after = event.checkpoints?.find(({ phase, startedAt }) => phase === "after" && startedAt >= call.startedAt);
    return this.#end(key, after?.startedAt ?? event.at, event.state);
  }

  /** Only an extension's tool can wait for a person while it runs. */
  #endWait(key: string, at: number, result: string): Span | undefined {
    const wait = this.#end(key, at, result);
    for (const call of this.#open.values()) {
      if (!wait || !call.extension) continue;
      call.waitedMs = (call.waitedMs ?? 0) + at - Math.max(wait.startedAt, call.startedAt);
    }
    return wait;
  }

  #begin(key: string, at: number, facts: Omit<Span, "id" | "startedAt" | "durationMs" | "result">): Span {
    const span = this.#add({ ...facts, startedAt: at, durationMs: 0, result: RUNNING });
    this.#open.set(key, span);
    return span;
  }

  #end(key: string, at: number, result: string): Span | undefined {
    const span = this.#open.get(key);
    this.#open.delete(key);
    return span && Object.assign(span, { durationMs: Math.max(0, at - span.startedAt), result });
  }

  #add(facts: Omit<Span, "id">): Span {
    const span = { id: String(this.spans.length + 1), ...facts };
    this.spans.push(span);
    return span;
  }
}

/** An ACP agent's call that has no name goes by `AGENT:TITLE`, and a title can quote its arguments. */
export function nameTool(name: string): string {
  if (/^[\w.-]{1,128}$/.test(name)) return name;
  return `${/^[\w-]{1,64}:/.exec(name)?.[0] ?? ""}other`;
}

function asWord(text: string | undefined): string | undefined {
  return text && isWord(text) ? text : undefined;
}
