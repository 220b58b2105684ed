import { RequestError, type RequestPermissionRequest, type RequestPermissionResponse } from "@agentclientprotocol/sdk";
import { messageOf } from "../../../../protocol/failure.ts";
import { Batch, type BatchSource } from "../../../broker/batch.ts";
import type { CallRequest, RunBroker } from "../../../broker/broker.ts";
import { denialText } from "../../../broker/wording.ts";
import type { RunHandle } from "../../../run/handle.ts";
import type { Store } from "../../../store/store.ts";
import type { Outcome } from "../../../tools/tool.ts";
import { type ForeignCall, ForeignCallRun, type Grant } from "../../external/call.ts";
import { ownHistory } from "../../external/history.ts";
import { AgentCall } from "./call.ts";
import { type CallContext, describeCall, merge, type Report } from "./describe.ts";

/** How long a call that is reported as begun may take to ask, before it is recorded as one that did not. */
const ASKING_MS = 1000;
const REFUSED = -32_603;

/** The agent's tool calls of one turn, and what it asks Belay to do for them. One action gets one card and one question. */
export class Calls {
  /** A question has been answered with no, and the agent has said nothing since. */
  stoppedAtDenial = false;
  readonly #store: Store;
  readonly #broker: RunBroker;
  readonly #run: RunHandle;
  readonly #context: CallContext;
  readonly #source: () => BatchSource;
  readonly #calls = new Map<string, AgentCall>();
  readonly #finishing: Promise<void>[] = [];
  #questions = 0;

  constructor(store: Store, broker: RunBroker, context: CallContext, source: () => BatchSource) {
    this.#broker = broker;
    this.#run = broker.run;
    this.#store = store;
    this.#context = context;
    this.#source = source;
  }

  get workspace(): string {
    return this.#run.conversation().extra.workspace;
  }

  get running(): boolean {
    return this.find((call) => call.recorded) !== undefined;
  }

  /** Among those that are not over. */
  find(matches: (call: AgentCall) => boolean): AgentCall | undefined {
    return this.#calls.values().find((call) => !call.finished && matches(call));
  }

  hear(update: Report & { sessionUpdate: string }): void {
    if (update.sessionUpdate === "tool_call_update" && this.#calls.get(update.toolCallId)?.finished) return;

    const call = this.#learn(update);
    const { status } = update;
    if (status === "completed" || status === "failed") {
      this.#finishing.push(call.finish(status));
      return;
    }

    if (call.report.status === "in_progress" && !call.recorded) {
      const mayWait = this.#context.agent.asksLate || this.#describe(call.report).category === "info";
      call.observeWithin(mayWait ? ASKING_MS : 0, (write) => this.#run.orEnd(write));
    }
    call.showOutput();
  }

  /** The agent is never told "always": it would stop asking. Belay remembers that answer itself. */
  async requestPermission({ toolCall, options }: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    const answer = (kind: "allow_once" | "reject_once"): RequestPermissionResponse => {
      const option = this.#run.ending ? undefined : options.find((offered) => offered.kind === kind);
      return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
    };

    if (!options.some(({ kind }) => kind === "allow_once")) {
      const { name } = this.#context.agent;
      this.#run.noticeOnce("warning", `${name} offered no way to allow a call just once, so Belay refused it.`);
      return answer("reject_once");
    }

    const call = this.#learn({ ...toolCall, status: undefined });
    this.#questions++;
    const permission = await call.ask().finally(() => this.#questions--);
    if (permission.allowed) return answer("allow_once");

    // The protocol's answer has no room for a reason, so it goes with the next prompt.
    const { name, description } = this.#describe(call.report);
    ownHistory(this.#store).tell(this.#run.conversationId, `${name} ${description}: ${permission.reason}`);
    this.stoppedAtDenial = true;
    return answer("reject_once");
  }

  /**
   * Does one of Belay's own calls for the agent, and throws if it is refused. As a part of the agent's call `within`,
   * it shares that one's question, card and row in the ledger.
   */
  async serve(request: Omit<CallRequest, "id">, within: AgentCall | undefined): Promise<void> {
    const call = { ...request, id: `${this.#context.agent.id}_${crypto.randomUUID()}` };
    if (!within) {
      const batch = new Batch(this.#broker, [call], this.#source());
      const { content, isError } = await batch.submit(0, call.args);
      if (isError) throw new RequestError(REFUSED, content.map((part) => ("text" in part ? part.text : "")).join(""));
      return;
    }

    const permission = await within.ask();
    if (!permission.allowed) throw new RequestError(REFUSED, permission.reason);

    const work = this.#run.track(this.runUnrecorded(call, { ...permission, print: (text) => within.print(text) }));
    if (request.name !== "read") within.waitFor(work);
    const { state, text } = await work;
    if (state !== "completed") throw new RequestError(REFUSED, text);
  }

  /** Whether the policy sees nothing more in a call than its category. */
  async isOrdinary(request: Omit<CallRequest, "id">): Promise<boolean> {
    const { ruling } = await this.#broker.propose({ ...request, id: "" }, false);
    return ruling.kind === "allow" || (ruling.kind === "ask" && ruling.reasons.length === 0);
  }

  /** For what is covered by another call. The rules and the boundary are checked again, as they stand now. */
  async runUnrecorded(
    request: Omit<CallRequest, "id">,
    grant?: Grant & { print(text: string): void },
  ): Promise<Outcome> {
    try {
      const { id, print } = grant ?? { id: crypto.randomUUID(), print() {} };
      const { plan, ruling } = await this.#broker.propose({ ...request, id }, false);
      if (ruling.kind === "deny") return { state: "failed", text: denialText(ruling.decision) };

      const decided = grant?.needs.flatMap((need) => ("path" in need ? need.path : []));
      if (decided && plan.needs.some((need) => "path" in need && !decided.includes(need.path))) {
        const moved = `The permission was for ${decided.join(", ")}, but the path now leads to ${plan.target}.`;
        return { state: "failed", text: `${moved} Nothing was done.` };
      }
      return await (await plan.prepare()).run({ id, signal: this.#run.signal, print });
    } catch (error) {
      return { state: "failed", text: messageOf(error) };
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#finishing, ...this.#calls.values().map((call) => call.finish())]);
  }

  /** Agents reuse ids, so one of a call that is over names a new call. */
  #learn(report: Report): AgentCall {
    const known = this.#calls.get(report.toolCallId);
    if (known && !known.finished) {
      known.report = merge(known.report, report);
      return known;
    }

    const call = new AgentCall(report, {
      describe: (latest) => this.#describe(latest),
      start: (foreign, unasked) => new ForeignCallRun(this.#broker, foreign, this.#source(), unasked),
      asksLate: this.#context.agent.asksLate ?? false,
      isQuestionOpen: () => this.#questions > 0,
    });
    this.#calls.set(report.toolCallId, call);
    return call;
  }

  #describe(report: Report): ForeignCall {
    return describeCall(report, this.#context, this.workspace);
  }
}
