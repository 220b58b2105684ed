import { join } from "node:path";
import type { Rule } from "../../../protocol/config.ts";
import type { Flags } from "../../../protocol/extensions.ts";
import { toFailure } from "../../../protocol/failure.ts";
import { textIn } from "../../../protocol/phrases/say.ts";
import type { ExtensionSpec, Loaded } from "../../../protocol/pipe/extensions.ts";
import type { Mask } from "../../sandbox/access.ts";
import type { JobTable } from "../../sandbox/jobs.ts";
import { type Installed, isLoadable } from "./installed.ts";
import { knownPackage } from "./known-packages.ts";
import type { LaunchParts, Placement } from "./launch.ts";
import type { ExtensionProcess } from "./process.ts";
import { type OwnNames, type Summary, summarise } from "./summary.ts";

export interface SetParts extends LaunchParts {
  /** The person's, and the deny rules of the workspace. */
  rules(workspace?: string): Rule[];
  isDeclared(route: string): boolean;
  ownNames: OwnNames;
  jobs?: Pick<JobTable, "running">;
  /** From the command line. They replace those of the settings. */
  flags: Flags;
  processes: Set<ExtensionProcess>;
  closed: AbortSignal;
  reload(): void;
}

/** A set of extensions as they stand on disk and in the settings. A change in either makes another. */
export class ExtensionSet {
  readonly parts: SetParts;
  readonly workspace: { path: string; trusted: boolean } | undefined;
  readonly #extensions: Installed[];
  #report: Promise<Loaded[]> | undefined;

  constructor(extensions: Installed[], workspace: ExtensionSet["workspace"], parts: SetParts) {
    this.workspace = workspace;
    this.#extensions = extensions;
    this.parts = parts;
  }

  get isEmpty(): boolean {
    return this.loadable.length === 0;
  }

  get loadable(): Installed[] {
    return this.#extensions.filter(isLoadable);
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
    this.#report ??= this.#startAlone().then(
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
  async start(placement: Placement, masks?: Mask[]): Promise<ExtensionProcess | undefined> {
    const { home, processes, closed } = this.parts;
    const { launch } = await import("./launch.ts");

    while (!this.isEmpty) {
      const { loadable } = this;
      closed.throwIfAborted();
      const process = await launch(this.parts, loadable, placement, masks);
      processes.add(process);
      void process.exited.then(() => processes.delete(process));

      try {
        closed.throwIfAborted();
        await process.handshake();
        process.report = await process.request("load", {
          extensions: loadable.map((one) => this.#toSpec(one)),
          cwd: placement.boundary.workspace,
          compiledFolder: placement.compiledFolder,
          settings: placement.settings,
          templatesFolder: join(home.root, "prompts"),
        });
        this.#report = Promise.resolve(process.report);
        return process;
      } catch (error) {
        await process.kill();
        const culprit = loadable.find(({ key }) => key === process.suspect);
        if (!culprit || closed.aborted) throw error;
        culprit.error = textIn(toFailure(error), "message");
      }
    }
    return undefined;
  }

  async #startAlone(): Promise<ExtensionProcess | undefined> {
    if (this.isEmpty) return undefined;

    const { placeAlone, withoutUntrustedServers } = await import("./launch.ts");
    const path = this.workspace?.path;
    const placement = placeAlone(this.parts.home, this.loadable, this.parts.rules(path), path);
    const boundary = withoutUntrustedServers(placement.boundary, this.loadable, this.workspace?.trusted);
    return this.start({ ...placement, boundary });
  }

  #toSpec({ key, name, entries, piRange, packageName, config }: Installed): ExtensionSpec {
    const flags = { ...config.flags, ...this.parts.flags };
    const { defaults } = knownPackage(packageName);
    return { key, name, entries, piRange, critical: config.critical, flags, defaults };
  }
}
