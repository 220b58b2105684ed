import type { Flags } from "../../../protocol/extensions.ts";
import { toFailure } from "../../../protocol/failure.ts";
import { type ExtensionSpec, type Loaded, Report } from "../../../protocol/pipe/extensions.ts";
import type { Log } from "../../base/log/log.ts";
import type { Waits } from "../../run/waits.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { WorkerBundle } from "./bundle.ts";
import type { Member } from "./members.ts";
import { OwnWorker } from "./own-worker.ts";
import { type OwnNames, type Summary, summarise } from "./summary.ts";

const START_TIMEOUT_MS = 60_000;

export interface LoadoutParts {
  sandbox: Sandbox;
  log: Log;
  waits: Waits;
  ownNames: OwnNames;
  /** From the command line. They replace those of the settings. */
  flags: Flags;
  workers: Set<OwnWorker>;
  closed: AbortSignal;
  findBundle(): Promise<WorkerBundle>;
  reload(): void;
}

/** A set of extensions as they stand on disk and in the settings. A change in either makes another. */
export class Loadout {
  readonly parts: LoadoutParts;
  readonly #members: Member[];
  #report: Promise<Loaded[]> | undefined;

  constructor(members: Member[], parts: LoadoutParts) {
    this.#members = members;
    this.parts = parts;
  }

  get isEmpty(): boolean {
    return this.#loadable().length === 0;
  }

  get hasCritical(): boolean {
    return this.#members.some(({ config }) => config.enabled && config.critical);
  }

  summarise(report: Loaded[]): Summary {
    return summarise(this.#members, report, this.parts.ownNames);
  }

  versionOf(key: string): string {
    return this.#members.find((member) => member.key === key)?.version ?? "unknown";
  }

  /** What they offer. Unless a conversation has loaded them already, a worker is started just to see. */
  async inspect(): Promise<Summary> {
    this.#report ??= this.start("/").then(
      async (own) => {
        await own?.worker.kill();
        return own?.report ?? [];
      },
      (error) => {
        this.#report = undefined;
        throw error;
      },
    );
    return this.summarise(await this.#report);
  }

  /** An extension that hangs or ends the worker as it loads is left out of the next. Nothing, if none is left. */
  async start(cwd: string): Promise<OwnWorker | undefined> {
    while (!this.isEmpty) {
      const members = this.#loadable();
      const own = await this.#spawn(members);
      try {
        await own.worker.handshake(START_TIMEOUT_MS);
        const extensions = members.map((member) => this.#toSpec(member));
        own.report = Report.parse(await own.worker.pipe.request("extend", { extensions, cwd }));
        this.#report = Promise.resolve(own.report);
        return own;
      } catch (error) {
        await own.worker.kill();
        const culprit = members.find(({ key }) => key === own.suspect);
        if (!culprit || this.parts.closed.aborted) throw error;
        culprit.error = toFailure(error).message;
      }
    }
    return undefined;
  }

  #loadable(): Member[] {
    return this.#members.filter(({ config, error }) => config.enabled && !error);
  }

  async #spawn(members: Member[]): Promise<OwnWorker> {
    const { sandbox, log, workers, closed, findBundle } = this.parts;
    const { script, folder } = await findBundle();
    closed.throwIfAborted();

    const writable = members.flatMap((member) => member.writable);
    const readable = new Set([folder, ...members.flatMap((member) => member.readable)]).difference(new Set(writable));
    const network = members.some(({ config }) => config.network);

    const own = new OwnWorker(sandbox.startWorker(script, [...readable], { writable, network }), members, log);
    workers.add(own);
    void own.worker.exited.then(() => workers.delete(own));
    return own;
  }

  #toSpec({ key, name, entries, piRange, config }: Member): ExtensionSpec {
    return { key, name, entries, piRange, critical: config.critical, flags: { ...config.flags, ...this.parts.flags } };
  }
}
