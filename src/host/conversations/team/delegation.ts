import { addAbortListener } from "node:events";
import { z } from "zod";
import type { Conversation } from "../../../protocol/conversations.ts";
import { describeFailure, toFailure } from "../../../protocol/failure.ts";
import type { ConversationId, OperationId } from "../../../protocol/ids.ts";
import type { OpenTask } from "../../../protocol/subagents.ts";
import type { Definition } from "../../addons/subagents/built-in.ts";
import { isWithin } from "../../base/paths.ts";
import { titleFrom } from "../../base/title.ts";
import { Batch } from "../../broker/batch.ts";
import type { Delegated, RunBroker } from "../../broker/broker.ts";
import { TASK_CUT_SHORT } from "../../broker/wording.ts";
import type { Models } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Store } from "../../store/store.ts";
import { cutOutput } from "../../tools/output.ts";
import type { TaskRequest } from "../../tools/task.ts";
import { type Execution, type Outcome, type Prepared, type Tool, ToolError } from "../../tools/tool.ts";
import type { ConversationParts } from "../conversations.ts";
import { findType, type NewMember, planMember } from "./members.ts";
import { describeUnmerged, type Merge, mergeWork } from "./merge.ts";
import { nameOf, taskIdOf, writeReport } from "./report.ts";

/** It leaves the task open, to be taken up if the turn is continued. */
const CUT_SHORT: Outcome = { state: "canceled", text: TASK_CUT_SHORT };

/** One subagent's stretch of work. */
export interface Work {
  /** Never rejects. */
  done: Promise<void>;
  isOver: boolean;
  /** Why its run could not start or be stored, if it could not. */
  fault?: string;
}

/** What runs the subagents. */
interface Teams {
  parts: ConversationParts;
  start(run: RunHandle, id: ConversationId): Work;
  workOf(parentId: ConversationId, id: ConversationId): Work | undefined;
}

/** One run's dealings with its subagents: it hands out tasks, and takes in each result once. */
export class Delegation implements Delegated {
  readonly #teams: Teams;
  readonly #broker: RunBroker;
  readonly #run: RunHandle;
  readonly #store: Store;
  readonly #models: Models;
  readonly #types: Definition[];

  constructor(teams: Teams, broker: RunBroker, models: Models, types: Definition[]) {
    this.#teams = teams;
    this.#broker = broker;
    this.#run = broker.run;
    this.#store = teams.parts.store;
    this.#models = models;
    this.#types = types;
  }

  async prepare(request: TaskRequest): Promise<Prepared> {
    const { prompt, subagent_type, task_id } = request;
    const earlier = task_id?.trim() ? this.#findSubagent(task_id.trim()) : undefined;
    const type = (): Definition => findType(this.#types, subagent_type);
    const who = earlier ?? (await planMember(this.#teams.parts, this.#models, this.#run.conversation(), type()));

    return {
      preview: { kind: "task", prompt, type: who.extra.parent?.type ?? "" },
      run: (execution) => this.#delegate(request, who, execution),
    };
  }

  async collect(contextWindow: number, tell: (text: string) => void): Promise<void> {
    for (const task of this.#open()) if (!this.#workOf(task)) this.#takeUp(task, tell);

    for (const task of this.#open()) {
      const work = this.#workOf(task);
      if (!work || (task.background && !work.isOver)) continue;

      await work.done;
      if (!this.#isCutShort(task.subagentId, work)) await this.#deliver(task.subagentId, work, contextWindow, tell);
    }
  }

  async awaitNews(): Promise<boolean> {
    const working = this.#open().flatMap((task) => this.#workOf(task)?.done ?? []);
    if (working.length === 0) return false;

    // The person's next message need not wait for them. They go on in its turn.
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const yieldToQueue = (): unknown => this.#run.conversation().state.queue.length > 0 && resolve(false);
    using cleanUp = new DisposableStack();
    cleanUp.defer(this.#store.feed.onEvent(({ type }) => type === "queue.added" && yieldToQueue()));
    cleanUp.use(addAbortListener(this.#run.signal, () => resolve(false)));
    yieldToQueue();
    void Promise.race(working).then(() => resolve(true));
    return await promise;
  }

  #open(): OpenTask[] {
    return this.#run.conversation().state.tasks ?? [];
  }

  #workOf({ subagentId }: Pick<OpenTask, "subagentId">): Work | undefined {
    return this.#teams.workOf(this.#run.conversationId, subagentId);
  }

  #findSubagent(taskId: string): Conversation {
    const parent = this.#run.conversation();
    const team = this.#store.conversations.subagentsOf(parent);
    const found = team.findLast(({ id }) => id.startsWith(taskId.toLowerCase()));
    if (!found) throw new ToolError(`No subagent has the task_id ${taskId}. To start a new one, leave task_id out.`);
    const { workspace, draft } = found.extra;
    // Its own draft is of the person's folder, so its work would be merged there.
    if (draft && parent.extra.draft && draft.within !== parent.id)
      throw new ToolError("It began before your draft did. Start a new one.");
    if (!isWithin(draft?.folder ?? workspace, parent.extra.workspace))
      throw new ToolError("Its folder has moved. Start a new one.");
    return found;
  }

  async #delegate(request: TaskRequest, who: Conversation | NewMember, execution: Execution): Promise<Outcome> {
    const store = this.#store;
    const run = this.#run;
    const { id } = who;
    const background = request.run_in_background ?? false;
    const call = store.ledger.get(execution.id as OperationId);
    if (!call) throw new Error("The task's call is not on record.");

    const refuseIfAtWork = (): void => {
      if (!this.#open().some(({ subagentId }) => subagentId === id)) return;
      throw new ToolError("That subagent has not reported yet. End your reply to wait for it.");
    };
    refuseIfAtWork();
    const conflicts = "state" in who && who.state.draft?.files ? await this.#handOverConflicts(id) : undefined;
    refuseIfAtWork();

    run.commit(() => {
      const origin = { conversationId: id };
      if ("agent" in who) {
        const { agent, extra, notice } = who;
        store.append(origin, { type: "conversation.created", name: titleFrom(request.description), agent, extra });
        if (notice) run.noticeOnce("info", notice);
      }
      // One that was stopped before it began has yet to hear its task.
      const { queue } = store.conversation(id).state;
      for (const unheard of queue) store.append(origin, { type: "queue.removed", id: unheard.id });
      const text = [...queue.map((unheard) => unheard.text), request.prompt, conflicts].filter(Boolean).join("\n\n");
      store.append(origin, { type: "queue.added", message: { id: execution.id, text } });
      run.emit({ type: "task.started", messageId: call.messageId, index: call.index, subagentId: id, background });
    });

    const work = this.#teams.start(run, id);
    if (background) {
      const text = `${nameOf(store.conversation(id))} works in the background. You get its report when it ends. Go on with other work, or end your reply to wait for it.`;
      return { state: "completed", text };
    }

    await work.done;
    return this.#isCutShort(id, work) ? CUT_SHORT : this.#conclude(id, work, execution);
  }

  async #handOverConflicts(id: ConversationId): Promise<string | undefined> {
    return await (await this.#teams.parts.places.drafts()).handOver(id).catch((cause) => {
      throw new ToolError(describeFailure(toFailure(cause)), { cause });
    });
  }

  /** For a task that an earlier run left open. It goes on with its turn, and a new message leaves it behind. */
  #takeUp({ subagentId, messageId }: OpenTask, tell: (text: string) => void): void {
    const { conversationId, runId, turn } = this.#run.origin;
    const subagent = this.#store.conversations.get(subagentId);
    const isOnBranch = subagent && this.#store.messages.get(messageId)?.active;
    const isContinued = this.#store.runs.ofTurn(conversationId, turn)[0]?.id !== runId;
    if (isOnBranch && isContinued) return void this.#teams.start(this.#run, subagentId);

    this.#run.commit(() => {
      this.#run.emit({ type: "task.ended", subagentId });
      if (isOnBranch) tell(`${nameOf(subagent)} ended with the last turn, and gives no report unless you follow up.`);
    });
  }

  /** Whether the subagent ended for a cause that holds its parent too. Its task then stays open. */
  #isCutShort(id: ConversationId, { fault }: Work): boolean {
    const { outcome, failure } = (!fault && this.#store.runs.last(id)) || {};
    // Its approval ran out of time. Nobody refused, so the turn must not go on as if someone had.
    if (outcome === "paused" && !failure) this.#run.end({ outcome });
    if (failure?.code === "BUDGET_SPENT") this.#run.end({ outcome: "paused", failure });
    return this.#run.ending !== undefined;
  }

  /** The task is closed in the commit that gives the model its result. */
  async #conclude(id: ConversationId, { fault }: Work, execution: Execution): Promise<Outcome> {
    const subagent = this.#store.conversation(id);
    const last = fault ? undefined : this.#store.runs.last(id);
    const isFinished = last?.outcome === "finished";
    const merge =
      isFinished && subagent.extra.draft ? await this.#merge(subagent) : { facts: describeUnmerged(subagent) };
    if (!merge) return CUT_SHORT;

    const report = last ? writeReport(this.#store, subagent, last, merge) : `${nameOf(subagent)} failed. ${fault}`;

    const place = { folder: this.#broker.boundary().own.output, id: execution.id, maxBytes: execution.maxBytes };
    return {
      state: isFinished ? "completed" : "failed",
      ...(await cutOutput(report, { ...place, keep: "ends" })),
      alongside: () => this.#run.emit({ type: "task.ended", subagentId: id }),
    };
  }

  /** Nothing if the run's end cut it short. */
  async #merge(subagent: Conversation): Promise<Merge | undefined> {
    try {
      return await mergeWork(await this.#teams.parts.places.drafts(), this.#broker, subagent);
    } catch (error) {
      if (this.#run.ending) return undefined;
      const cause = describeFailure(toFailure(error));
      return { facts: [`Its changes could not all be merged. ${cause} A follow-up tries again.`] };
    }
  }

  /** A result whose own call is over gets one more, so that it has a card and its merge a row in the ledger. */
  async #deliver(id: ConversationId, work: Work, contextWindow: number, tell: (text: string) => void): Promise<void> {
    const subagent = this.#store.conversation(id);
    const preview = { kind: "task", type: subagent.extra.parent?.type ?? "", reportOf: id } as const;
    const tool: Tool = {
      name: "task",
      category: "exec",
      description: "",
      parameters: z.unknown(),
      describe: () => subagent.name,
      plan: () => ({
        target: subagent.name,
        needs: [{ kind: "own" }],
        prepare: async () => ({ preview, run: (execution) => this.#conclude(id, work, execution) }),
      }),
    };

    const call = { id: `report_${crypto.randomUUID()}`, name: tool.name, args: taskIdOf(subagent), tool };
    const batch = new Batch(this.#broker, [call], {
      ...{ msgId: call.id, images: false, contextWindow },
      onSettled: (_index, { content: [first] }) => {
        const isOpen = this.#open().some(({ subagentId }) => subagentId === id);
        if (isOpen && this.#run.ending) return;
        // It was refused, as by a rule that has come since.
        if (isOpen) this.#run.emit({ type: "task.ended", subagentId: id });
        tell(`${isOpen ? `${nameOf(subagent)} gives no report. ` : ""}${first?.type === "text" ? first.text : ""}`);
      },
    });
    await batch.submit(0, call.args);
  }
}
