import { addAbortListener } from "node:events";
import { aborted } from "node:util";
import type { Entry } from "../../../protocol/entries.ts";
import { causeOf } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { OfferedModel, SessionSetup } from "../../../protocol/pipe/extensions.ts";
import { inView } from "../../base/view.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { findExposure, findMasks, type Mask } from "../../sandbox/access.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { keepLooking } from "../../sandbox/lost-mounts.ts";
import type { Store } from "../../store/store.ts";
import { projectOf } from "../../tools/memory/files.ts";
import type { ExtensionSet } from "./extension-set.ts";
import { findHome, listSettings } from "./homes.ts";
import type { ExtensionHooks, RunParts } from "./hooks.ts";
import { offeredModels } from "./model-choice.ts";
import { type ExtensionProcess, exitFailure } from "./process.ts";
import { diagnose, diagnoseCommands } from "./summary.ts";
import type { WriteWatch } from "./write-watch.ts";

const HISTORY_PART_CHARS = 4_000_000;

interface Open {
  process: ExtensionProcess;
  /** What it was opened with, and the last entry that it has. If any is out of date, the extensions start afresh. */
  set: ExtensionSet;
  setup: string;
  leafId: string | null;
  offered: OfferedModel[];
  endIfExposed(): Promise<void>;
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

    // Their code runs as they load, too. And what this checkpoint cannot copy is read-only in their sandbox.
    await using writes = await watchWrites(broker, set);
    await writes?.enter(this);
    const open = await Promise.race([this.#openWith(set, setup, parts), aborted(signal, this)]);
    writes?.leave(this);
    signal.throwIfAborted();
    tellOfFaults(broker, set, open?.process);
    if (!open) {
      await writes?.rest();
      return await work();
    }

    const { ExtensionHooks } = await import("./hooks.ts");
    open.leafId = null;
    await work(new ExtensionHooks({ ...parts, ...open, set, writes }));
    open.leafId = this.#store.entries.leaf(this.#id);
  }

  close(): void {
    void this.#open?.process.close();
    this.#open = undefined;
  }

  async #openWith(set: ExtensionSet, setup: SessionSetup, { broker, models }: RunParts): Promise<Open | undefined> {
    if (set.isEmpty) return void this.close();

    const { narrowBoundary, withoutUntrustedServers } = await import("./launch.ts");
    const { home, isDeclared } = set.parts;
    const { hosts, resources } = broker;
    const { signal } = broker.run;
    const { extra } = this.#store.leadOf(broker.run.conversation());
    const keeps = findHome(home, set.loadable, projectOf(extra) ?? extra.workspace);
    const narrowed = narrowBoundary(home, broker.boundary(), keeps, set.loadable);
    const boundary = withoutUntrustedServers(narrowed, set.loadable, set.workspace?.trusted);
    const masks = await findMasks(boundary);
    const { folders, lent, writable } = boundary;
    const wanted = {
      set,
      setup: JSON.stringify([setup, resources.commands, hosts.services(), folders, lent, writable, masks, keeps]),
      leafId: this.#store.entries.leaf(this.#id),
    };
    const kept = this.#open;
    const isInStep = kept?.set === set && kept.setup === wanted.setup && kept.leafId === wanted.leafId;
    if (isInStep && kept.leafId && kept.process.alive && !kept.process.isOutdated) return kept;

    this.close();
    const offered = await offeredModels(models, isDeclared);
    const process = await set.start({ ...keeps, boundary, hosts, compiles: false }, masks);
    if (!process || signal.aborted) return void process?.close();

    const endIfExposed = async (): Promise<void> => {
      const cause = await this.#findExposure(boundary, masks).catch(causeOf);
      if (cause) await process.kill(exitFailure(say("extensions.exposed", { cause })));
    };
    if (boundary.denials.length + writable.length > 0) void keepLooking(endIfExposed, () => !process.alive);

    const open = { ...wanted, leafId: null, process, offered, endIfExposed };
    this.#open = open;
    for (const part of inParts(this.#store.entries.all(this.#id))) await process.request("history", part);
    const skills = resources.commands.filter(({ kind }) => kind === "skill");
    const surroundings = { models: offered, skills, trusted: set.workspace?.trusted ?? false };
    await process.request("open", { setup, surroundings, leafId: wanted.leafId });
    return open;
  }

  /** A sandbox is fixed at its start, while the mode changes, and denied files come and go. */
  async #findExposure(boundary: Boundary, masks: Mask[]): Promise<Text | undefined> {
    const canWrite = boundary.writable.length > 0;
    if (canWrite && this.#store.conversation(this.#id).extra.sessionMode === "plan") return say("extensions.planBegan");
    return inView(boundary.view, () => findExposure(boundary, masks));
  }
}

/** Nothing, unless they may write. */
async function watchWrites(broker: RunBroker, { loadable, parts }: ExtensionSet): Promise<WriteWatch | undefined> {
  const writable = loadable.flatMap((extension) => extension.writable);
  if (writable.length === 0 || broker.boundary().readOnly) return undefined;

  const { WriteWatch } = await import("./write-watch.ts");
  return new WriteWatch(broker, writable, parts.jobs);
}

function tellOfFaults(broker: RunBroker, set: ExtensionSet, process: ExtensionProcess | undefined): void {
  const summary = set.summarise(process?.report ?? []);
  diagnoseCommands(broker, summary);

  const { home: own, workspace: theirs } = Object.groupBy(set.loadable, ({ source }) => source);
  if (own && theirs && Object.keys(listSettings(set.parts.home).stamps).length > 0) {
    const message = say("extensions.withoutSettings", { names: theirs.map(({ name }) => name).join(", ") });
    broker.run.warn({ layer: "extension", code: "CONFLICT", message });
  }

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
