import { addAbortListener } from "node:events";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import type { Rule } from "../../../protocol/config.ts";
import { type Failure, toFailure } from "../../../protocol/failure.ts";
import type { MessageStatus } from "../../../protocol/messages.ts";
import { Mode } from "../../../protocol/permission.ts";
import type { RunBroker, RunResources } from "../../broker/broker.ts";
import type { Models, ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import { findMasks } from "../../sandbox/access.ts";
import { type Boundary, isStillThere } from "../../sandbox/boundary/boundary.ts";
import { READERS } from "../../sandbox/boundary/denials.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { cutOutput } from "../../tools/output.ts";
import type { AgentRuntime, AgentTask } from "../driver.ts";
import { ForeignCallRun } from "../external/call.ts";
import type { ExternalParts, RuntimeContext } from "../external/driver.ts";
import { bypassProxy, ModelEndpoint } from "../external/endpoint.ts";
import { AgentGuard } from "../external/guard.ts";
import { nextPrompt, tell } from "../external/history.ts";
import { startAgent } from "../external/process.ts";
import { agentBoundary, Replies } from "../external/turn.ts";
import { type AgentCall, translateCall } from "./calls.ts";
import { type AgentEvent, type EventOf, Pipe } from "./pipe.ts";

const COMMANDS = ["help", "context", "compact", "clear", "quit"];
/** In these it is told `default`, so they need nothing of it but that it asks. */
const BROKERED_MODES: Mode[] = ["default", "auto", "plan"];
const NOT_RESUMED = "aionrs could not resume its session, so it has begun a new one and knows nothing said before.";
const UNENFORCED_TOOLS = ["*", "read", "grep", "find"];
const NO_SESSION = "aionrs keeps no sessions, so it forgets this conversation when it restarts.";
const UNENFORCED =
  "aionrs reads files without asking, so your deny rules for that do not bind it, but for those that deny read on a path in a sandbox.";

interface RuntimeParts extends ExternalParts, RuntimeContext {
  /** By the latest process to start, of whichever conversation. */
  stated: { modes: Mode[] };
  /** Throws if it is not installed. */
  findProgram(): string;
  resolveModel(models: Models, ref: string): Promise<ResolvedModel>;
}

type TurnParts = { broker: RunBroker; sandbox: Sandbox; boundary: Boundary; pipe: Pipe; endpoint: ModelEndpoint };
type Started = { pipe: Pipe; ready: EventOf<"ready"> };

/** One conversation's aionrs process. */
export class AionrsRuntime implements AgentRuntime {
  readonly #parts: RuntimeParts;
  readonly #guard: AgentGuard;
  readonly #unfollow: () => void;
  #endpoint: ModelEndpoint | undefined;
  #pipe: Pipe | undefined;
  /** What the process was started with and has been told since. Absent until it is ready. */
  #told: { launch: string; mode: Mode; model?: string } | undefined;
  /** Those of the latest run. */
  #resources: RunResources | undefined;

  constructor(parts: RuntimeParts) {
    this.#parts = parts;
    this.#guard = new AgentGuard(parts);
    // A model's reply is an event before the agent has it, so a rule written during a turn binds the next call.
    this.#unfollow = parts.store.feed.onEvent(({ conversationId, type }) => {
      if (conversationId === parts.conversationId && type !== "message.delta") this.#tellMode();
    });
  }

  get usable(): boolean {
    return this.#pipe?.open ?? true;
  }

  run(_run: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    const boundary = agentBoundary(broker);
    return this.#guard.turn(broker, { boundary }, () => this.#take(broker, task, boundary));
  }

  async #take(broker: RunBroker, task: AgentTask, boundary: Boundary): Promise<Failure | undefined> {
    const run = broker.run;
    const { store, models, sandbox, resolveModel } = this.#parts;
    const { id: route, useModel } = run.conversation().extra.model;
    const model = await resolveModel(models, `${route}/${useModel}`);

    this.#resources = broker.resources;
    this.#endpoint ??= await ModelEndpoint.open(this.#parts);
    const endpoint = this.#endpoint;
    const isMasked = ({ tool, match }: Rule): boolean =>
      !!match && READERS.includes(tool) && sandbox.status.kind !== "none";
    if (this.#denyRules().some((rule) => UNENFORCED_TOOLS.includes(rule.tool) && !isMasked(rule))) {
      run.warn({ layer: "policy", code: "RULE_NOT_ENFORCED", message: UNENFORCED });
    }

    using _serving = endpoint.serve(run, model);
    using _onEnd = addAbortListener(run.signal, () => void this.#pipe?.stop());

    try {
      const pipe = await this.#prepare(broker, boundary, endpoint, model);
      if (run.ending) return undefined;

      const turn = new Turn({ broker, sandbox, boundary, pipe, endpoint });
      const { text, delivered } = nextPrompt(store, run.conversationId, task, COMMANDS);
      delivered();
      return await turn.take(text);
    } catch (error) {
      await this.#pipe?.stop();
      if (run.ending) return undefined;
      throw error;
    } finally {
      // The checkpoint is closed only when nothing can write any more.
      if (run.ending) await this.#pipe?.stop();
    }
  }

  close(): void {
    this.#unfollow();
    this.#endpoint?.close();
    void this.#pipe?.stop();
  }

  /** The sandbox's folders are fixed at the start, so other folders take a restart, as another route does. */
  async #prepare(broker: RunBroker, boundary: Boundary, endpoint: ModelEndpoint, model: ResolvedModel): Promise<Pipe> {
    const { id: route, useModel } = model.choice;
    const wanted = JSON.stringify([route, boundary, broker.hosts.services(), await findMasks(boundary)]);

    if (!this.#pipe || this.#told?.launch !== wanted) {
      this.#told = undefined;
      await this.#pipe?.stop();
      this.#pipe = await this.#openSession(broker.run, (args) => this.#start(broker, boundary, endpoint, args));
      this.#told = { launch: wanted, mode: "default" };
    }

    if (this.#told.model !== useModel) {
      const images = model.definition.input.includes("image");
      this.#pipe.send({ type: "set_config", model: useModel, image_input: images ? "supported" : "unsupported" });
      this.#told.model = useModel;
    }
    this.#tellMode();
    await this.#pipe.flush();
    return this.#pipe;
  }

  /** Starts aionrs in the conversation's session, or in a new one if that cannot be resumed. */
  async #openSession(run: RunHandle, start: (args: string[]) => Promise<Started>): Promise<Pipe> {
    const { store, stated, conversationId } = this.#parts;
    const { sessionId, assistant } = run.conversation().extra;
    const unlessLost = (error: unknown): undefined => {
      if (run.ending || toFailure(error).code !== "AGENT_EXITED") throw error;
    };
    const resumed = sessionId ? await start(["--resume", sessionId]).catch(unlessLost) : undefined;
    const { pipe, ready } = resumed ?? (await start([]));
    stated.modes = Mode.options.filter(
      (mode) => BROKERED_MODES.includes(mode) || ready.capabilities?.modes?.includes(mode),
    );
    if (resumed) return pipe;

    if (sessionId) run.notice("warning", NOT_RESUMED);
    if (ready.session_id) run.emit({ type: "conversation.changed", extra: { sessionId: ready.session_id } });
    else run.warn({ layer: "agent", code: "NO_SESSION", message: NO_SESSION });

    // Not `--system-prompt`, which would replace its own and show in the list of processes.
    if (assistant?.instructions) {
      tell(store, conversationId, `Instructions for this conversation:\n${assistant.instructions}`);
    }
    return pipe;
  }

  async #start(
    { run, hosts }: RunBroker,
    boundary: Boundary,
    endpoint: ModelEndpoint,
    args: string[],
  ): Promise<Started> {
    const { env, log, conversationId, findProgram } = this.#parts;
    const program = findProgram();

    // Empty and read-only, so that neither the workspace nor the agent can give it settings that skip approval.
    const projectDir = join(boundary.own.root, "aionrs");
    await mkdir(projectDir, { recursive: true });

    // It keeps its sessions in the workspace, also while it may write nothing else there.
    const sessions = join(boundary.workspace, ".aionrs");
    if (boundary.readOnly) await mkdir(sessions, { recursive: true }).catch(() => {});

    const { useModel } = run.conversation().extra.model;
    const model = ["--provider", "openai", "--base-url", endpoint.baseUrl, "--model", useModel];
    const launch = {
      program,
      args: ["--json-stream", "--project-dir", projectDir, ...model, ...args],
      env: { API_KEY: endpoint.token, ...bypassProxy(env) },
      boundary: { ...boundary, lent: [...boundary.lent, projectDir] },
      state: boundary.readOnly && isStillThere(sessions) ? [sessions] : [],
      gateway: endpoint.baseUrl,
      hosts: [],
      services: hosts.services(),
    };
    const agent = await startAgent(this.#parts, launch, hosts);
    this.#guard.follow(agent);
    const about = { agent: "aionrs", conversationId };
    const pipe = new Pipe(agent, {
      onBadRecord: (problem) => log.warn({ ...about, problem }, "skipped a line from the agent"),
    });

    // At once, so that Stop can end one that is not ready yet.
    this.#pipe = pipe;
    if (run.ending) void pipe.stop();
    try {
      return { pipe, ready: await pipe.ready() };
    } catch (error) {
      await pipe.stop();
      throw error;
    }
  }

  #tellMode(): void {
    if (!this.#told) return;
    const mode = this.#safeMode();
    if (mode !== this.#told.mode) this.#pipe?.send({ type: "set_mode", mode });
    this.#told.mode = mode;
  }

  /** In `default` it asks about each change, and the broker answers by the conversation's own mode. */
  #safeMode(): Mode {
    const { store, sandbox, stated, conversationId } = this.#parts;
    try {
      const { extra, state } = store.conversation(conversationId);
      const isUnsafe = state.unresolved > 0 || this.#resources?.blocked || sandbox.status.kind === "none";
      const mustAsk = isUnsafe || this.#denyRules().length > 0;
      const isItsOwn = !BROKERED_MODES.includes(extra.sessionMode) && stated.modes.includes(extra.sessionMode);
      return isItsOwn && !mustAsk ? extra.sessionMode : "default";
    } catch {
      // The rules cannot be read. The broker meets the same fault at the next call, and reports it.
      return "default";
    }
  }

  #denyRules(): Rule[] {
    const rules = [...this.#parts.settings.current().rules, ...(this.#resources?.rules ?? [])];
    return rules.filter(({ decision }) => decision === "deny");
  }
}

/** One message to aionrs, and all that it does about it. */
class Turn {
  readonly #parts: TurnParts;
  readonly #id = crypto.randomUUID();
  /** Those that the agent may run, or has begun, by its id for them. */
  readonly #calls = new Map<string, ForeignCallRun>();
  readonly #replies: Replies;
  /** Requests may come all at once, and are put to the person one by one. */
  readonly #asking = pLimit(1);
  /** An error that the turn ends with is its failure. One that it outlives was a warning. */
  #error: Failure | undefined;
  /** Its own commands, such as `/help`, open no stream and answer in `info`, which is otherwise noise. */
  #commandOutput: string[] | undefined = [];

  constructor(parts: TurnParts) {
    this.#parts = parts;
    this.#replies = new Replies(parts.broker);
  }

  async take(content: string): Promise<Failure | undefined> {
    const { broker, pipe } = this.#parts;
    const run = broker.run;
    let status: MessageStatus = "error";
    try {
      pipe.send({ type: "message", msg_id: this.#id, content });
      const failure = this.#conclude(await pipe.until((event) => (run.ending ? undefined : this.#hear(event))));
      if (!failure) status = "finish";
      return failure;
    } finally {
      this.#replies.end(run.ending?.outcome === "stopped" ? "canceled" : status);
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
        this.#demoteErrorToWarning();
        this.#error = { layer: "agent", code: "AGENT_ERROR", message: `aionrs: ${event.error.message}` };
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
    if (this.#commandOutput) this.#replies.add("text", this.#commandOutput.join("\n\n"), "command");
    if (this.#parts.endpoint.failure) return this.#parts.endpoint.failure;

    if (usage && usage.input_tokens + usage.output_tokens > 0) this.#demoteErrorToWarning();
    return this.#error;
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

    const recorded = await this.#open(call, false);
    const permission = await recorded.permission;
    if (!permission.allowed) return pipe.send({ type: "tool_deny", call_id: call.id, reason: permission.reason });

    this.#calls.set(call.id, recorded);
    pipe.send({ type: "tool_approve", call_id: call.id, scope: "once" });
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

    const text = event.output_type === "image" ? "An image." : event.output;
    const folder = this.#parts.boundary.own.output;
    const output = await cutOutput(text, { folder, id: crypto.randomUUID(), keep: "ends" });
    await recorded.report({ ...output, state: event.status === "success" ? "completed" : "failed" });
  }

  /** A call ends the reply that led to it. */
  async #open(call: AgentCall, unasked: boolean): Promise<ForeignCallRun> {
    const { broker, sandbox, boundary } = this.#parts;
    this.#demoteErrorToWarning();
    const source = this.#replies.end("finish");

    const translated = await translateCall(call, { boundary, confined: sandbox.status.kind !== "none", unasked });
    return new ForeignCallRun(broker, translated, source, unasked);
  }
}
