import { addAbortListener } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { z } from "zod";
import type { Contact } from "../../protocol/hosts.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Decision } from "../../protocol/permission.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import { quoteWords } from "../../protocol/shell-words.ts";
import type { HostNeed, Hosts, Tool } from "../tools/tool.ts";
import { Batch } from "./batch.ts";
import type { RunBroker } from "./broker.ts";
import { namedServices } from "./policy/hosts.ts";
import { undecided } from "./policy/rules.ts";

const TOOL = "connect";
/** A process can name hosts without end. So many get a card or a notice of their own in one run. */
const MAX_CARDS = 20;
/** An agent may begin a call a moment before it tells of it. */
const CALL_GRACE_MS = 300;
const NOT_ASKED: Decision = { allowed: false, by: "unattended" };

/** What a run does for the processes that it starts, also for those that outlive their call or the run itself. */
export class RunHosts implements Hosts {
  readonly #broker: RunBroker;
  /** That of each conversation's run, while it goes on. */
  readonly #live: Map<ConversationId, RunHosts>;
  readonly #cards = new Map<string, Promise<Decision>>();
  readonly #told = new Set<string>();
  #agentCalls = 0;

  constructor(broker: RunBroker, live: Map<ConversationId, RunHosts>) {
    const { conversationId, signal } = broker.run;
    this.#broker = broker;
    this.#live = live;
    live.set(conversationId, this);
    addAbortListener(signal, () => live.get(conversationId) === this && live.delete(conversationId));
  }

  services(): string[] {
    return namedServices(this.#broker.rules(), this.#broker.granted());
  }

  decide(need: HostNeed, asker?: Text): Promise<Decision> {
    return this.#decide(need, (live) => (asker === undefined ? NOT_ASKED : live.#askOnce(need, asker)));
  }

  /**
   * Another agent connects for its calls, and for ends of its own such as updates and statistics. Only the first kind is
   * worth a question. Of the second, the person is told.
   */
  decideForAgent(need: HostNeed, agent: string, isTelemetry = false): Promise<Decision> {
    return this.#decide(need, async (live) => {
      if (isTelemetry) return NOT_ASKED;
      if (live.#agentCalls === 0) await delay(CALL_GRACE_MS);
      const { run } = live.#broker;
      if (run.ending) return NOT_ASKED;
      if (live.#agentCalls > 0) return live.#askOnce(need, agent);

      const message = say("agents.hostRefused", { agent, host: need.host });
      const hint = say("agents.allowHost", { host: quoteWords([need.host]) });
      if (live.#told.add(need.host).size <= MAX_CARDS)
        run.warn({ layer: "policy", code: "HOST_NOT_ALLOWED", message, hint });
      return NOT_ASKED;
    });
  }

  /** Says that another agent runs a call by itself, until the result is disposed of. */
  duringAgentCall(): Disposable {
    this.#agentCalls++;
    return { [Symbol.dispose]: () => this.#agentCalls-- };
  }

  record(contacts: Contact[]): void {
    const { run, parts } = this.#broker;
    const { conversationId } = run;
    const live = this.#live.get(conversationId);
    const event = { type: "hosts.contacted", contacts } as const;
    try {
      if (live) live.#broker.run.emitSoon(event);
      else parts.store.append({ conversationId }, event);
    } catch (error) {
      parts.log.warn({ err: error, conversationId }, "could not record the hosts that were contacted");
    }
  }

  /** By the run that is going on, or else by the rules and grants alone. */
  async #decide(need: HostNeed, ask: (live: RunHosts) => Promise<Decision> | Decision): Promise<Decision> {
    const live = this.#live.get(this.#broker.run.conversationId);
    try {
      const ruling = await (live ?? this).#broker.ruleOnFurther({ id: "", name: "bash", args: {} }, need);
      if (ruling.kind !== "ask") return ruling.decision;
      return live && !live.#broker.run.ending ? await ask(live) : NOT_ASKED;
    } catch (error) {
      return undecided(error);
    }
  }

  #askOnce(need: HostNeed, asker: Text): Promise<Decision> | Decision {
    const key = JSON.stringify([asker, need.command, need.host]);
    if (!this.#cards.has(key) && this.#cards.size < MAX_CARDS) this.#cards.set(key, this.#askOnCard(need, asker));
    return this.#cards.get(key) ?? NOT_ASKED;
  }

  /** An approval belongs to a call, so the question gets one of its own. The model never sees it. */
  async #askOnCard(need: HostNeed, asker: Text): Promise<Decision> {
    let decision: Decision = { allowed: false, by: "stop" };
    const tool: Tool = {
      name: TOOL,
      category: "info",
      description: "",
      parameters: z.unknown(),
      describe: () => say("approvals.connects", { asker, host: need.host }),
      plan: (_args, { boundary }) => ({
        target: need.host,
        needs: [{ kind: "own" }],
        prepare: async () => ({
          preview: worded({ kind: "command", command: asker, cwd: boundary.workspace, shell: false }),
          async run({ ask }) {
            decision = await ask(need);
            return { state: decision.allowed ? "completed" : "canceled", text: "" };
          },
        }),
      }),
    };

    const id = crypto.randomUUID();
    await new Batch(this.#broker, [{ id, name: TOOL, args: {}, tool }], { msgId: id, images: false }).submit(0, {});
    return decision;
  }
}
