import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { absolutePath, realPath } from "../../base/paths.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import type { AcpAgent } from "./agents.ts";

/** The variable that moves a place, and where the place is then under the folder that the variable names. */
const MOVABLE_PLACES: [usual: string, variable: string, moved: string][] = [
  ["~/.config/", "XDG_CONFIG_HOME", ""],
  ["~/.local/share/", "XDG_DATA_HOME", ""],
  ["~/.claude/", "CLAUDE_CONFIG_DIR", ""],
  ["~/.claude.json", "CLAUDE_CONFIG_DIR", ".claude.json"],
  ["~/.codex/", "CODEX_HOME", ""],
  ["~/.gemini/", "GEMINI_CLI_HOME", ".gemini/"],
  ["~/.qwen/", "QWEN_HOME", ""],
];
const SCRIPT = /\.(?:(?:ba|z)?sh|[cm]?[jt]s|py|rb|ps1)$/;

interface State {
  state: string[];
  settings: string[];
  signInFiles: string[];
  /** Among the settings: the folders with scripts that its commands are meant to run. */
  skills: string[];
  /** Those by which the person has moved its state. */
  variables: Record<string, string>;
}

/**
 * Where an agent's state and the settings in it lie. Missing folders are made: only what exists can be read-only.
 * The sign-in is lent in place, so a token that is refreshed here is the one that the person's own sessions find.
 */
export function prepareState(agent: AcpAgent, userHome: string, host: NodeJS.ProcessEnv, ownFolder: string): State {
  const variables: Record<string, string> = {};

  function locate(typed: string): string {
    for (const [usual, variable, moved] of MOVABLE_PLACES) {
      const folder = host[variable];
      if (!folder || !isAbsolute(folder) || !typed.startsWith(usual)) continue;
      variables[variable] = folder;
      return join(folder, moved + typed.slice(usual.length));
    }
    return absolutePath(typed, userHome, userHome);
  }

  function prepare(typed: string): string {
    const path = locate(typed);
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
  return {
    state: [...state, prepare(`${ownFolder}/`)],
    settings: settings.length > 0 ? [...new Set([...settings, ...state.flatMap(scriptsIn)])] : [],
    signInFiles: agent.signInFiles.map((typed) => realPath(prepare(typed))),
    skills: settings.filter((path) => /\/(?:skills|plugins)$/.test(path)).map((path) => realPath(path)),
    variables,
  };
}

/** People keep the scripts that their settings name, as for a status line, beside those. */
function scriptsIn(folder: string): string[] {
  const names = attempt(() => readdirSync(folder)) ?? [];
  return names.filter((name) => SCRIPT.test(name)).map((name) => join(realPath(folder), name));
}
