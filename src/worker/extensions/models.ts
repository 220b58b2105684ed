import {
  type Api,
  type AssistantMessage,
  type AssistantMessageEventStream,
  type Context,
  type Model,
  normalizeContext,
  type SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import type { Completion } from "../../protocol/pipe/extensions.ts";
import { asStream } from "../relay.ts";
import type { Link } from "./link.ts";

type Request = [model: Model<Api>, context: Context, options?: SimpleStreamOptions];

export type ModelCalls = Record<"stream" | "streamSimple", (...request: Request) => AssistantMessageEventStream> &
  Record<"complete" | "completeSimple", (...request: Request) => Promise<AssistantMessage>>;

/** Stands in for Pi's ways to call a model. The host answers with the conversation's model, and counts the request. */
export function modelCalls(link: Link): ModelCalls {
  function stream(...[model, context, { reasoning, maxTokens } = {}]: Request): AssistantMessageEventStream {
    const messages = normalizeContext(context).messages as unknown as Completion["messages"];
    return asStream(model, link.host.request("complete", { messages, reasoning, maxTokens }));
  }

  const complete = (...request: Request): Promise<AssistantMessage> => stream(...request).result();
  return { stream, streamSimple: stream, complete, completeSimple: complete };
}
