import { BelayError, type Failure } from "../../protocol/failure.ts";
import { Mode } from "../../protocol/permission.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import type { Store } from "../store/store.ts";
import { KNOWN_AGENTS } from "./acp/known-agents.ts";
import type { AgentDriver, AgentSource } from "./driver.ts";
import { ownHistory } from "./external/history.ts";

/** The agents as they are at this moment. Of two with one id, the first counts. */
export function listDrivers(sources: AgentSource[]): AgentDriver[] {
  const drivers = sources.flatMap((source) => (typeof source === "function" ? source() : [source]));
  return drivers.filter((driver) => driver === drivers.find(({ info }) => info.id === driver.info.id));
}

export function noSuchAgent(id: string, listed: AgentDriver[]): Failure {
  const usable = listed.flatMap(({ info }) => (info.problem ? [] : info.id)).join(", ");
  const install = KNOWN_AGENTS[id]?.install;
  const hint = install ? say("agents.installOrUse", { install, usable }) : say("agents.useOneOf", { choices: usable });
  return worded({ layer: "usage", code: "NO_SUCH_AGENT", message: say("agents.noAgent", { id }), hint });
}

/** Stands in for an agent that has gone, so that its conversations can still be read, recovered, rewound and deleted. */
export function goneDriver(store: Store, id: string): AgentDriver {
  const problem: Failure = worded({
    layer: "config",
    code: "AGENT_MISSING",
    message: say("agents.gone", { id }),
    hint: say("agents.reinstall"),
  });

  return {
    info: { id, name: id, modes: Mode.options, abilities: [], problem },
    history: ownHistory(store),
    chooseModel: () => Promise.reject(new BelayError(problem)),
    open: () => ({ usable: false, run: async () => problem, close() {} }),
    async close() {},
  };
}
