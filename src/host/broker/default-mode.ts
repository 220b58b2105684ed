import type { Mode } from "../../protocol/permission.ts";
import type { Settings } from "../base/config/settings.ts";
import { attempt } from "../sandbox/inspect.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";

/** What a person starts in. Steps may go unasked only where they are confined and can be rewound. */
export function findDefaultMode(settings: Settings, sandbox: Sandbox): Mode {
  const config = attempt(() => settings.current());
  const isSafe = sandbox.status.kind !== "none" && config?.checkpoints.enabled;
  return config?.defaultMode ?? (isSafe ? "auto" : "default");
}
