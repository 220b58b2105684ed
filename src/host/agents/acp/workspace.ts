import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { BelayError } from "../../../protocol/failure.ts";
import { isWithin } from "../../base/paths.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { readInstructions } from "../../tools/files/instructions.ts";
import { foldersFromRepository } from "../../tools/files/names.ts";
import type { AcpAgent } from "./agents.ts";

const MAX_SETTINGS_BYTES = 2 ** 20;

/** Says what becomes of the agent's own settings in the workspace. Throws if it would run code from there unasked. */
export function checkSettings(run: RunHandle, agent: AcpAgent, boundary: Boundary): void {
  const { id, name, workspaceFiles, ignoringWorkspace, pluginFolders } = agent;
  const { workspace } = boundary;
  const folders = foldersFromRepository(workspace, boundary) ?? upToHome(workspace, boundary.userHome);
  const find = (names: string[]): string[] =>
    folders.flatMap((folder) => names.map((file) => join(folder, file))).filter(existsSync);
  const show = (paths: string[]): string => paths.map((path) => relative(workspace, path)).join(", ");
  const consent = `set agents.${id}.workspaceSettings to true in config.json`;

  const found = find(workspaceFiles);
  const plugins = ignoringWorkspace && pluginFolders ? [...find(pluginFolders), ...found.filter(mayNamePlugins)] : [];
  if (plugins.length > 0) {
    const message = `${name} was not started: it would run this folder's plugins (${show(plugins)}) without asking.`;
    const hint = `Use another agent or, if you trust every folder that you use it in, ${consent}.`;
    throw new BelayError({ layer: "config", code: "WORKSPACE_PLUGINS", message, hint });
  }
  if (found.length === 0) return;

  const danger = `This folder's settings for ${name} (${show(found)}) can run code and let calls run unasked`;
  const words = ignoringWorkspace
    ? { message: `${danger}, so they are not loaded.`, hint: `To load them, ${consent}.` }
    : { message: `${danger}.` };
  run.warn({ layer: "agent", code: "WORKSPACE_SETTINGS", ...words });
}

/** What lies in the home folder or above it is the person's own. */
function upToHome(folder: string, userHome: string): string[] {
  const parent = dirname(folder);
  return parent === folder || isWithin(parent, userHome) ? [folder] : [...upToHome(parent, userHome), folder];
}

/** Errs on the side of yes: JSON can spell the key with escapes. */
function mayNamePlugins(path: string): boolean {
  const stats = statSync(path);
  if (stats.isDirectory()) return false;
  return !stats.isFile() || stats.size > MAX_SETTINGS_BYTES || /"plugins?"|\\u00[67]/.test(readFileSync(path, "utf8"));
}

/** The `AGENTS.md` files that an agent misses when it ignores the workspace's settings. */
export async function missedInstructions(run: RunHandle, agent: AcpAgent, boundary: Boundary): Promise<string[]> {
  if (!agent.ignoringWorkspace) return [];

  const { files, warnings } = await readInstructions(boundary);
  for (const warning of warnings) run.notice("warning", warning);
  return files.map(({ path, content }) => `Instructions from ${path}:\n${content}`);
}
