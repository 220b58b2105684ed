import type { Rule } from "../../../protocol/config.ts";
import type { Flags } from "../../../protocol/extensions.ts";
import { toFailure } from "../../../protocol/failure.ts";
import type { ExtensionSpec, Loaded } from "../../../protocol/pipe/extensions.ts";
import type { Log } from "../../base/log/log.ts";
import { verifyExtensionsProgram } from "../../base/manifest.ts";
import type { RunHosts } from "../../broker/hosts.ts";
import type { Waits } from "../../run/waits.ts";
import type { Mask } from "../../sandbox/access.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Installed } from "./installed.ts";
import { extensionGate } from "./network.ts";
import type { ExtensionProcess } from "./process.ts";
import { type OwnNames, type Summary, summarise } from "./summary.ts";

export interface SetParts {
  distFolder: string;
  sandbox: Sandbox;
  log: Log;
  waits: Waits;
  rules(): Rule[];
  ownNames: OwnNames;
  /** From the command line. They replace those of the settings. */
  flags: Flags;
  processes: Set<ExtensionProcess>;
  closed: AbortSignal;
  reload(): void;
}

/** A set of extensions as they stand on disk and in the settings. A change in either makes another. */
export class ExtensionSet {
  readonly parts: SetParts;
  readonly #extensions: Installed[];
  #report: Promise<Loaded[]> | undefined;

  constructor(extensions: Installed[], parts: SetParts) {
    this.#extensions = extensions;
    this.parts = parts;
  }

  get isEmpty(): boolean {
    return this.#loadable().length === 0;
  }

  get usesNetwork(): boolean {
    return this.#loadable().some(({ config }) => config.network);
  }

  /** What the person has let them open. */
  get grantedPaths(): string[] {
    const granted = this.#loadable().filter(({ config }) => config.read.length + config.write.length > 0);
    return granted.flatMap(({ readable, writable }) => [...readable, ...writable]);
  }

  get hasCritical(): boolean {
    return this.#extensions.some(({ config }) => config.enabled && config.critical);
  }

  summarise(report: Loaded[]): Summary {
    return summarise(this.#extensions, report, this.parts.ownNames);
  }

  versionOf(key: string): string {
    return this.#extensions.find((extension) => extension.key === key)?.version ?? "unknown";
  }

  /** What they offer. Unless a conversation has loaded them already, a process is started just to see. */
  async inspect(): Promise<Summary> {
    this.#report ??= this.start("/").then(
      async (process) => {
        await process?.kill();
        return process?.report ?? [];
      },
      (error) => {
        this.#report = undefined;
        throw error;
      },
    );
    return this.summarise(await this.#report);
  }

  /** An extension that hangs or ends the process as it loads is left out of the next. Nothing, if none is left. */
  async start(cwd: string, hosts?: RunHosts, masks: Mask[] = []): Promise<ExtensionProcess | undefined> {
    while (!this.isEmpty) {
      const loadable = this.#loadable();
      const process = await this.#spawn(loadable, hosts, masks);

      try {
        await process.handshake();
        process.report = await process.request("load", { extensions: loadable.map((one) => this.#toSpec(one)), cwd });
        this.#report = Promise.resolve(process.report);
        return process;
      } catch (error) {
        await process.kill();
        const culprit = loadable.find(({ key }) => key === process.suspect);
        if (!culprit || this.parts.closed.aborted) throw error;
        culprit.error = toFailure(error).message;
      }
    }
    return undefined;
  }

  #loadable(): Installed[] {
    return this.#extensions.filter(({ config, error }) => config.enabled && !error);
  }

  async #spawn(extensions: Installed[], hosts: RunHosts | undefined, masks: Mask[]): Promise<ExtensionProcess> {
    const { distFolder, sandbox, log, rules, processes, closed } = this.parts;
    const { ExtensionProcess } = await import("./process.ts");
    const { script, folder } = await verifyExtensionsProgram(distFolder);
    const lease = this.usesNetwork ? await sandbox.connect?.(extensionGate(rules, hosts)) : undefined;
    if (closed.aborted) lease?.release();
    closed.throwIfAborted();

    const writable = extensions.flatMap((extension) => extension.writable);
    const readable = new Set([folder, ...extensions.flatMap((extension) => extension.readable)]);
    const granted = { writable, masks, link: lease?.link };
    const child = sandbox.startWorker(script, [...readable.difference(new Set(writable))], granted);
    void child.exited.then(lease?.release);

    const process = new ExtensionProcess(child, extensions, log);
    processes.add(process);
    void process.exited.then(() => processes.delete(process));
    return process;
  }

  #toSpec({ key, name, entries, piRange, config }: Installed): ExtensionSpec {
    return { key, name, entries, piRange, critical: config.critical, flags: { ...config.flags, ...this.parts.flags } };
  }
}
