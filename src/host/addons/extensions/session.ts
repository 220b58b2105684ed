import { addAbortListener } from "node:events";
import { aborted } from "node:util";
import type { Entry } from "../../../protocol/entries.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import type { OfferedModel, SessionSetup } from "../../../protocol/pipe/extensions.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { CheckpointGuard } from "../../broker/checkpoint-guard.ts";
import { findExposure, findMasks } from "../../sandbox/access.ts";
import type { Store } from "../../store/store.ts";
import type { ExtensionSet } from "./extension-set.ts";
import type { ExtensionHooks, RunParts } from "./hooks.ts";
import { offeredModels } from "./model-choice.ts";
import type { ExtensionProcess } from "./process.ts";
import { diagnose, diagnoseCommands } from "./summary.ts";

const HISTORY_PART_CHARS = 4_000_000;

interface Open {
  process: ExtensionProcess;
  /** What it was opened with, and the last entry that it has. If any is out of date, the extensions start afresh. */
  set: ExtensionSet;
  setup: string;
  leafId: string | null;
  offered: OfferedModel[];
  writable: string[];
  findExposure(): Promise<Text | undefined>;
}

/** Keeps one conversation's extensions running from one run to the next, for as long as they are in step with it. */
export class ExtensionSession {
  readonly #store: Store;
  readonly #id: ConversationId;
  readonly #findSet: (workspace: string) => Promise<ExtensionSet>;
  #open: Open | undefined;

  constructor(store: Store, id: ConversationId, findSet: (workspace: string) => Promise<ExtensionSet>) {
    this.#store = store;
    this.#id = id;
    this.#findSet = findSet;
  }

  get usable(): boolean {
    return this.#open?.process.alive !== false;
  }

  /** `work` gets no hooks if there are no extensions. A run that is cut short ends their process. */
  async withHooks(
    parts: RunParts,
    setup: SessionSetup,
    work: (hooks?: ExtensionHooks) => Promise<void>,
  ): Promise<void> {
    const { broker } = parts;
    const { signal } = broker.run;
    const set = await this.#findSet(setup.cwd);
    using _onEnd = addAbortListener(signal, () => this.close());

    const open = await Promise.race([this.#openWith(set, setup, parts), aborted(signal, this)]);
    signal.throwIfAborted();
    tellOfFaults(broker, set, open?.process);
    if (!open) return work();

    const { ExtensionHooks } = await import("./hooks.ts");
    const { writable } = open;
    using _watch = writable.length > 0 ? await new CheckpointGuard(broker).watchBetweenCalls(writable) : undefined;
    open.leafId = null;
    await work(new ExtensionHooks({ ...parts, ...open, set }));
    open.leafId = this.#store.entries.leaf(this.#id);
  }

  close(): void {
    void this.#open?.process.close();
    this.#open = undefined;
  }

  async #openWith(set: ExtensionSet, setup: SessionSetup, { broker, models }: RunParts): Promise<Open | undefined> {
    if (set.isEmpty) return void this.close();

    const { dataFolders, narrowBoundary, withoutUntrustedServers } = await import("./launch.ts");
    const { home, isDeclared } = set.parts;
    const { hosts, resources } = broker;
    const { signal } = broker.run;
    const data = dataFolders(home, set.loadable, setup.cwd);
    const narrowed = narrowBoundary(home, broker.boundary(), data, set.loadable);
    const boundary = withoutUntrustedServers(narrowed, set.loadable, set.workspace?.trusted);
    const masks = await findMasks(boundary);
    const { folders, lent, writable } = boundary;
    const wanted = {
      set,
      setup: JSON.stringify([setup, resources.commands, hosts.services(), folders, lent, writable, masks]),
      leafId: this.#store.entries.leaf(this.#id),
    };
    const kept = this.#open;
    if (kept?.set === set && kept.setup === wanted.setup && kept.leafId === wanted.leafId && kept.leafId) return kept;

    this.close();
    const offered = await offeredModels(models, isDeclared);
    const process = await set.start({ boundary, data, hosts, compiles: false }, masks);
    if (!process || signal.aborted) return void process?.close();

    const open = {
      ...wanted,
      leafId: null,
      process,
      offered,
      writable,
      findExposure: () => findExposure(boundary, masks),
    };
    this.#open = open;
    for (const part of inParts(this.#store.entries.all(this.#id))) await process.request("history", part);
    const skills = resources.commands.filter(({ kind }) => kind === "skill");
    const surroundings = { models: offered, skills, trusted: set.workspace?.trusted ?? false };
    await process.request("open", { setup, surroundings, leafId: wanted.leafId });
    return open;
  }
}

function tellOfFaults(broker: RunBroker, set: ExtensionSet, process: ExtensionProcess | undefined): void {
  const summary = set.summarise(process?.report ?? []);
  diagnoseCommands(broker, summary);

  const blocked = diagnose(broker.run, summary, set.parts.flags);
  if (blocked) broker.block(blocked);
}

function* inParts(entries: string[]): Generator<Entry[]> {
  let part: Entry[] = [];
  let chars = 0;

  for (const entry of entries) {
    part.push(JSON.parse(entry));
    chars += entry.length;
    if (chars < HISTORY_PART_CHARS) continue;

    yield part;
    part = [];
    chars = 0;
  }
  if (part.length > 0) yield part;
}
