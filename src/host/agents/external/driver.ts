import type { ConversationId } from "../../../protocol/ids.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { Log } from "../../base/log/log.ts";
import type { Models } from "../../models/models.ts";
import type { Meter } from "../../run/meter.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Store } from "../../store/store.ts";
import type { AgentDriver, AgentRuntime } from "../driver.ts";
import { ownHistory } from "./history.ts";

export interface ExternalParts {
  home: Home;
  env: NodeJS.ProcessEnv;
  settings: Settings;
  store: Store;
  models: Models;
  meter: Meter;
  sandbox: Sandbox;
  log: Log;
}

/** What a runtime is given for its one conversation. */
export interface RuntimeContext {
  agentId: string;
  conversationId: ConversationId;
  /** One for each of the agent's processes that has not ended. */
  exits: Set<Promise<void>>;
}

/**
 * What the drivers of all agents that run as programs have in common. A runtime's code is loaded with its first run, so
 * an agent that is not used costs no time at start-up.
 */
export function externalDriver(
  store: Store,
  agentId: string,
  loadRuntime: (context: RuntimeContext) => Promise<AgentRuntime>,
): Pick<AgentDriver, "history" | "open" | "close"> {
  const exits = new Set<Promise<void>>();

  function open(conversationId: ConversationId): AgentRuntime {
    let runtime: AgentRuntime | undefined;
    return {
      get usable() {
        return runtime?.usable ?? true;
      },
      async run(...parameters) {
        runtime ??= await loadRuntime({ agentId, conversationId, exits });
        return runtime.run(...parameters);
      },
      close: () => runtime?.close(),
    };
  }

  return { history: ownHistory(store), open, close: async () => void (await Promise.all(exits)) };
}
