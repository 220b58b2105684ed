import { z } from "zod";
import { BelayError } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { readRecords } from "../../../protocol/pipe/records.ts";
import { type AgentProcess, agentFailure } from "../external/process.ts";

const Call = z.object({ call_id: z.string() });
const Delta = z.object({ text: z.string() });

/** What Belay reads of aionrs's events. It asks for no field on which the specification and the program disagree. */
export const AgentEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("ready"), session_id: z.string().nullish() }),
  Delta.extend({ type: z.literal(["text_delta", "thinking"]) }),
  Call.extend({
    type: z.literal("tool_request"),
    tool: z.object({ name: z.string(), category: z.string().optional(), args: z.unknown().optional() }),
  }),
  Call.extend({ type: z.literal("tool_running"), tool_name: z.string() }),
  Call.extend({
    type: z.literal("tool_result"),
    tool_name: z.string(),
    status: z.string(),
    output: z.string().default(""),
  }),
  Call.extend({ type: z.literal("tool_cancelled"), reason: z.string().default("") }),
  z.object({ type: z.literal("stream_end"), msg_id: z.string() }),
  z.object({ type: z.literal("error"), error: z.object({ message: z.string() }) }),
  z.object({ type: z.literal("info"), message: z.string() }),
  z.object({ type: z.literal(["stream_start", "config_changed", "mcp_ready", "pong"]) }),
]);
export type AgentEvent = z.infer<typeof AgentEvent>;
export type EventOf<Type> = Extract<AgentEvent, { type: Type }>;

type AgentCommand =
  | { type: "message"; msg_id: string; content: string }
  | { type: "tool_approve"; call_id: string; scope: "once" }
  | { type: "tool_deny"; call_id: string; reason: string }
  | { type: "set_config"; model: string; image_input: "supported" | "unsupported" }
  | { type: "add_mcp_server"; name: string; transport: "stdio"; command: string; args: string[] }
  | { type: "ping" | "stop" };

const MAX_EVENT_BYTES = 64 * 2 ** 20;
const READY_SECONDS = 30;
const STOP_GRACE_MS = 300;

/** Gives a result once it has heard enough. The next event is not read until it has returned. */
type Listener<Result> = (event: AgentEvent) => Result | undefined | Promise<Result | undefined>;

interface PipeOptions {
  /** Hears of a line that was skipped. It is never given the line's content. */
  onBadRecord(problem: string): void;
  maxEventBytes?: number;
}

/** The JSON Lines of one aionrs process. One listener hears it at a time, and what comes while none does is dropped. */
export class Pipe {
  /** Resolves when the process and its descendants are gone. */
  readonly ended: Promise<void>;
  readonly #process: AgentProcess;
  #waiting: (PromiseWithResolvers<unknown> & { listener: Listener<unknown> }) | undefined;
  #exit: BelayError | undefined;
  #stopping = false;

  constructor(agent: AgentProcess, options: PipeOptions) {
    this.#process = agent;
    this.ended = this.#read(options)
      .catch(() => agent.kill())
      .then(async () => {
        this.#exit = broken(
          "AGENT_EXITED",
          say("agents.aionrsExited", { code: await agent.ended }),
          agent.stderrTail(),
        );
        this.#waiting?.reject(this.#exit);
      });
  }

  get open(): boolean {
    return !this.#exit && !this.#stopping;
  }

  send(command: AgentCommand): void {
    if (this.open) this.#process.input.write(`${JSON.stringify(command)}\n`);
  }

  /** Rejects if the process exits first, or the listener throws. */
  until<Result>(listener: Listener<Result>): Promise<Result> {
    if (this.#exit) return Promise.reject(this.#exit);
    this.#waiting = { ...Promise.withResolvers(), listener };
    return this.#waiting.promise as Promise<Result>;
  }

  async ready(): Promise<EventOf<"ready">> {
    const message = say("agents.aionrsNotReady", { seconds: READY_SECONDS });
    const timer = setTimeout(() => {
      this.#waiting?.reject(broken("AGENT_TIMEOUT", message, this.#process.stderrTail()));
    }, READY_SECONDS * 1000);

    try {
      return await this.until((event) => (event.type === "ready" ? event : undefined));
    } finally {
      clearTimeout(timer);
    }
  }

  /** Resolves once the process has dealt with all that was sent, so nothing earlier is taken for part of a turn. */
  async flush(): Promise<void> {
    this.send({ type: "ping" });
    await this.until(({ type }) => type === "pong" || undefined);
  }

  /** By its specification, `stop` ends only the turn. In fact it ends the process, and here it always does. */
  async stop(): Promise<void> {
    this.send({ type: "stop" });
    this.#stopping = true;
    this.#process.input.end();

    const deadline = setTimeout(() => this.#process.kill(), STOP_GRACE_MS);
    await this.ended;
    clearTimeout(deadline);
  }

  async #read({ onBadRecord, maxEventBytes = MAX_EVENT_BYTES }: PipeOptions): Promise<void> {
    for await (const record of readRecords(this.#process.output, maxEventBytes)) {
      const event = record.kind === "record" ? AgentEvent.safeParse(record.value).data : undefined;
      if (event) await this.#deliver(event);
      else onBadRecord(record.kind === "bad" ? record.problem : "an event is of an unknown type or shape");
    }
  }

  async #deliver(event: AgentEvent): Promise<void> {
    const waiting = this.#waiting;
    if (!waiting) return;

    try {
      const result = await waiting.listener(event);
      if (result === undefined) return;
      waiting.resolve(result);
    } catch (error) {
      waiting.reject(error);
    }
    if (this.#waiting === waiting) this.#waiting = undefined;
  }
}

function broken(code: string, message: Text, stderr: Text): BelayError {
  return new BelayError(agentFailure(code, message, stderr));
}
