import { isDeepStrictEqual } from "node:util";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import pLimit from "p-limit";
import { causeOf, type Failure, toFailure } from "../../../protocol/failure.ts";
import type { MessageStatus } from "../../../protocol/messages.ts";
import { say, textIn, worded } from "../../../protocol/phrases/say.ts";
import { Batch } from "../../broker/batch.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { cutOutput } from "../../tools/output.ts";
import type { Tool, ToolReply } from "../../tools/tool.ts";
import { ForeignCallRun } from "../external/call.ts";
import type { ModelEndpoint } from "../external/endpoint.ts";
import type { McpRelay } from "../external/mcp-relay.ts";
import { SHARED_PREFIX } from "../external/shared-tools.ts";
import type { AgentShell, Verdict } from "../external/shell.ts";
import { Replies } from "../external/turn.ts";
import { type AgentCall, commandOf, notePermissions, translateCall } from "./calls.ts";
import type { AgentEvent, EventOf, Pipe } from "./pipe.ts";

const SUMMARISED = say("agents.aionrsSummarised");

interface TurnParts {
  broker: RunBroker;
  boundary: Boundary;
  confined: boolean;
  pipe: Pipe;
  endpoint: ModelEndpoint;
  relay: McpRelay | undefined;
  shell: AgentShell | undefined;
}

/** One message to aionrs, and all that it does about it. */
export class Turn {
  readonly #parts: TurnParts;
  readonly #id = crypto.randomUUID();
  /** Those that the agent may run, or has begun, by its id for them. */
  readonly #calls = new Map<string, ForeignCallRun>();
  /** What a call must be followed by if it succeeds, before the next may run. */
  readonly #repairs = new Map<string, (() => Promise<void>) | undefined>();
  /** The commands that have been allowed and have not yet reached Belay's shell, by the ids of their calls. */
  readonly #commands = new Map<string, string | undefined>();
  #isOver = false;
  readonly #replies: Replies;
  /** The calls of Belay's own tools, by its id for them, each with its result until the agent has fetched that. */
  readonly #shared = new Map<string, { name: string; args: unknown; reply: ToolReply }>();
  /** Requests are put to the person one by one, while the pipe goes on being read. */
  readonly #asking = pLimit(1);
  /** An error that the turn ends with is its failure. One that it outlives was a warning. */
  #error: Failure | undefined;
  /** Its own commands, such as `/help`, open no stream and answer in `info`, which is otherwise noise. */
  #commandOutput: string[] | undefined = [];

  constructor(parts: TurnParts) {
    this.#parts = parts;
    this.#replies = new Replies(parts.broker);
    if (parts.relay) parts.relay.call = (tool, args) => this.#deliver(tool, args);
    if (parts.shell) parts.shell.judge = (script) => this.#judge(script);
  }

  async take(content: string): Promise<Failure | undefined> {
    const { broker, pipe, endpoint } = this.#parts;
    const run = broker.run;
    let status: MessageStatus = "error";
    try {
      pipe.send({ type: "message", msg_id: this.#id, content });
      await pipe.until((event) => (run.ending ? undefined : this.#hear(event)));
      if (this.#commandOutput) this.#replies.add("text", this.#commandOutput.join("\n\n"), "command");

      const failure = endpoint.failure ?? this.#error;
      if (!failure) status = "finish";
      return failure;
    } finally {
      this.#isOver = true;
      this.#replies.end(run.ending?.outcome === "stopped" ? "canceled" : status);
    }
  }

  /** True at the turn's end. */
  async #hear(event: AgentEvent): Promise<true | undefined> {
    switch (event.type) {
      case "stream_end":
        return event.msg_id === this.#id || undefined;
      case "stream_start":
        this.#commandOutput = undefined;
        break;
      case "info":
        this.#commandOutput?.push(event.message);
        if (event.message.startsWith("Autocompact: summarized")) this.#parts.broker.run.notice("info", SUMMARISED);
        break;
      case "error":
        this.#demoteErrorToWarning();
        this.#error = this.#explain(event.error.message);
        break;
      case "text_delta":
      case "thinking":
        this.#demoteErrorToWarning();
        this.#replies.add(event.type === "thinking" ? "thinking" : "text", event.text);
        break;
      case "tool_request":
        this.#queue({ id: event.call_id, ...event.tool });
        break;
      case "tool_running":
        if (!this.#isShared(event)) await this.#running(event);
        break;
      case "tool_result":
        if (!this.#isShared(event)) await this.#report(event);
        this.#shared.delete(event.call_id);
        break;
      case "tool_cancelled":
        await this.#calls.get(event.call_id)?.report({ state: "canceled", text: event.reason });
        this.#calls.delete(event.call_id);
    }
    return undefined;
  }

  /** Where it only quotes what Belay answered it, Belay's own account is given. */
  #explain(error: string): Failure {
    const failure = error.includes("API error") && this.#parts.endpoint.errandFailure;
    if (!failure) return { layer: "agent", code: "AGENT_ERROR", message: `aionrs: ${error}` };
    return worded({ ...failure, message: say("agents.aionrsNoSummary", { message: textIn(failure, "message") }) });
  }

  #demoteErrorToWarning(): void {
    if (this.#error) this.#parts.broker.run.warn(this.#error);
    this.#error = undefined;
  }

  #queue(call: AgentCall): void {
    const { run } = this.#parts.broker;
    const fail = (error: unknown): void => run.end({ outcome: "interrupted", failure: toFailure(error) });
    void run.track(this.#asking(() => this.#ask(call).catch(fail)));
  }

  /** Every approval is for once: the broker remembers "always", and more narrowly than aionrs would. */
  async #ask(call: AgentCall): Promise<void> {
    const { broker, pipe } = this.#parts;
    if (broker.run.ending) return;

    const shared = this.#findShared(call.name);
    if (shared) {
      const reply = await this.#submit(shared, call.args);
      if (reply.isError) return pipe.send({ type: "tool_deny", call_id: call.id, reason: contentText(reply.content) });

      this.#shared.set(call.id, { name: shared.name, args: call.args, reply });
      return pipe.send({ type: "tool_approve", call_id: call.id, scope: "once" });
    }

    const recorded = await this.#open(call, false);
    const permission = await recorded.permission;
    if (!permission.allowed) return pipe.send({ type: "tool_deny", call_id: call.id, reason: permission.reason });

    this.#calls.set(call.id, recorded);
    this.#commands.set(call.id, commandOf(call));
    this.#repairs.set(call.id, notePermissions(call, permission.needs));
    pipe.send({ type: "tool_approve", call_id: call.id, scope: "once" });
  }

  /** A permission covers its command once. Any other, as from a skill, is a call of its own. */
  async #judge(script: string): Promise<Verdict> {
    if (this.#isOver || this.#parts.broker.run.ending) return { refusal: "Belay runs commands only during a turn." };

    const [allowed] = this.#commands.entries().find(([, command]) => command === script) ?? [];
    if (allowed !== undefined) {
      this.#commands.delete(allowed);
      return {};
    }

    return this.#asking(async () => {
      const recorded = await this.#open({ id: crypto.randomUUID(), name: "ExecCommand", args: { cmd: script } }, false);
      const permission = await recorded.permission;
      if (!permission.allowed) return { refusal: permission.reason };
      return {
        ended: (code) =>
          void recorded.report({ state: code === 0 ? "completed" : "failed", text: `Exit code: ${code}` }),
      };
    });
  }

  #findShared(name: string): Tool | undefined {
    return this.#parts.relay?.find(name.startsWith(SHARED_PREFIX) ? name : SHARED_PREFIX + name);
  }

  #isShared({ tool_name: name }: EventOf<"tool_running" | "tool_result">): boolean {
    return this.#findShared(name) !== undefined;
  }

  /** A call of Belay's own tool is made when the agent asks about it, since only then does it wait with no deadline. */
  #submit({ name }: Tool, args: unknown): Promise<ToolReply> {
    const { broker } = this.#parts;
    if (broker.run.ending) return Promise.reject(new Error("The turn has ended."));

    const call = { id: `aionrs_${crypto.randomUUID()}`, name, args };
    return new Batch(broker, [call], this.#replies.end("finish")).submit(0, args);
  }

  /** One that it did not ask about is decided now. */
  async #deliver(tool: Tool, args: unknown): Promise<ToolReply> {
    for (const [id, made] of this.#shared) {
      if (made.name !== tool.name || !isDeepStrictEqual(made.args, args)) continue;
      this.#shared.delete(id);
      return made.reply;
    }
    return this.#submit(tool, args);
  }

  async #running({ call_id: id, tool_name: name }: EventOf<"tool_running" | "tool_result">): Promise<ForeignCallRun> {
    const recorded =
      this.#calls.get(id) ?? (await this.#open({ id, name, args: this.#parts.endpoint.argumentsOf(id) }, true));
    this.#calls.set(id, recorded);
    return recorded;
  }

  async #report(event: EventOf<"tool_result">): Promise<void> {
    const recorded = await this.#running(event);
    this.#calls.delete(event.call_id);
    this.#commands.delete(event.call_id);

    if (event.status === "success") await this.#repair(event.call_id);

    const folder = this.#parts.boundary.own.output;
    const output = await cutOutput(event.output, { folder, id: crypto.randomUUID(), keep: "ends" });
    await recorded.report({ ...output, state: event.status === "success" ? "completed" : "failed" });
  }

  async #repair(callId: string): Promise<void> {
    try {
      await this.#repairs.get(callId)?.();
    } catch (error) {
      const message = say("agents.aionrsLostMode", { cause: causeOf(error) });
      this.#parts.broker.run.warn({ layer: "agent", code: "PERMISSIONS_LOST", message });
    }
  }

  /** A call ends the reply that led to it. */
  async #open(call: AgentCall, unasked: boolean): Promise<ForeignCallRun> {
    const { broker, boundary, confined } = this.#parts;
    this.#demoteErrorToWarning();
    const source = this.#replies.end("finish");

    const translated = await translateCall(call, { boundary, confined, unasked });
    return new ForeignCallRun(broker, translated, source, unasked);
  }
}
