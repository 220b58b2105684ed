import pLimit from "p-limit";
import type { ModelChoice } from "../../../protocol/conversations.ts";
import { type Failure, toFailure } from "../../../protocol/failure.ts";
import type { MessageStatus } from "../../../protocol/messages.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Store } from "../../store/store.ts";
import { cutOutput } from "../../tools/output.ts";
import type { Lease } from "../endpoint/endpoint.ts";
import { ForeignCallRun } from "../external/call.ts";
import { ReplyStream } from "../reply-stream.ts";
import { type AgentCall, translateCall } from "./calls.ts";
import type { Pipe } from "./pipe.ts";
import type { AgentEvent, EventOf } from "./protocol.ts";

interface TurnParts {
  store: Store;
  broker: RunBroker;
  sandbox: Sandbox;
  scope: RunHandle;
  boundary: Boundary;
  pipe: Pipe;
  lease: Lease;
  model: ModelChoice;
}

/** One message to aionrs, and all that it does about it. */
export class Turn {
  readonly #parts: TurnParts;
  readonly #id = crypto.randomUUID();
  /** Those that the agent may run, or has begun, by its id for them. */
  readonly #calls = new Map<string, ForeignCallRun>();
  #reply: ReplyStream;
  #block = { kind: "", index: 0 };
  /** Requests may come all at once, and are put to the person one by one. */
  readonly #asking = pLimit(1);
  /** An error that the turn ends with is its failure. One that it outlives was a warning. */
  #error: Failure | undefined;
  /** Its own commands, such as `/help`, open no stream and answer in `info`, which is otherwise noise. */
  #commandOutput: string[] | undefined = [];

  constructor(parts: TurnParts) {
    this.#parts = parts;
    this.#reply = new ReplyStream(parts.store, parts.scope, parts.model);
  }

  async take(content: string): Promise<Failure | undefined> {
    const { scope, pipe } = this.#parts;
    let status: MessageStatus = "error";
    try {
      pipe.send({ type: "message", msg_id: this.#id, content });
      const failure = this.#conclude(await pipe.until((event) => (scope.ending ? undefined : this.#hear(event))));
      if (!failure) status = "finish";
      return failure;
    } finally {
      this.#reply.end(scope.ending?.outcome === "stopped" ? "canceled" : status);
    }
  }

  async #hear(event: AgentEvent): Promise<EventOf<"stream_end"> | undefined> {
    switch (event.type) {
      case "stream_end":
        return event.msg_id === this.#id ? event : undefined;
      case "stream_start":
        this.#commandOutput = undefined;
        break;
      case "info":
        this.#commandOutput?.push(event.message);
        break;
      case "error":
        this.#outliveError();
        this.#error = { layer: "agent", code: "AGENT_ERROR", message: `aionrs: ${event.error.message}` };
        break;
      case "text_delta":
      case "thinking":
        this.#say(event.type === "thinking" ? "thinking" : "text", event.text);
        break;
      case "tool_request":
        this.#queue({ id: event.call_id, ...event.tool });
        break;
      case "tool_running":
        await this.#running(event);
        break;
      case "tool_result":
        await this.#report(event);
        break;
      case "tool_cancelled":
        await this.#calls.get(event.call_id)?.report({ state: "canceled", text: event.reason });
        this.#calls.delete(event.call_id);
    }
    return undefined;
  }

  /** The endpoint has counted the tokens. Here they only tell a failed turn, which reports none. */
  #conclude({ usage }: EventOf<"stream_end">): Failure | undefined {
    if (this.#commandOutput) this.#reply.add("text", -1, this.#commandOutput.join("\n\n"));
    if (this.#parts.lease.failure) return this.#parts.lease.failure;

    if (usage && usage.input_tokens + usage.output_tokens > 0) this.#outliveError();
    return this.#error;
  }

  #outliveError(): void {
    if (this.#error) this.#parts.scope.warn(this.#error);
    this.#error = undefined;
  }

  #say(kind: "text" | "thinking", text: string): void {
    this.#outliveError();
    if (kind !== this.#block.kind) this.#block = { kind, index: this.#block.index + 1 };
    this.#reply.add(kind, this.#block.index, text);
  }

  #queue(call: AgentCall): void {
    const { scope } = this.#parts;
    const fail = (error: unknown): void => scope.end({ outcome: "interrupted", failure: toFailure(error) });
    void scope.track(this.#asking(() => this.#ask(call).catch(fail)));
  }

  /** Every approval is for once: the broker remembers "always", and more narrowly than aionrs would. */
  async #ask(call: AgentCall): Promise<void> {
    const { scope, pipe } = this.#parts;
    if (scope.ending) return;

    const run = await this.#open(call, false);
    const permission = await run.permission;
    if (permission.allowed) this.#calls.set(call.id, run);
    pipe.send(
      permission.allowed
        ? { type: "tool_approve", call_id: call.id, scope: "once" }
        : { type: "tool_deny", call_id: call.id, reason: permission.reason },
    );
  }

  async #running({ call_id: id, tool_name: name }: EventOf<"tool_running" | "tool_result">): Promise<ForeignCallRun> {
    const run = this.#calls.get(id) ?? (await this.#open({ id, name, args: this.#parts.lease.argumentsOf(id) }, true));
    this.#calls.set(id, run);
    return run;
  }

  async #report(event: EventOf<"tool_result">): Promise<void> {
    const run = await this.#running(event);
    this.#calls.delete(event.call_id);

    const text = event.output_type === "image" ? "An image." : event.output;
    const folder = this.#parts.boundary.own.output;
    const output = await cutOutput(text, { folder, id: crypto.randomUUID(), keep: "ends" });
    await run.report({ ...output, state: event.status === "success" ? "completed" : "failed" });
  }

  /** A call ends the reply that led to it. */
  async #open(call: AgentCall, unasked: boolean): Promise<ForeignCallRun> {
    const { broker, sandbox, scope, boundary, model } = this.#parts;
    const source = { msgId: this.#reply.id, model, images: false };
    this.#outliveError();
    this.#reply.end("finish");
    this.#reply = new ReplyStream(this.#parts.store, scope, model);

    const translated = await translateCall(call, { boundary, confined: sandbox.status.kind !== "none", unasked });
    return new ForeignCallRun(broker, translated, source, unasked);
  }
}
