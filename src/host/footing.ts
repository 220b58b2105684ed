import { type Manifest, readManifest, verifyBundle } from "./addons/extensions/bundle.ts";
import { WorkerPool } from "./agents/builtin/pool.ts";
import { type Home, openHome } from "./base/home.ts";
import { type OpenLog, openLog } from "./base/log/log.ts";
import type { HostOptions } from "./host.ts";
import { openSandbox } from "./sandbox/open.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";

/** The few parts that it takes to start a worker. They load before the rest of the host, so the two can start side by side. */
export interface Footing {
  home: Home;
  log: OpenLog;
  manifest: Manifest;
  sandbox: Sandbox;
  workers: WorkerPool;
}

export async function openFooting({ env, distFolder, rig }: HostOptions): Promise<Footing> {
  const ownHome = openHome(env);
  const home = rig?.home(ownHome) ?? ownHome;
  const log = openLog(home);
  const [manifest, ownSandbox] = await Promise.all([readManifest(distFolder), openSandbox({ env, log })]);
  const sandbox = rig?.sandbox(ownSandbox) ?? ownSandbox;

  const workers = new WorkerPool(sandbox, () => verifyBundle(distFolder, manifest), log);
  return { home, log, manifest, sandbox, workers };
}
