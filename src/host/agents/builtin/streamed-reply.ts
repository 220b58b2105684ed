import { yieldToEventLoop } from "../../base/event-loop.ts";
import type { ModelReply, ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Meter, Question } from "../../run/meter.ts";
import type { Store } from "../../store/store.ts";
import { ReplyStream } from "../reply-stream.ts";

export interface StreamedReply extends ModelReply {
  streamId: string;
  /** The one that answered, which may be a fallback. */
  model: ResolvedModel;
}

/** Asks for a reply and shows it in the conversation. One that breaks off stays there, marked, beside its repeat. */
export async function streamReply(
  { store, meter }: { store: Store; meter: Meter },
  scope: RunHandle,
  question: Omit<Question, "purpose">,
): Promise<StreamedReply> {
  let { model } = question;
  let stream = new ReplyStream(store, scope, model.choice);

  const { message, failure } = await meter.ask(
    scope,
    { ...question, purpose: "reply" },
    {
      onDelta: (kind, block, text) => stream.add(kind, block, text),
      restart(fallback) {
        stream.end("error");
        model = fallback ?? model;
        stream = new ReplyStream(store, scope, model.choice);
      },
    },
  );

  await yieldToEventLoop();
  for (const [index, block] of message.content.entries()) {
    if (block.type === "text") stream.complete("text", index, block.text);
    if (block.type === "thinking") stream.complete("thinking", index, block.thinking);
  }

  const { stopReason } = message;
  stream.end(stopReason === "aborted" ? "canceled" : failure ? "error" : "finish");
  if (stopReason === "length") scope.notice("warning", "The reply was cut off at the model's output limit.");
  return { message, failure, streamId: stream.id, model };
}
