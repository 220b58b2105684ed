import { AsyncLocalStorage } from "node:async_hooks";
import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type {
  Api,
  AssistantMessage,
  AssistantMessageEventStream,
  Context,
  Model,
  SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import { normalizeContext } from "@earendil-works/pi-ai";
import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { Dialog, DialogAnswer } from "../protocol/extensions.ts";
import type { Text } from "../protocol/phrases/fill.ts";
import { say } from "../protocol/phrases/say.ts";
import type { HostMethods, ProcessMethods, Request } from "../protocol/pipe/extensions.ts";
import type { Peer } from "../protocol/pipe/peer.ts";
import { asStream, emptyReply } from "../protocol/reply.ts";

export type HostPipe = Peer<ProcessMethods, HostMethods>;

interface Named {
  key: string;
  name: string;
}

/** The way from extensions' code to the host. It knows whose code is running. */
export class Link {
  readonly host: HostPipe;
  readonly #running = new AsyncLocalStorage<Named>();
  /** The calls that the broker has cleared, while they run. */
  readonly #cleared = new Set<string>();
  #nextId = 1;

  constructor(host: HostPipe) {
    this.host = host;
  }

  get culprit(): string {
    return this.#running.getStore()?.name ?? "unknown";
  }

  /** Runs an extension's code against the host's clock. */
  async timed<Result>(extension: Named, what: string, work: () => Result | Promise<Result>): Promise<Result> {
    const id = this.#nextId++;
    await this.host.request("enter", { id, key: extension.key, what });
    try {
      return await this.#running.run(extension, work);
    } finally {
      this.send(this.host.request("leave", id));
    }
  }

  /** Has the host take a call through its broker. */
  async call(id: string, name: string, args: unknown): Promise<AgentToolResult<unknown>> {
    return (await this.host.request("call", { id, name, args })).result;
  }

  isCleared(callId: string): boolean {
    return this.#cleared.has(callId);
  }

  async cleared<Result>(callId: string, work: () => Promise<Result>): Promise<Result> {
    this.#cleared.add(callId);
    try {
      return await work();
    } finally {
      this.#cleared.delete(callId);
    }
  }

  remark(remark: Request<"remark">): void {
    this.send(this.host.request("remark", remark));
  }

  fault(text: Text): void {
    this.remark({ kind: "fault", text });
  }

  /** For a request that nothing waits on. A host that refuses it is about to end this process. */
  send(request: Promise<unknown>): void {
    request.catch(() => {});
  }
}

/** Adds the dialogs that the page and the terminal can show to `silent`, whose widgets, footers and such do nothing. */
export function withDialogs(silent: ExtensionUIContext, link: Link): ExtensionUIContext {
  async function ask(
    { kind, title, text = "", options = [] }: Pick<Dialog, "kind" | "title"> & Partial<Dialog>,
    { signal, timeout }: ExtensionUIDialogOptions = {},
  ): Promise<DialogAnswer> {
    if (signal?.aborted) return null;

    const id = crypto.randomUUID();
    signal?.addEventListener("abort", () => link.send(link.host.request("withdraw", id)), { once: true });
    return link.host.request("ask", {
      id,
      extension: link.culprit,
      kind,
      title,
      text,
      options,
      timeoutMs: timeout || undefined,
    });
  }

  const asText = (answer: DialogAnswer): string | undefined => (typeof answer === "string" ? answer : undefined);

  return {
    ...silent,
    confirm: async (title, text, limits) => (await ask({ kind: "confirm", title, text }, limits)) === true,
    select: (title, options, limits) => ask({ kind: "select", title, options }, limits).then(asText),
    input: (title, text, limits) => ask({ kind: "input", title, text }, limits).then(asText),
    editor: (title, text) => ask({ kind: "editor", title, text }).then(asText),
    notify: (text, type = "info") =>
      link.remark({ kind: "notice", level: type === "info" ? "info" : "warning", text: `${link.culprit}: ${text}` }),
    async custom<Result>() {
      link.fault(say("extensions.triedToDraw", { name: link.culprit }));
      return undefined as Result;
    },
  };
}

export function refOf({ provider, id }: Model<Api>): string {
  return `${provider}/${id}`;
}

type ModelCall = [model: Model<Api>, context: Context, options?: SimpleStreamOptions];

export type ModelCalls = Record<"stream" | "streamSimple", (...request: ModelCall) => AssistantMessageEventStream> &
  Record<"complete" | "completeSimple", (...request: ModelCall) => Promise<AssistantMessage>>;

/** Stands in for Pi's ways to call a model. The host counts the request, and has the conversation's model stand in for an unknown one. */
export function modelCalls(link: Link): ModelCalls {
  function stream(...[model, context, { reasoning, maxTokens } = {}]: ModelCall): AssistantMessageEventStream {
    const messages = normalizeContext(context).messages as unknown as Request<"complete">["messages"];
    const reply = link.host.request("complete", { model: refOf(model), messages, reasoning, maxTokens });
    return asStream(reply.catch((error: Error) => emptyReply(model, "error", error.message)));
  }

  const complete = (...request: ModelCall): Promise<AssistantMessage> => stream(...request).result();
  return { stream, streamSimple: stream, complete, completeSimple: complete };
}
