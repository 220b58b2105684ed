import { addAbortListener } from "node:events";
import type { Message } from "@earendil-works/pi-ai";
import type { Failure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Handlers } from "../../../protocol/pipe/peer.ts";
import { type Entry, type HostMethods, RunResult, type SessionSetup } from "../../../protocol/pipe/worker.ts";
import { diagnose, diagnoseCommands } from "../../addons/extensions/diagnostics.ts";
import { ExtendedRun } from "../../addons/extensions/extended-run.ts";
import type { Loadout } from "../../addons/extensions/loadout.ts";
import type { OwnWorker } from "../../addons/extensions/own-worker.ts";
import type { Worker } from "../../addons/extensions/worker.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import { drawBoundary } from "../../sandbox/boundary/boundary.ts";
import { readInstructions } from "../../tools/files/instructions.ts";
import type { AgentRuntime, AgentTask } from "../driver.ts";
import type { BuiltinParts } from "./driver.ts";
import { keepEdits } from "./history.ts";
import { withImages } from "./images.ts";
import type { WorkerPool } from "./pool.ts";
import { systemPrompt } from "./prompt.ts";
import { BuiltinRun } from "./run.ts";

const LOAD_PART_CHARS = 4_000_000;

interface OpenSession {
  key: string;
  worker: Worker;
  /** With extensions, the worker is the session's own, and ends with it. */
  own?: OwnWorker;
  loadout?: Loadout;
  /** What it was opened with, and the last entry that it has. If either is out of date, it is opened again. */
  setup: string;
  leafId: string | null;
  unsubscribe?(): void;
}

/** Keeps one conversation's session open in the worker, and in step with the store. */
export class BuiltinRuntime implements AgentRuntime {
  readonly #id: ConversationId;
  readonly #pool: WorkerPool;
  readonly #parts: BuiltinParts;
  #session: OpenSession | undefined;
  #run: BuiltinRun | undefined;
  #closed = false;

  constructor(id: ConversationId, pool: WorkerPool, parts: BuiltinParts) {
    this.#id = id;
    this.#pool = pool;
    this.#parts = parts;
  }

  get usable(): boolean {
    return !this.#closed && this.#session?.worker.alive !== false;
  }

  /** A run that is cut short drops its session, so Stop never waits on the worker, and is mended like a crash. */
  async run(scope: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    const cutShort = Promise.withResolvers<undefined>();
    using _onEnd = addAbortListener(scope.signal, () => {
      this.#closeSession();
      this.#pool.probe();
      cutShort.resolve(undefined);
    });

    try {
      return await Promise.race([this.#converse(scope, task, broker), cutShort.promise]);
    } finally {
      const edits = this.#run?.edits;
      this.#run = undefined;
      if (edits) keepEdits(this.#parts.store, this.#id, edits);
    }
  }

  close(): void {
    this.#closed = true;
    this.#closeSession();
  }

  async #converse(scope: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    const choice = scope.conversation().extra.model;
    const model = await this.#parts.models.resolve(`${choice.id}/${choice.useModel}`);
    const loadout = await this.#parts.extensions.forRun(broker);
    // If the worker has to start, the rest is done meanwhile.
    if (!loadout) await this.#pool.warm();
    const [, , setup, input] = await Promise.all([
      loadout ?? this.#pool.acquire(),
      this.#parts.models.preload(model),
      this.#describeSession(broker, model),
      task.kind === "message" ? withImages(task) : task,
    ]);
    if (scope.ending) return undefined;

    const session = await this.#openSession(scope, setup, loadout);
    if (loadout && session?.own) await diagnoseCommands(broker, loadout.summarise(session.own.report));
    if (!session || scope.ending) return undefined;

    const { worker, own } = session;
    const blocked = loadout && diagnose(scope, loadout.summarise(own?.report ?? []), loadout.parts.flags);
    if (blocked) broker.block(blocked);
    const extended = loadout && own && new ExtendedRun({ ...this.#parts, broker, scope, model, loadout, own });
    using _serving = extended && own?.serve(extended);

    const run = new BuiltinRun(broker, model, this.#parts, extended);
    this.#run = run;
    const progress = RunResult.parse(await worker.pipe.request("run", { session: session.key, input }));
    if (this.#run !== run) return undefined;

    run.record(progress);
    session.leafId = progress.leafId;
    return run.failure ?? (progress.refusal ? refused(progress.refusal) : undefined);
  }

  async #describeSession(broker: RunBroker, model: ResolvedModel): Promise<SessionSetup> {
    const { home, sandbox } = this.#parts;
    const scope = broker.run;
    const conversation = scope.conversation();
    const boundary = drawBoundary(home, conversation);

    const sessionId = conversation.extra.sessionId ?? crypto.randomUUID();
    if (!conversation.extra.sessionId) scope.emit({ type: "conversation.changed", extra: { sessionId } });

    const { files, warnings } = await readInstructions(boundary);
    for (const message of warnings) scope.warn({ layer: "config", code: "INSTRUCTIONS", message });

    return {
      sessionId,
      cwd: boundary.workspace,
      model: model.definition,
      thinking: conversation.extra.thinking ?? "medium",
      systemPrompt: systemPrompt(boundary, sandbox.status, [
        conversation.extra.assistant?.instructions,
        ...broker.resources.instructions,
      ]),
      instructions: files,
      tools: broker.toolSpecs(model.definition.contextWindow),
    };
  }

  /** Nothing, if the run ended while a worker started. */
  async #openSession(scope: RunHandle, setup: SessionSetup, loadout?: Loadout): Promise<OpenSession | undefined> {
    const { entries } = this.#parts.store;
    const leafId = entries.leaf(this.#id);
    const setupText = JSON.stringify(setup);
    const open = this.#session;
    if (open?.worker.alive && open.loadout === loadout && open.setup === setupText && open.leafId === leafId)
      return open;

    this.#closeSession();
    const own = await loadout?.start(setup.cwd);
    const worker = own?.worker ?? (await this.#pool.acquire());
    if (scope.ending || this.#closed) return void own?.retire();

    const key = crypto.randomUUID();
    let context: Message[] = [];
    const handlers: Handlers<HostMethods> = {
      model: (call) => {
        context = context.slice(0, call.keep).concat(call.messages as unknown as Message[]);
        return this.#activeRun().callModel(call, context);
      },
      tool: (submission) => this.#activeRun().callTool(submission),
    };
    if (own) own.session = handlers;
    const unsubscribe = own ? undefined : this.#pool.subscribe(key, handlers);
    const session = { key, worker, own, loadout, setup: setupText, leafId, unsubscribe };
    this.#session = session;

    // Sent in one go, so that a `close` cannot come between them and leave the session open in the worker.
    const loads = [...inParts(entries.all(this.#id))].map((part) =>
      worker.pipe.request("load", { session: key, entries: part }),
    );
    await Promise.all([...loads, worker.pipe.request("open", { session: key, setup, leafId })]);
    return session;
  }

  #activeRun(): BuiltinRun {
    if (!this.#run) throw new Error("No run is going.");
    return this.#run;
  }

  #closeSession(): void {
    const session = this.#session;
    this.#session = undefined;
    session?.unsubscribe?.();
    // A worker that is gone has nothing left to close.
    const closing = session?.worker.pipe.request("close", { session: session.key }).catch(() => {});
    void session?.own?.retire(closing);
  }
}

function refused(words: string): Failure {
  const reason = words.startsWith("Nothing to compact")
    ? "the conversation is still short enough to keep whole"
    : words;
  return { layer: "agent", code: "NO_SUMMARY", message: `No summary was made: ${reason.replace(/\.$/, "")}.` };
}

function* inParts(entries: string[]): Generator<Entry[]> {
  let part: Entry[] = [];
  let chars = 0;
  for (const entry of entries) {
    part.push(JSON.parse(entry));
    chars += entry.length;
    if (chars < LOAD_PART_CHARS) continue;
    yield part;
    part = [];
    chars = 0;
  }
  if (part.length > 0) yield part;
}
