import type { Event } from "../../../protocol/events.ts";
import type { CaptureFolder } from "../../base/log/capture.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { ExchangeListener } from "../../run/meter.ts";

/** With the exchanges, these give all that went in and out of a run, also for an agent that asks its own model. */
const CAPTURED = new Set<Event["type"]>([
  "message.added",
  "message.delta",
  "approval.requested",
  "approval.ended",
  "call.started",
  "call.settled",
  "llm/retry",
  "error",
]);

export function captureEvent(capture: CaptureFolder, event: Event): void {
  if (event.type === "conversation.deleted") capture.forget(event.conversationId);
  if (!CAPTURED.has(event.type) || !event.runtimeId) return;

  capture.write(() => {
    const { at, type, conversationId, runId, turn, ...content } = event;
    return { time: new Date(at).toISOString(), event: type, conversationId, runId, turn, content };
  });
}

/** Each request of a run repeats the one before, so only the messages from the first that differs are written. */
export function captureExchanges(capture: CaptureFolder): ExchangeListener {
  const lastAsked = new WeakMap<RunHandle, string[]>();

  return (scope, messages, { message: reply, failure }) =>
    capture.write(() => {
      const before = lastAsked.get(scope) ?? [];
      const asked = messages.map((message) => JSON.stringify(message));
      lastAsked.set(scope, asked);

      const firstNew = asked.findIndex((message, index) => message !== before[index]);
      const repeated = firstNew === -1 ? asked.length : firstNew;
      const content = { repeated, messages: messages.slice(repeated), reply, failure };
      const { conversationId, runId, turn } = scope.origin;
      return { time: new Date().toISOString(), event: "llm/exchange", conversationId, runId, turn, content };
    });
}
