import { Mode } from "../../../protocol/permission.ts";
import { Ability } from "../../../protocol/status.ts";
import type { Extensions } from "../../addons/extensions/extensions.ts";
import type { Home } from "../../base/home.ts";
import type { Log } from "../../base/log/log.ts";
import type { Models } from "../../models/models.ts";
import type { Meter } from "../../run/meter.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Store } from "../../store/store.ts";
import type { AgentDriver } from "../driver.ts";
import { builtinHistory } from "./history.ts";
import type { WorkerPool } from "./pool.ts";
import { BuiltinRuntime } from "./runtime.ts";

export interface BuiltinParts {
  home: Home;
  store: Store;
  extensions: Pick<Extensions, "forRun">;
  models: Models;
  meter: Meter;
  sandbox: Sandbox;
  log: Log;
  workers: WorkerPool;
}

/** Belay's own agent: Pi's loop in a worker that asks the host for every model call and every tool call. */
export function builtinDriver(parts: BuiltinParts): AgentDriver {
  return {
    info: { id: "builtin", name: "Belay", modes: Mode.options, abilities: Ability.options },
    chooseModel: async (ref) => (await parts.models.resolve(ref)).choice,
    open: (id) => new BuiltinRuntime(id, parts.workers, parts),
    history: builtinHistory(parts.store),
    close: () => parts.workers.close(),
  };
}
