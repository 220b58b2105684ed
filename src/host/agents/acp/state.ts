import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { absolutePath, realPath } from "../../base/paths.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import type { AcpAgent } from "./agents.ts";

const MOVABLE_FOLDERS = { "~/.config/": "XDG_CONFIG_HOME", "~/.local/share/": "XDG_DATA_HOME" };
const SCRIPT = /\.(?:(?:ba|z)?sh|[cm]?[jt]s|py|rb|ps1)$/;

/** Where an agent's state and the settings in it lie. Missing folders are made: only what exists can be read-only. */
export function prepareState(
  agent: AcpAgent,
  userHome: string,
  host: NodeJS.ProcessEnv,
): { state: string[]; settings: string[] } {
  function prepare(typed: string): string {
    const path = locate(typed, userHome, host);
    if (typed.endsWith("/") && !inspect(path.replace(/\/$/, ""))) mkdirSync(path, { recursive: true, mode: 0o700 });
    // A last link stays, so that it is watched too.
    return join(realPath(dirname(path)), basename(path));
  }

  const state = agent.state.map(prepare);
  const settings = agent.settings.map(prepare);
  for (const [typed, content] of Object.entries(agent.firstFiles ?? {})) {
    const path = prepare(typed);
    if (!inspect(path)) writeFileSync(path, content, { flag: "wx" });
  }
  return { state, settings: settings.length > 0 ? [...new Set([...settings, ...state.flatMap(scriptsIn)])] : [] };
}

function locate(typed: string, userHome: string, host: NodeJS.ProcessEnv): string {
  for (const [usual, variable] of Object.entries(MOVABLE_FOLDERS)) {
    const moved = host[variable];
    if (moved && typed.startsWith(usual)) return join(moved, typed.slice(usual.length));
  }
  return absolutePath(typed, userHome, userHome);
}

/** People keep the scripts that their settings name, as for a status line, beside those. */
function scriptsIn(folder: string): string[] {
  const names = attempt(() => readdirSync(folder)) ?? [];
  return names.filter((name) => SCRIPT.test(name)).map((name) => join(realPath(folder), name));
}
