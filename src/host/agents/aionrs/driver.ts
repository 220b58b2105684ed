import { BelayError } from "../../../protocol/failure.ts";
import { Mode } from "../../../protocol/permission.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { Log } from "../../base/log/log.ts";
import type { Models, ResolvedModel } from "../../models/models.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Store } from "../../store/store.ts";
import type { AgentDriver } from "../driver.ts";
import type { ModelEndpoint } from "../endpoint/endpoint.ts";
import { ownHistory } from "../own-history.ts";
import { findAionrs, missingAionrs } from "./find.ts";
import type { Pipe } from "./pipe.ts";
import { AionrsRuntime } from "./runtime.ts";

const REFUSED_PLATFORMS = ["gemini-with-google-auth"];

export interface AionrsParts {
  home: Home;
  env: NodeJS.ProcessEnv;
  settings: Settings;
  store: Store;
  models: Models;
  endpoint: ModelEndpoint;
  sandbox: Sandbox;
  log: Log;
}

/** What the runtimes of all conversations have in common. */
export interface Shared extends AionrsParts {
  /** As the latest process to start has stated them. */
  modes: Mode[];
  running: Set<Pipe>;
  resolveModel(ref: string | undefined): Promise<ResolvedModel>;
}

/** aionrs: one process for each conversation, spoken to in JSON Lines. */
export function aionrsDriver(parts: AionrsParts): AgentDriver {
  const { home, env, store, models } = parts;
  const shared: Shared = { ...parts, modes: Mode.options, running: new Set(), resolveModel };

  async function resolveModel(ref: string | undefined): Promise<ResolvedModel> {
    const model = await models.resolve(ref);
    const { id, platform } = model.choice;
    if (!REFUSED_PLATFORMS.includes(platform)) return model;

    const message = `aionrs cannot use the route "${id}", whose platform is ${platform}.`;
    throw new BelayError({ layer: "usage", code: "NOT_SUPPORTED", message, hint: "Pick a model of another route." });
  }

  return {
    get info() {
      return {
        id: "aionrs",
        name: "aionrs",
        modes: shared.modes,
        abilities: ["thinking" as const],
        problem: findAionrs(env, home.userHome) ? undefined : missingAionrs(env),
        refusedPlatforms: REFUSED_PLATFORMS,
        ownTools: { neverAsk: ["Read", "Glob", "Grep"] },
      };
    },
    history: ownHistory(store),
    chooseModel: async (ref) => (await resolveModel(ref)).choice,
    open: (id) => new AionrsRuntime(id, shared),
    async close() {
      await Promise.all([...shared.running].map((pipe) => pipe.stop()));
    },
  };
}
