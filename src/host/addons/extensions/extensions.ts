import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { ExtensionConfig, type ExtensionListing, type Flags } from "../../../protocol/extensions.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { REPLACEABLE_TOOLS } from "../../../protocol/pipe/extensions.ts";
import { changesBetween, mergeEdits } from "../../base/config/merge.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { ResourceSource } from "../../broker/broker.ts";
import { HOSTED, SERVERS } from "../../models/providers.ts";
import type { DeclaredRoutes } from "../../models/routes.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import type { Store } from "../../store/store.ts";
import { toolNames } from "../../tools/registry.ts";
import type { Trust } from "../trust/trust.ts";
import { ExtensionSet, type SetParts } from "./extension-set.ts";
import { settingsHome } from "./homes.ts";
import { extensionsFolder, listInstalled, PI_FOLDER } from "./installed.ts";
import { ExtensionSession } from "./session.ts";
import type { Summary } from "./summary.ts";
import { diagnose } from "./summary.ts";

const KEPT_SETS = 50;
/** How long a list of models waits for the extensions to load. */
const HURRIED_MS = 3000;
const UNCONFINED = say("extensions.unconfined");

export interface Extensions {
  /** No agent takes part in a typed command, and still a critical extension that does not load must block it. */
  resources: ResourceSource;
  openSession(store: Store, id: ConversationId): ExtensionSession;
  routes: DeclaredRoutes;
  list(workspace?: string): Promise<ExtensionListing>;
  configure(key: string, config: ExtensionConfig, base?: ExtensionConfig): void;
  /** For this process, over those of the settings. */
  setFlags(flags: Flags): void;
  /** A run that is going keeps the extensions that it has. */
  reload(): void;
  close(): Promise<void>;
}

interface ExtensionParts extends Pick<SetParts, "sandbox" | "log" | "distFolder" | "home" | "jobs"> {
  settings: Settings;
  trust: Pick<Trust, "admitted" | "denials">;
}

export function createExtensions({ home, settings, trust, ...rest }: ExtensionParts): Extensions {
  const sets = new Map<string, ExtensionSet>();
  const closing = new AbortController();
  let declared: Summary["routes"] = {};

  const parts: SetParts = {
    ...rest,
    home,
    rules: (workspace) => [...settings.current().rules, ...trust.denials(workspace ? [workspace] : [])],
    isDeclared: (route) => Object.hasOwn(declared, route),
    flags: {},
    processes: new Set(),
    closed: closing.signal,
    reload: () => sets.clear(),
    ownNames: {
      isTool: (name) => name.startsWith("mcp__") || (toolNames().includes(name) && !REPLACEABLE_TOOLS.includes(name)),
      isRoute: (id) =>
        Object.hasOwn(settings.current().routes, id) || HOSTED.has(id) || SERVERS.some((server) => server.id === id),
    },
  };

  async function findSet(path?: string): Promise<ExtensionSet> {
    const workspace = path === undefined ? undefined : { path, ...(await trust.admitted(path)) };
    const config = settings.current();
    const installed = listInstalled(home, config.extensions, workspace);
    if (parts.sandbox.status.kind === "none" && config.sandbox.askWhenUnconfined) {
      for (const extension of installed) extension.error ??= UNCONFINED;
    }

    const place = workspace && { path: workspace.path, trusted: workspace.skillFolders.length > 0 };
    const stamp = JSON.stringify([installed, place, parts.flags]);
    const set = sets.get(stamp) ?? new ExtensionSet(installed, place, parts);
    sets.delete(stamp);
    sets.set(stamp, set);
    for (const old of [...sets.keys()].slice(0, -KEPT_SETS)) sets.delete(old);
    return set;
  }

  async function learnRoutes(): Promise<void> {
    try {
      declared = (await (await findSet()).inspect()).routes;
    } catch (error) {
      parts.log.warn({ err: error }, "could not learn the extensions' routes");
    }
  }

  return {
    async resources(run) {
      const { type, extra } = run.conversation();
      if (type !== "builtin" || run.kind !== "shell") return {};

      const set = await findSet(extra.workspace);
      if (!set.isEmpty && !set.hasCritical) return {};
      return { blocked: diagnose(run, await set.inspect(), parts.flags) };
    },

    openSession: (store, id) => new ExtensionSession(store, id, findSet),

    routes: {
      current: () => declared,
      learn: (hurried) =>
        new Promise((resolve) => {
          if (hurried) setTimeout(resolve, HURRIED_MS).unref();
          void learnRoutes().then(resolve);
        }),
    },

    async list(workspace) {
      const set = await findSet(workspace && (await resolveFolder(home, workspace)));
      const { extensions, conflicts } = await set.inspect();
      const settingsFolder = join(settingsHome(home), PI_FOLDER);
      if (extensions.length > 0) mkdirSync(settingsFolder, { recursive: true, mode: 0o700 });
      return { folder: extensionsFolder(home), settingsFolder, extensions, conflicts };
    },

    configure(key, wanted, base) {
      settings.update(({ extensions }) => {
        const path = ["extensions", key];
        const current = Object.hasOwn(extensions, key) ? extensions[key] : ExtensionConfig.parse({});
        return changesBetween(path, current, mergeEdits(path, { base: base ?? current, wanted, current }));
      });
    },
    setFlags: (flags) => void Object.assign(parts.flags, flags),
    reload: parts.reload,

    async close() {
      closing.abort();
      await Promise.all(Array.from(parts.processes, (process) => process.close()));
    },
  };
}
