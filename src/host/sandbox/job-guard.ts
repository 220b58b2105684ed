import { messageOf } from "../../protocol/failure.ts";
import { newId, type OperationId } from "../../protocol/ids.ts";
import type { Alert } from "../../protocol/messages.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { isWithin } from "../base/paths.ts";
import { findDenied, READERS } from "./boundary/denials.ts";
import { TEMPLATE } from "./boundary/denied-in-git.ts";
import { inspect } from "./inspect.ts";
import { keepLooking, watchMasks } from "./lost-mounts.ts";
import { checkBetweenCalls } from "./protected-files/watch.ts";
import type { Command, RunningCommand } from "./sandbox.ts";

export interface JobSurroundings {
  /** The conversation's other jobs that are running. */
  others(): JobGuard[];
  onAlert(operationId: OperationId, alert: Alert): void;
  onError(error: unknown): void;
}

/**
 * A job outlasts the call that started it, and with it the masks and the checks of that moment. This ends a job that
 * could read a denied file, and tells of the protected files that change while it runs.
 */
export class JobGuard {
  readonly #command: Command;
  readonly #running: RunningCommand;
  readonly #around: JobSurroundings;
  /** The folders that it cannot write. Unlike a file, a folder does not lose its mount. */
  readonly #sealed: string[];
  /** Why it was ended, if it could have reached what is kept from it. */
  #exposure: Text | undefined;
  #isOver = false;
  #lastLook: Promise<void> | undefined;

  constructor(command: Command, running: RunningCommand, around: JobSurroundings) {
    this.#command = command;
    this.#running = running;
    this.#around = around;
    this.#sealed = running.access?.guarded.filter((path) => inspect(path)?.isDirectory()) ?? [];

    const watching = watchMasks(command, running, (cause) => this.#expose(cause));
    void running.ended.then(() => watching[Symbol.dispose]());
    void keepLooking(
      () => this.#look(),
      () => this.#isOver,
    );
  }

  /** Call it once the job's processes are gone. Never rejects. */
  finish(): Promise<void> {
    this.#isOver = true;
    this.#lastLook = this.#look();
    return this.#lastLook;
  }

  /** What the model gets in place of the output so far, if the job could have printed a denied file. Never rejects. */
  async withholds(): Promise<string | undefined> {
    await (this.#lastLook ?? this.#checkMasks());
    return this.#exposure && `[The job was ended and its output withheld, as ${this.#exposure}. Start it again.]`;
  }

  /** Looks for denied files that have appeared since it started. */
  async #checkMasks(): Promise<void> {
    const { access } = this.#running;
    if (!access || this.#exposure) return;

    const { boundary, granted } = this.#command;
    try {
      const denied = await findDenied(boundary, READERS, [...boundary.folders, ...boundary.lent, ...granted]);
      const known = [...access.denied, ...access.shownToGit];
      const added = denied.find((path) => !TEMPLATE.test(path) && !known.some((place) => isWithin(place, path)));
      if (added) this.#expose(`${added} has appeared and a rule denies reading it`);
    } catch (error) {
      this.#expose(`it could not look for denied files (${messageOf(error)})`);
    }
  }

  #expose(cause: Text): void {
    this.#exposure ??= cause;
    this.#running.stop();
  }

  async #look(): Promise<void> {
    await this.#checkMasks();

    const { others, onAlert, onError } = this.#around;
    const operationId = newId<OperationId>();
    try {
      const alert = await checkBetweenCalls(this.#command, operationId, {
        running: () => [this, ...others()].filter((job) => !job.#isOver).map((job) => job.#command),
        couldWrite: (path) => [this, ...others()].some((job) => !job.#sealed.some((folder) => isWithin(folder, path))),
      });
      if (alert) onAlert(operationId, alert);
    } catch (error) {
      onError(error);
    }
  }
}
