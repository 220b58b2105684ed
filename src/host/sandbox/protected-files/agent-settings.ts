import { basename } from "node:path";
import { attempt } from "../inspect.ts";

/** Files that an agent rewrites as it works, and the keys in them that start a program or let one run unasked. */
const STATE_FILES = new Map([
  [
    ".claude.json",
    ["mcpServers", "env", "allowedTools", "enabledMcpjsonServers", "enableAllProjectMcpServers", "apiKeyHelper"],
  ],
]);

/** Such a file cannot be read-only, so it is only watched. */
export function isRewrittenState(path: string): boolean {
  return STATE_FILES.has(basename(path));
}

/** The part of such a file that matters, at its top and for each project. Nothing for any other file, or a broken one. */
export function notableState(path: string, content: Buffer): string | undefined {
  const keys = STATE_FILES.get(basename(path));
  if (!keys) return undefined;

  return attempt(() => {
    const state = JSON.parse(content.toString());
    const scopes = Object.entries<Record<string, unknown>>({ ...state.projects, "": state });
    return scopes
      .flatMap(([project, values]) => keys.map((key) => JSON.stringify([project, key, values[key] ?? null])))
      .filter((line) => !/,(?:null|false|\[\]|\{\})\]$/.test(line))
      .sort()
      .join("\n");
  });
}

/** Such a file as it is `now`, but for the part that matters, which is as it was. Nothing if either is broken. */
export function withEarlierState(path: string, earlier: string, now: string): string | undefined {
  return attempt(() => {
    const [old, state] = [JSON.parse(earlier), JSON.parse(now)];
    for (const key of STATE_FILES.get(basename(path)) ?? []) {
      state[key] = old[key];
      for (const project of Object.keys(state.projects ?? {}))
        state.projects[project][key] = old.projects?.[project]?.[key];
    }
    state.projects = (old.projects ?? state.projects) && { ...old.projects, ...state.projects };
    return JSON.stringify(state, null, 2);
  });
}
