import pLimit from "p-limit";
import { toFailure } from "../../../protocol/failure.ts";
import { newId, type OperationId } from "../../../protocol/ids.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { inView } from "../../base/view.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { CheckpointGuard } from "../../broker/checkpoint-guard.ts";
import { recordAlert } from "../../run/alerts.ts";
import { type ProtectedFiles, watchProtectedFiles } from "../../sandbox/protected-files/watch.ts";
import type { SetParts } from "./extension-set.ts";

const WHEN = say("extensions.whileRunning");

/**
 * For one run with extensions that may write. Their code runs as a command does: inside a checkpoint, and with the
 * protected files watched. Both stay open from one hook to the next, until the host waits for a model, a call or the
 * person. What changes then, as by a program that an extension has left running, counts as a background job's.
 */
export class WriteWatch {
  readonly #broker: RunBroker;
  readonly #writable: string[];
  readonly #jobs: SetParts["jobs"];
  readonly #checkpoint: CheckpointGuard;
  readonly #oneAtATime = pLimit(1);
  /** The hooks, tools and commands that are running. */
  readonly #entered = new Set<unknown>();
  #files: ProtectedFiles | undefined;
  #isWanted = false;
  #isOver = false;
  /** How many calls hold a checkpoint of their own. */
  #calls = 0;

  constructor(broker: RunBroker, writable: string[], jobs: SetParts["jobs"]) {
    this.#broker = broker;
    this.#writable = writable;
    this.#jobs = jobs;
    this.#checkpoint = new CheckpointGuard(broker);

    broker.parts.checkpoints.noteJobs(broker.run.conversationId, true, "extensions");
    broker.makeWayForCall = async () => {
      this.#calls++;
      await this.rest();
      return () => {
        this.#calls--;
        return this.#update();
      };
    };
  }

  /** Their code must not run until this resolves. If there can be no checkpoint, it ends the run and rejects. */
  async enter(id: unknown): Promise<void> {
    this.#entered.add(id);
    this.#isWanted = true;
    await this.#update();
    this.#broker.run.signal.throwIfAborted();
  }

  leave(id: unknown): void {
    this.#entered.delete(id);
  }

  /** Call it before the host waits for something. */
  rest(): Promise<void> {
    this.#isWanted = this.#entered.size > 0;
    return this.#update();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const { parts, run } = this.#broker;
    this.#isOver = true;
    await this.#update();
    this.#broker.makeWayForCall = undefined;
    parts.checkpoints.noteJobs(run.conversationId, false, "extensions");
  }

  #update(): Promise<void> {
    const { run } = this.#broker;
    const update = (): Promise<void> =>
      this.#isWanted && this.#calls === 0 && !this.#isOver ? this.#open() : this.#close();

    return this.#oneAtATime(() => inView(run.view, update)).catch((error) =>
      run.end({ outcome: "failed", failure: toFailure(error) }),
    );
  }

  async #open(): Promise<void> {
    if (this.#files || this.#broker.run.ending) return;

    const whole = this.#broker.boundary();
    const boundary = { ...whole, writable: [...whole.writable, ...this.#writable] };
    await this.#checkpoint.takeBetweenCalls(boundary);
    this.#files = await watchProtectedFiles({ script: "", boundary, network: false, granted: [] });
  }

  async #close(): Promise<void> {
    await using _checkpoint = this.#checkpoint;
    using files = this.#files;
    this.#files = undefined;
    if (!files) return;

    const { run, parts } = this.#broker;
    const operationId = newId<OperationId>();
    const stillRunning = this.#jobs?.running(run.conversationId).map(({ command }) => command) ?? [];
    const { alert, notes } = await files.check(operationId, stillRunning, () => WHEN);

    for (const { text } of alert?.undone ? [] : notes) run.notice("warning", text);
    if (alert) run.commit(() => recordAlert(parts.store, run.origin, { operationId, alert, when: WHEN }));
  }
}
