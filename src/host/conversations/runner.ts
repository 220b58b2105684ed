import type { OutgoingMessage, QueuedMessage } from "../../protocol/conversations.ts";
import { BelayError, type Failure, toFailure } from "../../protocol/failure.ts";
import { type ConversationId, type MessageId, newId, type RunId } from "../../protocol/ids.ts";
import type { RunInput } from "../../protocol/pipe/worker.ts";
import type { AgentRuntime } from "../agents/driver.ts";
import { drawBoundary } from "../boundary/boundary.ts";
import type { Checkpoints } from "../checkpoints/checkpoints.ts";
import type { Home } from "../home/home.ts";
import type { Log } from "../home/log.ts";
import type { Models } from "../models/models.ts";
import type { Store } from "../store/store.ts";
import { closeRun } from "./closing.ts";
import { Lanes } from "./lanes.ts";
import type { Ownership } from "./ownership.ts";
import type { Runtimes } from "./runtimes.ts";
import { type Ending, RunScope } from "./scope.ts";
import { titleFrom, UNTITLED } from "./title.ts";
import { checkWorkspace } from "./workspace.ts";

const MAX_QUEUED = 100;

const HOST_DIED: Failure = {
  layer: "host",
  code: "INTERRUPTED",
  message: "Belay stopped before this turn had finished.",
  hint: "Continue picks it up, and repeats nothing that ran.",
};

interface RunnerParts {
  home: Home;
  checkpoints: Checkpoints;
  store: Store;
  ownership: Ownership;
  runtimes: Runtimes;
  models: Models;
  log: Log;
}

interface ActiveRun {
  scope: RunScope;
  /** Settles when the run is closed and the next queued one, if any, has started. */
  done: Promise<void>;
  /** Stop may come just after the turn has finished by itself. The queue must still not go on. */
  stopRequested?: boolean;
}

/** Starts and ends runs. A conversation is owned from the start of a run until its end is stored. */
export class Runner {
  readonly #parts: RunnerParts;
  readonly #active = new Map<ConversationId, ActiveRun>();
  /** Starting, closing and recovering take several steps each, and must not interleave. A run itself holds no lane. */
  readonly #lanes = new Lanes();
  /** How runs ended whose end could not be stored, as on a full disk. */
  readonly #unstored = new Map<RunId, Ending>();
  #closing = false;

  constructor(parts: RunnerParts) {
    this.#parts = parts;
  }

  async send(id: ConversationId, { text, id: msgId = crypto.randomUUID() }: OutgoingMessage): Promise<void> {
    const { store } = this.#parts;
    // A message that follows Stop is meant to start a turn, not to wait in the queue of the one that is ending.
    if (this.#active.get(id)?.stopRequested) await this.idle(id);

    return this.#lanes.run(id, async () => {
      const { queue } = store.conversation(id).state;
      if (store.messages.fromPerson(id, msgId) || queue.some((queued) => queued.id === msgId)) return;

      const message = { id: msgId, text };
      if (!this.#active.has(id)) return this.#claimAndStart(id, () => message);

      if (queue.length >= MAX_QUEUED) throw conflict(`${MAX_QUEUED} messages are queued already.`);
      store.append({ conversationId: id }, { type: "queue.added", message });
    });
  }

  resume(id: ConversationId): Promise<void> {
    return this.#lanes.run(id, () => {
      if (this.#active.has(id)) throw conflict("The conversation is running already.");

      return this.#claimAndStart(id, () => {
        const { lastOutcome, queue } = this.#parts.store.conversation(id).state;
        if (lastOutcome !== null && lastOutcome !== "finished") return undefined;
        if (queue[0]) return queue[0];
        throw conflict("The last turn finished, so there is nothing to continue. Send a message.");
      });
    });
  }

  async stop(id: ConversationId): Promise<void> {
    await this.#lanes.run(id, () => {
      const active = this.#active.get(id);
      if (!active) return this.#parts.ownership.refuseIfElsewhere(id);

      active.stopRequested = true;
      active.scope.end({ outcome: "stopped" });
    });
    await this.idle(id);
  }

  async idle(id: ConversationId): Promise<void> {
    for (let active = this.#active.get(id); active; active = this.#active.get(id)) await active.done;
  }

  /** Does work that no run may overlap, in this process or another. */
  exclusively<Result>(id: ConversationId, work: () => Result | Promise<Result>): Promise<Result> {
    return this.#lanes.run(id, async () => {
      if (this.#active.has(id)) throw conflict("The conversation is running. Stop it first.");
      return this.#owning(id, work);
    });
  }

  /** Closes the runs of dead processes, and those of this one whose end could not be stored at the time. */
  async recoverAbandoned(): Promise<void> {
    for (const id of this.#parts.ownership.withoutRival()) {
      if (this.#closing || this.#active.has(id)) continue;
      await this.#lanes
        .run(id, () => (this.#active.has(id) ? undefined : this.#owning(id, () => {})))
        .catch((error) => this.#parts.log.warn({ err: error, conversationId: id }, "could not recover yet"));
    }
  }

  async close(): Promise<void> {
    this.#closing = true;
    await this.#lanes.drain();
    for (const { scope } of this.#active.values()) scope.end({ outcome: "interrupted", failure: HOST_DIED });
    await Promise.allSettled([...this.#active.values()].map(({ done }) => done));
  }

  /** Claims the conversation and closes what an earlier owner left open. The claim outlasts `work` if it starts a run. */
  async #owning<Result>(id: ConversationId, work: () => Result | Promise<Result>): Promise<Result> {
    const { ownership } = this.#parts;
    ownership.claim(id);
    await this.#closeOpenRun(id, { outcome: "interrupted", failure: HOST_DIED });
    try {
      return await work();
    } finally {
      if (!this.#active.has(id)) ownership.release(id);
    }
  }

  #claimAndStart(id: ConversationId, next: () => QueuedMessage | undefined): Promise<void> {
    if (this.#closing) throw conflict("Belay is shutting down.");
    return this.#owning(id, () => this.#start(id, next()));
  }

  /** With no message, the run continues the present turn. */
  #start(id: ConversationId, message: QueuedMessage | undefined): void {
    const { store, runtimes } = this.#parts;
    const { scope, agent } = store.transaction(() => {
      const conversation = store.conversation(id);
      const { runtimeId, generation, agent } = runtimes.acquire(conversation);
      const turn = conversation.state.turn + (message ? 1 : 0);
      const scope = new RunScope(store, { conversationId: id, runtimeId, generation, runId: newId<RunId>(), turn });

      const askedIn = (message ? undefined : store.messages.lastFromPerson(id)?.id) ?? newId<MessageId>();

      for (const note of conversation.state.notes) runtimes.driver(conversation.type).history.tell(id, note);
      scope.emit({ type: "run.started", askedIn });
      if (message) addMessage(scope, askedIn, message);
      return { scope, agent };
    });

    const input: RunInput = message ? { kind: "message", text: message.text } : { kind: "continue" };
    const done = this.#run(scope, agent, input).then((ending) =>
      this.#lanes.run(id, () => this.#finish(scope, ending)),
    );
    done.catch((error) => this.#parts.log.error({ err: error, ...scope.origin }, "could not store the end of a run"));
    this.#active.set(id, { scope, done });
  }

  async #run(scope: RunScope, agent: AgentRuntime, input: RunInput): Promise<Ending> {
    try {
      const { extra } = scope.conversation();
      await checkWorkspace(extra);
      const model = await this.#parts.models.resolve(`${extra.model.id}/${extra.model.useModel}`);
      const failure = await agent.run(scope, input, model);
      scope.end({ outcome: failure ? "failed" : "finished", failure });
    } catch (error) {
      const failure = toFailure(error, "agent");
      this.#parts.log.error({ err: error, ...scope.origin }, "a run broke");
      scope.end({
        outcome: failure.layer === "agent" || failure.layer === "store" ? "interrupted" : "failed",
        failure,
      });
    }

    await scope.quiet();
    return scope.ending as Ending;
  }

  /** The queue goes on only after a turn that finished. Otherwise it is kept, since the person may want to step in. */
  async #finish({ conversationId: id }: RunScope, ending: Ending): Promise<void> {
    const { store, runtimes, ownership } = this.#parts;
    const goesOn = ending.outcome === "finished" && !this.#active.get(id)?.stopRequested;
    try {
      await this.#closeOpenRun(id, ending);
    } finally {
      this.#active.delete(id);
      runtimes.release(id);
    }

    const [next] = store.conversation(id).state.queue;
    if (next && goesOn && !this.#closing) this.#start(id, next);
    else ownership.release(id);
  }

  async #closeOpenRun(id: ConversationId, ending: Ending): Promise<void> {
    const { home, store, runtimes, checkpoints } = this.#parts;
    const run = store.runs.last(id);
    if (run?.outcome !== null) return;

    const conversation = store.conversation(id);
    const changeSet = { conversationId: id, id: run.id, seq: run.seq, boundary: drawBoundary(home, conversation) };
    const known = this.#unstored.get(run.id) ?? ending;
    try {
      await closeRun(store, runtimes.driver(conversation.type), run, known, () => checkpoints.endRun(changeSet));
      this.#unstored.delete(run.id);
    } catch (error) {
      // Clients would otherwise see a run that goes on for ever. The next recovery tries again.
      const failure = toFailure(error, "store");
      this.#unstored.set(run.id, known.outcome === "finished" ? { outcome: "interrupted", failure } : known);
      store.feed.publish({ kind: "fault", conversationId: id, failure });
      throw error;
    }
  }
}

function addMessage(scope: RunScope, messageId: MessageId, { id, text }: QueuedMessage): void {
  const { name, state } = scope.conversation();
  if (state.queue.some((queued) => queued.id === id)) scope.emit({ type: "queue.removed", id });
  if (name === UNTITLED) scope.emit({ type: "conversation.changed", name: titleFrom(text) });

  const body = { type: "text", content: { content: text } } as const;
  scope.emit({
    type: "message.added",
    messageId,
    msgId: id,
    position: "right",
    status: "finish",
    body,
  });
}

function conflict(message: string): BelayError {
  return new BelayError({ layer: "usage", code: "CONFLICT", message });
}
