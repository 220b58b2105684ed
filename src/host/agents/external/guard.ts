import { addAbortListener } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { causeOf, type Failure, messageOf } from "../../../protocol/failure.ts";
import { newId, type OperationId, type RunId } from "../../../protocol/ids.ts";
import type { Alert } from "../../../protocol/messages.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { english, say, sentences, worded } from "../../../protocol/phrases/say.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { CheckpointGuard } from "../../broker/checkpoint-guard.ts";
import type { Checkpoints } from "../../broker/checkpoints/checkpoints.ts";
import { recordAlert } from "../../run/alerts.ts";
import { noticeEvent } from "../../run/handle.ts";
import { findExposure, findMasks } from "../../sandbox/access.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { keepLooking } from "../../sandbox/lost-mounts.ts";
import { type ProtectedFiles, watchProtectedFiles } from "../../sandbox/protected-files/watch.ts";
import type { Command } from "../../sandbox/sandbox.ts";
import type { ExternalParts, RuntimeContext } from "./driver.ts";
import { tell } from "./history.ts";
import type { AgentProcess } from "./process.ts";

const MAX_NAMED_PATHS = 10;
const LEAST_REST_MS = 250;
/** Another agent reads unasked, so denied files are looked for more often than beside a job. */
const EAGERNESS = 4;

const OVERRUN: Failure = worded({
  layer: "sandbox",
  code: "SETTINGS_CHANGED",
  message: say("agents.changedGit"),
});

/** The agent's sandbox masks only what was there as it started. A turn in which it could read a denied file is ended. */
async function endIfExposed(
  broker: RunBroker,
  process: () => AgentProcess | undefined,
): Promise<Disposable | undefined> {
  const boundary = broker.boundary();
  if (boundary.denials.length === 0) return undefined;

  const masks = await findMasks(boundary);
  let isOver = false;
  async function look(): Promise<void> {
    const cause = await findExposure(boundary, masks).catch((error) =>
      say("agents.searchFailed", { cause: causeOf(error) }),
    );
    if (!cause || isOver) return;

    isOver = true;
    const hint = say("agents.restartMasked");
    const message = say("agents.stopped", { cause });
    broker.run.end({ outcome: "failed", failure: worded({ layer: "sandbox", code: "DENIED_FILE", message, hint }) });
    process()?.kill();
  }
  void keepLooking(look, () => isOver, EAGERNESS);
  return {
    [Symbol.dispose]() {
      isOver = true;
    },
  };
}

/** A turn, or the time between two. What is found then is shown with the run `runId`. */
interface Span {
  command: Command;
  files: ProtectedFiles;
  runId: RunId;
  when: "duringTurn" | "afterTurn";
  /** It began just as another ended, so all that it finds happened in it. */
  isSeamless: boolean;
}

/**
 * An agent that runs its own tools can change files at any moment, and so can what it leaves running. So what goes
 * round a command goes round each of its turns, and the protected files stay guarded until its process has ended.
 */
export class AgentGuard {
  readonly #parts: ExternalParts & RuntimeContext;
  #process: AgentProcess | undefined;
  #idle: Span | undefined;
  /** Stops looking for the end of what the last turn left running. */
  #leftovers: AbortController | undefined;
  #toldOfUncopied = "";

  constructor(parts: ExternalParts & RuntimeContext) {
    this.#parts = parts;
  }

  /** Takes each process that is started for the agent. */
  follow(process: AgentProcess): void {
    const { exits } = this.#parts;
    this.#process = process;

    const exit = process.ended.then(async () => {
      if (this.#process === process) {
        this.#process = undefined;
        using _idle = await this.#endIdle();
      }
      exits.delete(exit);
    });
    exits.add(exit);
  }

  async turn<Value>(
    broker: RunBroker,
    { boundary, settings = [] }: { boundary: Boundary; settings?: string[] },
    work: () => Promise<Value>,
  ): Promise<Value> {
    const { run } = broker;
    await using checkpoints = new CheckpointGuard(broker);
    await checkpoints.spanRun(boundary);
    if (this.#parts.sandbox.status.kind !== "none") this.#tellOfUncopied(boundary);

    const command: Command = {
      script: "",
      boundary,
      network: false,
      granted: [],
      guardsSettings: true,
      agentSettings: settings,
    };
    const isSeamless = this.#idle !== undefined;
    using files = await this.#takeOver(command);
    using _onOverrun = addAbortListener(files.overrun, () => run.end({ outcome: "failed", failure: OVERRUN }));
    const isConfined = this.#parts.sandbox.status.kind !== "none";
    using _exposure = isConfined ? await endIfExposed(broker, () => this.#process) : undefined;
    try {
      return await work();
    } finally {
      const span: Span = { command, files, runId: run.origin.runId, when: "duringTurn", isSeamless };
      const process = this.#process;
      await this.#check(span, (write) => run.commit(write));
      if (process) await this.#beginIdle(span, process);
      await this.#followLeftovers(broker.parts.checkpoints);
    }
  }

  /** Its own tools say only that the file system is read-only, and it cannot ask for a path. */
  #tellOfUncopied(boundary: Boundary): void {
    const paths = boundary.uncopied(true).slice(0, MAX_NAMED_PATHS).join(", ");
    if (paths && paths !== this.#toldOfUncopied) {
      const text = `Belay has no copy of ${paths}, so that is read-only. If it must change, ask the person to run: belay grants add write PATH`;
      tell(this.#parts.store, this.#parts.conversationId, text);
    }
    this.#toldOfUncopied = paths;
  }

  /** For as long as what the agent has left is running, the turn's checkpoint stays open, as it does for a job. */
  async #followLeftovers(checkpoints: Checkpoints): Promise<void> {
    const process = this.#process;
    this.#leftovers?.abort();
    this.#leftovers = new AbortController();
    const { signal } = this.#leftovers;

    const look = async (): Promise<boolean> => {
      const areRunning = process !== undefined && process === this.#process && (await process.hasLeftovers());
      if (!signal.aborted) checkpoints.noteJobs(this.#parts.conversationId, areRunning, "agent");
      return areRunning && !signal.aborted;
    };
    async function follow(): Promise<void> {
      do await delay(LEAST_REST_MS, undefined, { ref: false });
      while (await look());
    }
    if (await look()) void follow();
  }

  /** The one guard ends only once the next has begun. A process that cannot be watched is ended. */
  async #takeOver(command: Command): Promise<ProtectedFiles> {
    using _idle = await this.#endIdle();
    try {
      return await watchProtectedFiles(command);
    } catch (error) {
      this.#process?.kill();
      throw error;
    }
  }

  /** The first change that has to be undone ends the process. If the person made it, they can then make it again. */
  async #beginIdle(turn: Span, process: AgentProcess): Promise<void> {
    // Unless it has left something running, a change to its settings is the person's, who may use that agent themselves.
    const isAtWork = await process.hasOwnLeftovers();
    const files = await watchProtectedFiles(turn.command, 1, isAtWork).catch(() => undefined);
    if (!files) return process.kill();

    addAbortListener(files.overrun, () => process.kill());
    this.#idle = { ...turn, files, when: "afterTurn", isSeamless: true };
    if (!this.#process) (await this.#endIdle())?.[Symbol.dispose]();
  }

  /** Reports on the time since the last turn. Gives its guard, which still stands. */
  async #endIdle(): Promise<Disposable | undefined> {
    const { store, log, conversationId } = this.#parts;
    const idle = this.#idle;
    this.#idle = undefined;
    try {
      if (idle && store.conversations.get(conversationId)) await this.#check(idle, (write) => store.transaction(write));
    } catch (error) {
      log.warn({ conversationId, cause: messageOf(error) }, "could not report on protected files");
    }
    return idle?.files;
  }

  async #check(span: Span, commit: (write: () => void) => void): Promise<void> {
    const { store, conversationId } = this.#parts;
    const operationId = newId<OperationId>();
    const { alert, notes } = await span.files.check(operationId, this.#process ? [span.command] : [], (inherited) =>
      describeTime(span, inherited),
    );
    if (!alert && notes.length === 0) return;

    commit(() => {
      for (const { text, howToAsk } of notes) {
        const note = sentences(text, howToAsk && say("sandbox.makeItYourself"));
        if (!alert?.undone)
          store.append({ conversationId, runId: span.runId }, noticeEvent({ level: "warning", content: note }));
        tell(store, conversationId, english(note));
      }
      if (alert) this.#report(span, operationId, alert);
    });
  }

  #report({ runId, when }: Span, operationId: OperationId, alert: Alert): void {
    const { store, conversationId } = this.#parts;
    recordAlert(store, { conversationId, runId }, { operationId, alert, when: say(`sandbox.${when}`) });
    if (!alert.undone) tell(store, conversationId, `${alert.text} The person has been told.`);
  }
}

/** Where one watch has followed another without a gap, nothing can be left from before. */
function describeTime({ when, isSeamless }: Span, inherited: boolean): Text {
  if (when === "afterTurn") return say("sandbox.afterTurn");
  return say(inherited && !isSeamless ? "sandbox.duringTurnOrSince" : "sandbox.duringTurn");
}
