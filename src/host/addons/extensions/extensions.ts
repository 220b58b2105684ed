import type { DialogAnswer, ExtensionConfig, ExtensionListing, Flags } from "../../../protocol/extensions.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ResourceSource } from "../../broker/resources.ts";
import { HOSTED, SERVERS } from "../../models/providers.ts";
import type { DeclaredRoutes } from "../../models/routes.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { toolNames } from "../../tools/registry.ts";
import type { Trust } from "../trust/trust.ts";
import { diagnose } from "./diagnostics.ts";
import { Loadout, type LoadoutParts } from "./loadout.ts";
import { extensionsFolder, listMembers } from "./members.ts";
import type { Summary } from "./summary.ts";

const KEPT_LOADOUTS = 50;
/** How long a list of models waits for the extensions to load. */
const HURRIED_MS = 3000;
const UNCONFINED =
  "There is no sandbox here, so it would have all your rights. To accept that, set sandbox.askWhenUnconfined to false.";

export interface Extensions {
  /** No agent takes part in a typed command, and still a critical extension that does not load must block it. */
  resources: ResourceSource;
  /** The extensions of a run of the built-in agent, if it has any. */
  forRun(broker: RunBroker): Promise<Loadout | undefined>;
  routes: DeclaredRoutes;
  list(workspace?: string): Promise<ExtensionListing>;
  configure(key: string, config: ExtensionConfig): void;
  /** For this process, over those of the settings. */
  setFlags(flags: Flags): void;
  /** A run that is going keeps the extensions that it has. */
  reload(): void;
  answer(conversationId: ConversationId, dialogId: string, answer: DialogAnswer): void;
  close(): Promise<void>;
}

interface ExtensionParts extends Pick<LoadoutParts, "sandbox" | "waits" | "log" | "findBundle"> {
  home: Home;
  settings: Settings;
  trust: Pick<Trust, "admitted">;
}

export function createExtensions({ home, settings, trust, ...rest }: ExtensionParts): Extensions {
  const loadouts = new Map<string, Loadout>();
  const closing = new AbortController();
  let declared: Summary["routes"] = {};

  const parts: LoadoutParts = {
    ...rest,
    flags: {},
    workers: new Set(),
    closed: closing.signal,
    reload: () => loadouts.clear(),
    ownNames: {
      isTool: (name) => name.startsWith("mcp__") || toolNames().includes(name),
      isRoute: (id) =>
        Object.hasOwn(settings.current().routes, id) || HOSTED.has(id) || SERVERS.some((server) => server.id === id),
    },
  };

  async function findLoadout(path?: string): Promise<Loadout> {
    const workspace = path === undefined ? undefined : { path, ...(await trust.admitted(path)) };
    const config = settings.current();
    const members = listMembers(home, config.extensions, workspace);
    if (parts.sandbox.status.kind === "none" && config.sandbox.askWhenUnconfined) {
      for (const member of members) member.error ??= UNCONFINED;
    }

    const stamp = JSON.stringify([members, parts.flags]);
    const loadout = loadouts.get(stamp) ?? new Loadout(members, parts);
    loadouts.delete(stamp);
    loadouts.set(stamp, loadout);
    for (const old of [...loadouts.keys()].slice(0, -KEPT_LOADOUTS)) loadouts.delete(old);
    return loadout;
  }

  async function learnRoutes(): Promise<void> {
    try {
      declared = (await (await findLoadout()).inspect()).routes;
    } catch (error) {
      parts.log.warn({ err: error }, "could not learn the extensions' routes");
    }
  }

  return {
    async resources(scope) {
      const { type, extra } = scope.conversation();
      if (type !== "builtin" || scope.kind !== "shell") return {};

      const loadout = await findLoadout(extra.workspace);
      if (!loadout.isEmpty && !loadout.hasCritical) return {};
      return { blocked: diagnose(scope, await loadout.inspect(), parts.flags) };
    },

    async forRun(broker) {
      const loadout = await findLoadout(broker.run.conversation().extra.workspace);
      if (!loadout.isEmpty) return loadout;

      const blocked = diagnose(broker.run, await loadout.inspect(), parts.flags);
      if (blocked) broker.block(blocked);
      return undefined;
    },

    routes: {
      current: () => declared,
      learn: (hurried) =>
        new Promise((resolve) => {
          if (hurried) setTimeout(resolve, HURRIED_MS).unref();
          void learnRoutes().then(resolve);
        }),
    },

    async list(workspace) {
      const loadout = await findLoadout(workspace && (await resolveFolder(home, workspace)));
      const { extensions, conflicts } = await loadout.inspect();
      return { folder: extensionsFolder(home), extensions, conflicts };
    },

    configure: (key, config) => void settings.update(() => [{ path: ["extensions", key], value: config }]),
    setFlags: (flags) => void Object.assign(parts.flags, flags),
    reload: parts.reload,
    answer: (conversationId, id, answer) => parts.waits.answer(conversationId, "dialog", id, answer),

    async close() {
      closing.abort();
      await Promise.all(Array.from(parts.workers, (own) => own.retire()));
    },
  };
}
