import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Severity } from "../../../protocol/diagnostics.ts";
import type { Layer, NewFailure } from "../../../protocol/failure.ts";
import type { Extensions } from "../../addons/extensions/extensions.ts";
import type { Trust } from "../../addons/trust/trust.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { Log } from "../../base/log/log.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Circumstances } from "../diagnostics/diagnose.ts";

/** What the checks look at. */
export interface Subject {
  env: NodeJS.ProcessEnv;
  distFolder: string;
  version: string;
  /** The parts of a checkout's build that are older than their source. */
  staleParts: string[];
  home: Home;
  log: Log;
  sandbox: Sandbox;
  settings: Settings;
  trust: Trust;
  extensions: Extensions;
  /** The folder that the doctor was started in, if a conversation could work there. */
  workspace?: string;
}

/** Notes what a check has found, which is kept even if it then throws. Its layer is the check's, unless it names one. */
export type Report = (
  severity: Severity,
  finding: Omit<NewFailure, "layer"> & { layer?: Layer },
  circumstances?: Circumstances,
) => void;

/** Private to the user, outside Belay's home, and removed also when the process exits early. */
export function makeTemporaryFolder(): { path: string } & Disposable {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "belay-doctor-")));

  function remove(): void {
    process.off("exit", remove);
    rmSync(path, { recursive: true, force: true });
  }

  process.on("exit", remove);
  return { path, [Symbol.dispose]: remove };
}
