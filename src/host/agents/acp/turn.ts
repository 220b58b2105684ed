import { setTimeout as sleep } from "node:timers/promises";
import type * as acp from "@agentclientprotocol/sdk";
import { z } from "zod";
import { PlanStep } from "../../../protocol/acp.ts";
import { OWN_ROUTE } from "../../../protocol/own-route.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { drawPlan } from "../../../protocol/plan-steps.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { denialText } from "../../broker/wording.ts";
import { planEvent, type RunHandle } from "../../run/handle.ts";
import { MAX_BYTES, startOf } from "../../tools/output.ts";
import type { Outcome } from "../../tools/tool.ts";
import { CUT_SHORT, type ForeignCall, ForeignCallRun, failing, type Permission } from "../external/call.ts";
import { tell } from "../external/history.ts";
import type { Verdict } from "../external/shell.ts";
import { Replies } from "../external/turn.ts";
import type { Report } from "./reports.ts";
import { commandOf, describeCall, diffsOf, inputOf, merge, outputOf, pathsOf, textOf } from "./reports.ts";
import { Services } from "./services.ts";
import type { SessionParts } from "./session.ts";

/** How long a call that is reported as begun may take to ask, before it is recorded as one that did not. */
const ASKING_MS = 1000;
const LOOK_MS = 25;

const CodexError = z.object({ codex: z.object({ threadStatus: z.object({ type: z.literal("systemError") }) }) });

const Todos = z.object({
  todos: z.array(
    z.object({ content: z.string(), status: z.enum([...PlanStep.shape.status.options, "cancelled"]).catch("pending") }),
  ),
});

/** What an agent says and asks for during one prompt. One action gets one card and one question. */
export class Turn {
  /** A question has been answered with no. Since then the agent has said nothing, or Belay has interrupted it. */
  afterDenial: "silent" | "interrupted" | undefined;
  /** Codex and Goose tell an error as a reply, and end their turn as if it had finished. */
  hasFailed = false;
  openQuestions = 0;
  readonly broker: RunBroker;
  readonly run: RunHandle;
  readonly parts: SessionParts;
  readonly replies: Replies;
  readonly services = new Services(this);
  readonly #interrupt: () => Promise<void>;
  readonly #calls = new Map<string, AgentCall>();
  readonly #finishing: Promise<void>[] = [];
  readonly #planCalls = new Set<string>();
  #plan = "";
  #tokens: number | undefined;

  constructor(broker: RunBroker, parts: SessionParts, interrupt: () => Promise<void>) {
    this.#interrupt = interrupt;
    this.broker = broker;
    this.run = broker.run;
    this.parts = parts;
    this.replies = new Replies(broker);
  }

  get workspace(): string {
    return this.run.conversation().extra.workspace;
  }

  get running(): boolean {
    return this.find((call) => call.recorded) !== undefined;
  }

  /** Among those that are not over. */
  find(matches: (call: AgentCall) => boolean): AgentCall | undefined {
    return this.#calls.values().find((call) => !call.finished && matches(call));
  }

  hear(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        if (this.parts.agent.noise?.test(textOf(update.content))) break;
        if (this.parts.agent.errorReply?.test(textOf(update.content))) this.hasFailed = true;
        this.replies.add("text", textOf(update.content), update.messageId);
        if (textOf(update.content).trim() && this.afterDenial === "silent") this.afterDenial = undefined;
        break;
      case "agent_thought_chunk":
        this.replies.add("thinking", textOf(update.content), update.messageId);
        break;
      case "tool_call":
      case "tool_call_update":
        if (!this.#hearPlanCall(update)) this.#hearCall(update);
        break;
      case "plan":
        this.#showPlan(update.entries);
        break;
      case "session_info_update":
        this.hasFailed ||= CodexError.safeParse(update._meta).success;
        break;
      case "usage_update":
        this.#tokens = update.used;
        break;
    }
  }

  /** The agent is never told "always": it would stop asking. Belay remembers that answer itself. */
  async requestPermission(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    const { toolCall, options } = request;
    const answer = (kind: "allow_once" | "reject_once"): acp.RequestPermissionResponse => {
      const option = this.run.ending ? undefined : options.find((offered) => offered.kind === kind);
      return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
    };

    if (!options.some(({ kind }) => kind === "allow_once")) {
      const { name } = this.parts.agent;
      this.run.noticeOnce("warning", say("agents.noOnce", { name }));
      return answer("reject_once");
    }

    const call = this.#learn({ ...toolCall, status: undefined });
    this.openQuestions++;
    const permission = await call.ask().finally(() => this.openQuestions--);
    if (permission.allowed) return answer("allow_once");

    // The protocol's answer has no room for a reason, so it goes with the next prompt.
    const { name, description } = call.describe();
    tell(this.parts.store, this.run.conversationId, `${name} ${description}: ${permission.reason}`);
    call.isDenied = true;
    this.afterDenial ??= "silent";
    if (this.parts.agent.goesOnAtDenial && !this.find((open) => open.recorded && !open.isDenied)) {
      this.afterDenial = "interrupted";
      await this.#interrupt();
    }
    return answer("reject_once");
  }

  /**
   * For a command that has reached Belay's shell, in whatever the agent wraps round it. One that the agent did not ask
   * about is decided now, unless it only reads. What belongs to no call is the agent's own errand, which only a rule stops.
   */
  async judgeCommand(script: string): Promise<Verdict> {
    let call = this.#callOf(script);

    // A permission covers one command. Another that only holds the same words is judged by itself.
    if (!call?.asked || call.served.size > 0) {
      const { ruling } = await this.broker.propose({ id: "", name: "bash", args: { command: script } }, false);
      const isSettled = ruling.kind === "allow" || (ruling.kind === "ask" && ruling.risk === "read_only");
      call = isSettled ? this.#callOf(script) : await this.awaitReport(() => this.#callOf(script));
      if ((!call || call.served.size > 0) && ruling.kind === "deny") return { refusal: denialText(ruling.decision) };
      if (!call || isSettled) return { ended: (code) => call?.exited(code) };
    }

    call.served.add(script);
    const permission = await call.ask();
    return permission.allowed ? { ended: (code) => call.exited(code) } : { refusal: permission.reason };
  }

  /** For a call that has reached Belay by another way than its report, which may be behind. */
  async awaitReport(look: () => AgentCall | undefined): Promise<AgentCall | undefined> {
    for (let waited = 0; waited < ASKING_MS && !look(); waited += LOOK_MS) await sleep(LOOK_MS);
    return look();
  }

  async close(): Promise<void> {
    await this.services.close();
    await Promise.all([...this.#finishing, ...this.#calls.values().map((call) => call.finish())]);

    const { ending } = this.run;
    this.replies.end(!ending ? "finish" : ending.outcome === "stopped" ? "canceled" : "error");

    // Belay's endpoint counts for itself.
    if (this.#tokens !== undefined && this.run.conversation().extra.model.id === OWN_ROUTE) {
      this.run.emit({ type: "conversation.changed", extra: { lastTokenUsage: { totalTokens: this.#tokens } } });
    }
  }

  /** Agents quote a command in their own ways, so only letters and digits are compared. The longest match counts. */
  #callOf(script: string): AgentCall | undefined {
    const bare = (text: string): string => text.replace(/[^\p{L}\p{N}]/gu, "");
    const whole = bare(script);
    const matches = [...this.#calls.values()].flatMap((call) => {
      const command = call.finished ? undefined : commandOf(call.report);
      return command !== undefined && whole.includes(bare(command)) ? { call, length: bare(command).length } : [];
    });
    return matches.toSorted((a, b) => b.length - a.length || a.call.served.size - b.call.served.size)[0]?.call;
  }

  #hearCall(update: Report & { sessionUpdate: string }): void {
    const { sessionUpdate, toolCallId, status } = update;
    if (sessionUpdate === "tool_call_update" && this.#calls.get(toolCallId)?.finished) return;

    const call = this.#learn(update);
    if (status === "completed" || status === "failed") this.#finishing.push(call.finish(status));
    else call.progress();
  }

  /** Agents reuse ids, so one of a call that is over names a new call. */
  #learn(report: Report): AgentCall {
    const known = this.#calls.get(report.toolCallId);
    const call = known && !known.finished ? known : new AgentCall(this);
    call.report = merge(call.report, report, this.parts.agent);
    this.#calls.set(report.toolCallId, call);
    return call;
  }

  /** Says whether the update was of a call that only tells the plan. */
  #hearPlanCall({ sessionUpdate, toolCallId, title, rawInput }: Report & { sessionUpdate: string }): boolean {
    if (sessionUpdate === "tool_call") {
      // Agents reuse ids.
      this.#planCalls.delete(toolCallId);
      if (title && title === this.parts.agent.planTool) this.#planCalls.add(toolCallId);
    }
    if (!this.#planCalls.has(toolCallId)) return false;

    const todos = Todos.safeParse(rawInput).data?.todos ?? [];
    this.#showPlan(todos.flatMap(({ content, status }) => (status === "cancelled" ? [] : { content, status })));
    return true;
  }

  #showPlan(entries: Pick<acp.PlanEntry, "content" | "status">[]): void {
    const plan = entries.map(({ content, status }) => ({ text: content, status }));
    const content = drawPlan(plan);
    if (plan.length === 0 || content === this.#plan) return;

    this.#plan = content;
    this.replies.end("finish");
    this.run.emit(planEvent(plan));
  }
}

interface Recording {
  run: ForeignCallRun;
  name: string;
  /** What it was asked for. Absent while the agent has not asked. */
  subject?: string;
  /** It was asked for as a call of an MCP tool, with no arguments told. */
  isUntold?: boolean;
}

/** One tool call of the agent's, from its first mention to its end. */
export class AgentCall {
  report: Report = { toolCallId: "" };
  finished = false;
  isDenied = false;
  /** Whether Belay has written a file or run a command for it. A permission covers that only once. */
  readonly served = new Set<string>();
  readonly #turn: Turn;
  /** More than one only if the agent asks again under the same id, for something else. */
  readonly #recordings: Recording[] = [];
  readonly #work: Promise<Outcome>[] = [];
  #timer: NodeJS.Timeout | undefined;
  #printed = "";
  #hasFailed = false;

  constructor(turn: Turn) {
    this.#turn = turn;
  }

  get recorded(): boolean {
    return this.#recordings.length > 0;
  }

  get asked(): boolean {
    return this.#recordings.at(-1)?.subject !== undefined;
  }

  /** Some agents call a command completed whatever its exit code. */
  exited(code: number): void {
    this.#hasFailed = code !== 0;
  }

  describe(): ForeignCall {
    return describeCall(this.report, this.#turn.parts, this.#turn.workspace);
  }

  /** For an update of a call that is not over. Agents send all output so far, each time. */
  progress(): void {
    if (this.report.status === "in_progress" && !this.recorded) this.#observeUnlessAsked();

    const output = outputOf(this.report);
    if (!this.recorded || !output.startsWith(this.#printed)) return;
    this.print(output.slice(this.#printed.length));
    this.#printed = output;
  }

  ask(): Promise<Permission> {
    const call = this.describe();
    const { name, category, description } = call;
    const input = category === "mcp" ? this.report.rawInput : undefined;
    const target = commandOf(this.report) ?? pathsOf(this.report);
    const subject = JSON.stringify([name, target, description, input, diffsOf(this.report)]);

    const known = this.#recordings.find((other) => other.name === name && (other.subject ?? subject) === subject);
    if (known && !known.subject) known.run.askAfterAll(call);
    const recording = known ?? this.#record(call, false);
    recording.subject = subject;
    recording.isUntold = category === "mcp" && Object.keys(inputOf(this.report)).length === 0;
    return recording.run.permission;
  }

  /** For the work that Belay does for it. opencode tells the arguments only after its question, which makes no new one. */
  permit(): Promise<Permission> {
    const last = this.#recordings.at(-1);
    return last?.isUntold && last.name === this.describe().name ? last.run.permission : this.ask();
  }

  print(text: string): void {
    if (text) this.#recordings.at(-1)?.run.print(text);
  }

  /** The call is not over before what Belay does for it is. */
  waitFor(work: Promise<Outcome>): void {
    this.#work.push(work);
  }

  /** `state` is the agent's word, if it gave one. What Belay saw go wrong counts for more. */
  async finish(state?: "completed" | "failed"): Promise<void> {
    if (this.finished) return;
    this.finished = true;
    clearTimeout(this.#timer);
    const text = startOf(Buffer.from(outputOf(this.report)), MAX_BYTES).toString();
    if (state === "failed" && this.#turn.parts.agent.asksLate && !this.recorded) {
      // It never got as far as its question, so it did not run.
      return void this.#record(failing(this.describe(), text), false);
    }
    if (state || this.report.status === "in_progress") this.#observe();

    const done = await Promise.all(this.#work);
    const own = done.find((outcome) => outcome.state !== "completed") ?? done.at(-1);
    const told: Outcome = state ? { state: this.#hasFailed ? "failed" : state, text } : CUT_SHORT;
    const outcome = own && (own.state !== "completed" || state !== "failed") ? own : told;
    for (const { run } of this.#recordings) void run.report(outcome);
  }

  /** Records it as begun unless the agent asks in time. Its question may be in line behind another's. */
  #observeUnlessAsked(): void {
    const { asksLate } = this.#turn.parts.agent;
    const onlyLooks = this.report.kind === "read" || this.describe().category === "info";
    if (!asksLate && !onlyLooks) return void this.#observe();

    this.#timer ??= setTimeout(() => {
      if (asksLate && this.#turn.openQuestions > 0) this.#timer?.refresh();
      else this.#turn.run.orEnd(() => this.#observe());
    }, ASKING_MS);
  }

  #observe(): void {
    if (!this.recorded) this.#record(this.describe(), true);
  }

  #record(call: ForeignCall, unasked: boolean): Recording {
    const { broker, replies } = this.#turn;
    const recording = { run: new ForeignCallRun(broker, call, replies.end("finish"), unasked), name: call.name };
    this.#recordings.push(recording);
    return recording;
  }
}
