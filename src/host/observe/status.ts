import { existsSync } from "node:fs";
import type { Status } from "../../protocol/api.ts";
import { BelayError } from "../../protocol/failure.ts";
import type { AgentSource } from "../agents/driver.ts";
import { listDrivers } from "../agents/sources.ts";
import type { Home } from "../base/home.ts";
import type { Models } from "../models/models.ts";
import { resolveFolder } from "../sandbox/boundary/folders.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Store } from "../store/store.ts";

const RECENT_FOLDERS = 8;

interface StatusParts {
  version: string;
  home: Home;
  store: Store;
  models: Models;
  sandbox: Sandbox;
  drivers: AgentSource[];
}

export async function readStatus({
  version,
  home,
  store,
  models,
  sandbox,
  drivers,
}: StatusParts): Promise<Omit<Status, "defaultMode">> {
  const startedIn = await resolveFolder(home, process.cwd()).catch(() => "");
  const folders = new Set([startedIn, ...store.conversations.recentWorkspaces(RECENT_FOLDERS)]);

  return {
    version,
    userHome: home.userHome,
    sandbox: sandbox.status,
    agents: listDrivers(drivers).map(({ info }) => info),
    recentFolders: [...folders].filter((folder) => existsSync(folder)),
    ...(await readRoutes(models)),
  };
}

/** A mistake in the configuration must not keep the page from loading, since the page is where it is shown. */
async function readRoutes(models: Models): Promise<Pick<Status, "routes" | "defaultModel" | "configFailure">> {
  try {
    return { routes: await models.setup.listRoutes(), defaultModel: await models.setup.findDefault() };
  } catch (error) {
    if (!(error instanceof BelayError)) throw error;
    return { routes: [], defaultModel: null, configFailure: error.failure };
  }
}
