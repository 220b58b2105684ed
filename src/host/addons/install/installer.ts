import { mkdirSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import pLimit from "p-limit";
import { say } from "../../../protocol/phrases/say.ts";
import type { Added, Addition } from "../../../protocol/skills.ts";
import type { Settings } from "../../base/config/settings.ts";
import { addonFolders, type Home } from "../../base/home.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { removeOwnFolders, type Sandbox } from "../../sandbox/sandbox.ts";
import { type Fetched, failed, fetchSource, type Staging } from "./fetch.ts";
import { addPackage, removePackage } from "./packages.ts";
import { addSkills, removeSkill } from "./skills.ts";
import { parseSource, plainName, type Source } from "./source.ts";

const TIMEOUT_MS = 15 * 60_000;
const PREFIX = "install-";

export interface InstallParts {
  home: Home;
  settings: Settings;
  sandbox: Sandbox;
  env: NodeJS.ProcessEnv;
  version: string;
}

type Request = Omit<Addition, "source"> & {
  /** As typed, or an archive that is being sent. */
  source: string | { name: string; stream: ReadableStream<Uint8Array> };
  /** Where a relative path starts. By default, in the person's home folder. */
  cwd?: string;
};

/** Adds skills and packages to Belay's home, and removes them. An addition that fails leaves nothing behind. */
export class Installer {
  readonly #parts: InstallParts;
  readonly #closing = new AbortController();
  /** Two additions must not race for one name. */
  readonly #inTurn = pLimit(1);

  constructor(parts: InstallParts) {
    this.#parts = parts;
  }

  addSkills(request: Request): Promise<Added> {
    return this.#inTurn(() =>
      this.#stage(request, false, (fetched, staging) => addSkills(this.#parts.home, fetched, staging, request)),
    );
  }

  removeSkill(name: string): Promise<string> {
    return removeSkill(this.#parts.home, name);
  }

  addExtension(request: Request): Promise<Added> {
    return this.#inTurn(() =>
      this.#stage(request, true, (fetched, staging) => addPackage(this.#parts, fetched, staging, request)),
    );
  }

  removeExtension(name: string): Promise<string> {
    return removePackage(this.#parts, name);
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.#inTurn(() => {});
  }

  async #stage(
    { source: given, cwd }: Request,
    npm: boolean,
    work: (fetched: Fetched, staging: Staging) => Promise<Added>,
  ): Promise<Added> {
    const { home, env, version } = this.#parts;
    const { userHome } = home;
    const source: Source =
      typeof given === "string"
        ? parseSource(given, { cwd: cwd ?? userHome, userHome, npm })
        : { kind: "upload", stream: given.stream, name: plainName(given.name) };

    const own = addonFolders(home, PREFIX + crypto.randomUUID());
    mkdirSync(own.workspace, { recursive: true, mode: 0o700 });
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    const signal = AbortSignal.any([timeout, this.#closing.signal]);
    const staging = { own, folder: own.workspace, env, userAgent: `belay/${version}`, signal };
    try {
      await this.#sweep(dirname(own.root));
      return await work(await fetchSource(source, staging), staging);
    } catch (error) {
      throw timeout.aborted ? failed(say("install.tooSlow", { minutes: TIMEOUT_MS / 60_000 })) : error;
    } finally {
      await removeOwnFolders(own);
    }
  }

  /** Removes what a killed process has left. */
  async #sweep(folder: string): Promise<void> {
    for (const name of readdirSync(folder).filter((name) => name.startsWith(PREFIX))) {
      const changedAt = inspect(join(folder, name))?.mtimeMs ?? Date.now();
      if (Date.now() - changedAt > 2 * TIMEOUT_MS) await removeOwnFolders(addonFolders(this.#parts.home, name));
    }
  }
}
