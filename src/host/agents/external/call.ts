import { addAbortListener } from "node:events";
import { z } from "zod";
import type { Category, Preview } from "../../../protocol/permission.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { Batch, type BatchSource } from "../../broker/batch.ts";
import type { CallRequest, RunBroker } from "../../broker/broker.ts";
import { type Boundary, isWritable } from "../../sandbox/boundary/boundary.ts";
import type { Execution, Need, Outcome, Plan, Tool, ToolContext, ToolReply } from "../../tools/tool.ts";
import { ToolError } from "../../tools/tool.ts";

/** A call of another agent's own tool, in Belay's terms. */
export interface ForeignCall {
  id: string;
  /** Belay's name for such a tool where it has one (`bash`, `edit`, `read`), since rules go by that. */
  name: string;
  category: Category;
  description: string;
  /** What it touches, with paths resolved as they are at this moment. */
  plan(context: ToolContext): Pick<Plan, "target" | "needs"> & { preview: Preview | (() => Promise<Preview>) };
}

/** A call that may run: its id in the ledger, and what it was decided on. */
export interface Grant {
  id: string;
  needs: Need[];
  ask: Execution["ask"];
}

export type Permission = ({ allowed: true } & Grant) | { allowed: false; reason: string };

export const CUT_SHORT: Outcome = {
  state: "canceled",
  text: "The turn ended while this call ran. It may have partly run.",
};

/** A call that fails with this cause. Nothing is decided about it, and it never starts. */
export function failing(call: ForeignCall, cause: string): ForeignCall {
  const plan = (): never => {
    throw new ToolError(cause);
  };
  return { ...call, plan };
}

export function commandPlan(command: string, cwd: string, confined: boolean): ForeignCall["plan"] {
  const needs: Need[] = [{ kind: "command", command, confined }];
  return () => ({ target: command, needs, preview: { kind: "command", command, cwd } });
}

/** An agent that writes by itself does so in its sandbox, which no approval widens. */
export function requireWritable(agent: string, boundary: Boundary, path: string): void {
  // In plan mode the policy refuses it, and says what to do instead.
  if (!isWritable(boundary, path) && !boundary.readOnly) {
    throw new ToolError(`The sandbox does not let ${agent} write ${path}. The person can attach its folder.`);
  }
}

/**
 * Takes a call that the agent runs itself along the broker's one route. To the broker it is a tool whose `run` lets the
 * agent go ahead and waits for its report, so it is in the ledger before the agent hears that it may.
 */
export class ForeignCallRun {
  #allowed = Promise.withResolvers<Permission>();
  readonly #askedLate = Promise.withResolvers<Outcome>();
  readonly #reported = Promise.withResolvers<Outcome>();
  readonly #settled: Promise<unknown>;
  #call: ForeignCall;
  #observing: boolean;
  #asks = false;
  #print: ((text: string) => void) | undefined;

  /** `unasked`: the agent has begun without asking, so there is nothing to decide and the call is only recorded. */
  constructor(broker: RunBroker, call: ForeignCall, source: BatchSource, unasked: boolean) {
    this.#call = call;
    this.#observing = unasked;
    const request = { id: call.id, name: call.name, args: call.description, tool: this.#tool(call, broker) };
    const batch = new Batch(broker, [request], source);
    const observe = async (): Promise<ToolReply> => {
      const reply = await batch.observe(0, () => this.#asks);
      // The sandbox masks a file that may not be read.
      const wasStopped = call.name === "read" && reply.isError;
      if (!this.#asks && !wasStopped) await warnOfBrokenRule(broker, request, call.description);
      return reply;
    };
    this.#settled = (unasked ? broker.run.track(observe()) : batch.submit(0, call.description)).then(
      ({ content: [first] }) =>
        this.#allowed.resolve({ allowed: false, reason: first?.type === "text" ? first.text : "" }),
      () => this.#allowed.resolve({ allowed: false, reason: "Belay could not record the call." }),
    );
  }

  get permission(): Promise<Permission> {
    return this.#allowed.promise;
  }

  /** For a call that was recorded as unasked: the agent had not really begun. `permission` then gives the answer. */
  askAfterAll(call: ForeignCall): void {
    this.#call = call;
    this.#asks = true;
    this.#allowed = Promise.withResolvers();
    this.#askedLate.resolve(CUT_SHORT);
  }

  print(text: string): void {
    this.#print?.(text);
  }

  /** Resolves once the end is recorded. */
  async report(outcome: Outcome): Promise<void> {
    this.#reported.resolve(outcome);
    await this.#settled;
  }

  #tool({ name, category, description }: ForeignCall, broker: RunBroker): Tool {
    const run = async ({ id, signal, print, ask }: Execution, needs: Need[]): Promise<Outcome> => {
      using _onEnd = addAbortListener(signal, () => this.#reported.resolve(CUT_SHORT));
      using _running = broker.hosts.duringAgentCall();
      this.#print = print;
      const observing = this.#observing;
      this.#observing = false;

      if (!observing || !this.#asks) this.#allowed.resolve({ allowed: true, id, needs, ask });
      return await (observing
        ? Promise.race([this.#askedLate.promise, this.#reported.promise])
        : this.#reported.promise);
    };

    return {
      name,
      category,
      description,
      parameters: z.unknown(),
      describe: () => this.#call.description,
      plan: (_args, context) => {
        const { preview, ...rest } = this.#plan(context);
        return {
          ...rest,
          prepare: async () => ({
            preview: typeof preview === "function" ? await preview() : preview,
            run: (execution) => run(execution, rest.needs),
          }),
        };
      },
    };
  }

  /** What has begun is recorded even if Belay's own tools would refuse its path. */
  #plan(context: ToolContext): ReturnType<ForeignCall["plan"]> {
    try {
      return this.#call.plan(context);
    } catch (error) {
      if (!this.#observing) throw error;
      const target = this.#call.description;
      return { target, needs: [], preview: { kind: "path", path: target } };
    }
  }
}

/** It could not be prevented, but the person must not believe that their rule held. */
async function warnOfBrokenRule(broker: RunBroker, request: CallRequest, description: string): Promise<void> {
  // One that cannot be planned has no path or command for a rule to match.
  const ruling = (await broker.propose(request, false).catch(() => undefined))?.ruling;
  if (ruling?.kind !== "deny" || ruling.decision.by !== "rule") return;

  const made = say("agents.didNotAsk", { name: request.name, description });
  broker.run.warn({
    layer: "policy",
    code: "RULE_NOT_ENFORCED",
    message: say("agents.ruleBypassed", { made, rule: String(ruling.decision.detail) }),
  });
}
