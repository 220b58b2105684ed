import { isDeepStrictEqual } from "node:util";
import {
  type Api,
  type AssistantMessage,
  type AssistantMessageEventStream,
  createAssistantMessageEventStream,
  createProvider,
  type Message,
  type Model,
  type Provider,
  type SimpleStreamOptions,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import type { SessionManager, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { ExtendedHostMethods, ExtendedWorkerMethods } from "../protocol/pipe/extensions.ts";
import type { Peer } from "../protocol/pipe/peer.ts";
import type {
  Entry,
  HostMethods,
  ModelCall,
  Progress,
  ToolReply,
  ToolSpec,
  WorkerMethods,
} from "../protocol/pipe/worker.ts";
import { emptyReply } from "../protocol/reply.ts";

export type HostPipe = Peer<WorkerMethods & ExtendedWorkerMethods, HostMethods & ExtendedHostMethods>;

/**
 * Passes one session's model calls and tool calls to the host. It ignores Pi's abort signals: the host ends a call that
 * is stopped, closes the session, and writes what really happened into the history itself.
 */
export class Relay {
  /** The sizes round a compaction that the host has not heard of yet. */
  compaction: Progress["compaction"];
  /** Pi is on another branch for a moment, to summarise it. The host must not follow it there. */
  visiting = false;
  readonly #host: HostPipe;
  readonly #key: string;
  readonly #history: SessionManager;
  #entriesSent: number;
  #contextSent: Message[] = [];
  /** A request that did not arrive. The host lacks what it carried, so nothing may be sent after it. */
  #broken: unknown;

  constructor(host: HostPipe, key: string, history: SessionManager) {
    this.#host = host;
    this.#key = key;
    this.#history = history;
    this.#entriesSent = history.getEntries().length;
  }

  /** Pi does not announce every entry, so a cursor finds those that are new. */
  takeProgress(): Progress {
    if (this.#broken) throw this.#broken;

    const entries = this.visiting ? [] : this.#history.getEntries().slice(this.#entriesSent);
    this.#entriesSent += entries.length;
    const { compaction } = this;
    this.compaction = undefined;
    return {
      session: this.#key,
      entries: entries as unknown as Entry[],
      leafId: this.#history.getLeafId(),
      compaction,
    };
  }

  provider(model: Model<Api>, isCompacting: () => boolean): Provider {
    const stream = (_: Model<Api>, context: TranscriptContext, options?: SimpleStreamOptions) =>
      this.#callModel(
        model,
        this.visiting ? "summary" : isCompacting() ? "compaction" : "reply",
        context.messages,
        options,
      );

    return createProvider({
      id: model.provider,
      auth: { apiKey: { name: "Held by the host", resolve: async () => ({ auth: {}, source: "host" }) } },
      models: [model],
      api: { stream, streamSimple: stream },
    });
  }

  tool({ name, description, parameters, sequential }: ToolSpec): ToolDefinition {
    return {
      name,
      label: name,
      description,
      parameters,
      executionMode: sequential ? "sequential" : "parallel",
      execute: async (callId, args) => ({ ...(await this.submit(callId, name, args)), details: undefined }),
    };
  }

  /** A call that is not in the latest reply was made by an extension's tool. */
  async submit(id: string, name: string, args: unknown): Promise<ToolReply> {
    const place = this.#locate(id);
    if (place.index !== -1) return this.#watch(this.#host.request("tool", { ...place, args, ...this.takeProgress() }));

    const { content, isError } = await this.#host.request("call", { id, name, args });
    return { content, isError };
  }

  #callModel(
    model: Model<Api>,
    purpose: ModelCall["purpose"],
    context: Message[],
    options?: SimpleStreamOptions,
  ): AssistantMessageEventStream {
    const changedAt = context.findIndex((message, index) => !isDeepStrictEqual(message, this.#contextSent[index]));
    const keep = changedAt === -1 ? context.length : changedAt;
    this.#contextSent = [...context];

    const call: ModelCall = {
      ...this.takeProgress(),
      purpose,
      keep,
      messages: context.slice(keep) as unknown as ModelCall["messages"],
      reasoning: options?.reasoning,
      maxTokens: options?.maxTokens,
    };

    return asStream(model, this.#watch(this.#host.request("model", call)));
  }

  #watch<Result>(request: Promise<Result>): Promise<Result> {
    return request.catch((error: unknown) => {
      this.#broken = error;
      throw error;
    });
  }

  #locate(callId: string): { entryId: string; index: number } {
    let entry = this.#history.getLeafEntry();
    while (entry) {
      if (entry.type === "message" && entry.message.role === "assistant") {
        const calls = entry.message.content.filter((block) => block.type === "toolCall");
        return { entryId: entry.id, index: calls.findIndex(({ id }) => id === callId) };
      }
      entry = entry.parentId ? this.#history.getEntry(entry.parentId) : undefined;
    }
    throw new Error("The call belongs to no reply.");
  }
}

export function asStream(model: Model<Api>, request: Promise<AssistantMessage>): AssistantMessageEventStream {
  const stream = createAssistantMessageEventStream();
  void request
    .catch((error: Error) => emptyReply(model, "error", error.message))
    .then((reply) => finish(stream, reply));
  return stream;
}

/** The host streams to its clients itself, so Pi gets each text in one piece. */
function finish(stream: AssistantMessageEventStream, reply: AssistantMessage): void {
  const reason = reply.stopReason;
  stream.push({ type: "start", partial: reply });
  for (const [contentIndex, block] of reply.content.entries()) {
    if (block.type === "text") stream.push({ type: "text_delta", contentIndex, delta: block.text, partial: reply });
  }

  if (reason === "stop" || reason === "length" || reason === "toolUse") {
    stream.push({ type: "done", reason, message: reply });
  } else {
    stream.push({ type: "error", reason: reason === "aborted" ? "aborted" : "error", error: reply });
  }
  stream.end();
}
