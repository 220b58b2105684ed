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
import type { AgentLaunch, AgentProcess } from "./process.ts";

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
export interface Launcher {
  conversationId: ConversationId;
  startProcess(launch: AgentLaunch): Promise<AgentProcess>;
}

/**
 * What the drivers of all agents that run as programs have in common. A runtime's code is loaded with its first run, so
 * an agent that is not used costs no time at start-up.
 */
export function externalDriver(
  { store, sandbox, log }: ExternalParts,
  agent: string,
  loadRuntime: (launcher: Launcher) => Promise<AgentRuntime>,
): Pick<AgentDriver, "history" | "open" | "close"> {
  const exits = new Set<Promise<void>>();

  async function start(conversationId: ConversationId, launch: AgentLaunch): Promise<AgentProcess> {
    const { startAgentProcess } = await import("./process.ts");
    const process = await startAgentProcess(sandbox, launch);
    const exit = process.ended.then((code) => {
      exits.delete(exit);
      log.info({ agent, conversationId, code, stderr: process.stderrTail() }, "an agent's process ended");
    });
    exits.add(exit);
    return process;
  }

  function open(conversationId: ConversationId): AgentRuntime {
    let runtime: AgentRuntime | undefined;
    return {
      get usable() {
        return runtime?.usable ?? true;
      },
      async run(...parameters) {
        runtime ??= await loadRuntime({ conversationId, startProcess: (launch) => start(conversationId, launch) });
        return runtime.run(...parameters);
      },
      close: () => runtime?.close(),
    };
  }

  return { history: ownHistory(store), open, close: async () => void (await Promise.all(exits)) };
}
