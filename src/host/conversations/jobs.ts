import { readFile } from "node:fs/promises";
import { toFailure } from "../../protocol/failure.ts";
import type { ConversationId, OperationId } from "../../protocol/ids.ts";
import { type Job, statusOf } from "../../protocol/jobs.ts";
import type { Alert } from "../../protocol/messages.ts";
import { say } from "../../protocol/phrases/say.ts";
import { conversationFolders, type Home } from "../base/home.ts";
import type { Log } from "../base/log/log.ts";
import { announceAlert } from "../run/alerts.ts";
import { outputFileOf } from "../sandbox/job-output.ts";
import type { JobRecords } from "../sandbox/jobs.ts";
import type { Store } from "../store/store.ts";
import type { Ownership } from "./ownership.ts";
import type { Places } from "./places.ts";
import { wakingsLeft } from "./resuming.ts";
import type { Runner, RunnerParts } from "./runner.ts";
import { reportUnchecked } from "./unchecked.ts";

const WOKEN = "You were woken because that job has ended. The person has said nothing new. Go on with the task.";
const MOST_LISTED = 24;

/** Keeps what becomes of jobs in the store, where it outlives their process. */
export class StoredJobs implements JobRecords {
  readonly #home: Home;
  readonly #store: Store;
  readonly #ownership: Ownership;

  constructor({ home, store, ownership }: Pick<RunnerParts, "home" | "store" | "ownership">) {
    this.#home = home;
    this.#store = store;
    this.#ownership = ownership;
  }

  started(conversationId: ConversationId, job: Job, operationId: string): void {
    const call = this.#store.ledger.get(operationId as OperationId);
    if (!call) throw new Error("The job's call is not on record.");

    const facts = { messageId: call.messageId, index: call.index, processId: this.#ownership.processId };
    this.#store.append({ conversationId }, { type: "job.started", ...facts, job });
  }

  ended(job: Job): void {
    this.#store.transaction(() => {
      const row = this.#store.jobs.get(job.id);
      if (row?.job.status !== "running") return;

      const { conversationId, messageId, index } = row;
      this.#store.append({ conversationId }, { type: "job.ended", messageId, index, job });
    });
  }

  noteTold(jobId: string): void {
    this.#store.jobs.noteTold(jobId);
  }

  alerted(conversationId: ConversationId, operationId: OperationId, alert: Alert): void {
    announceAlert(this.#store, conversationId, { operationId, alert, when: say("sandbox.duringJob") });
  }

  list(conversationId: ConversationId): Job[] {
    return this.#store.jobs.latest(conversationId, MOST_LISTED);
  }

  readOutput(conversationId: ConversationId, jobId: string): Promise<string> {
    const path = outputFileOf(conversationFolders(this.#home, conversationId).output, jobId);
    return readFile(path, "utf8").catch(() => "[Its output is no longer kept]");
  }

  /** Ends the jobs of dead processes. Nobody knows when they ended. */
  async closeAbandoned(places: Places, log: Log): Promise<void> {
    for (const { conversationId, processId, job } of this.#store.jobs.running()) {
      try {
        if (this.#ownership.isAlive(processId)) continue;
        this.ended({ ...job, status: "interrupted" });
        await reportUnchecked(this.#home, this.#store, places, conversationId);
        await places.noteChange(conversationId);
      } catch (error) {
        log.warn({ err: error, jobId: job.id }, "could not store the end of a job yet");
      }
    }
  }
}

/** Goes on with each finished turn whose job has ended. */
export async function wakeConversations(runner: Runner, { store, settings, callers, log }: RunnerParts): Promise<void> {
  for (const { conversationId: id, job } of store.jobs.waking()) {
    const left = wakingsLeft(store, settings, id, job);
    if (left === 0) continue;

    await callers.recall(id);
    if (!store.jobs.untold(id).some((untold) => untold.id === job.id)) continue;

    const last = left === 1 ? say("conversations.lastWake") : "";
    const forPerson = say("conversations.woken", { id: job.id, ending: statusOf(job), last });
    const woken = { forPerson, forModel: WOKEN };
    const rights = store.runs.ofTurn(id, store.conversation(id).state.turn).at(-1)?.rights;
    await runner
      .begin(id, undefined, () => ({ kind: "continue", woken, rights }))
      .catch((error) => {
        if (toFailure(error).layer !== "usage") log.warn({ err: error, conversationId: id }, "could not wake");
      });
  }
}
