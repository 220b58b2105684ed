import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { BelayError } from "../../../protocol/failure.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { isWithin } from "../../base/paths.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { foldersFromRepository } from "../../tools/files/names.ts";
import type { AcpAgent, AcpParts } from "./agents.ts";

const MAX_SETTINGS_BYTES = 2 ** 20;

/** Settings that lie in one folder, by their paths from it. */
interface Found {
  folder: string;
  names: string[];
}

/** Throws if the agent would load settings from a folder that is not trusted with them. */
export async function checkSettings(
  { agent, trust }: Pick<AcpParts, "trust"> & { agent: AcpAgent },
  { run, resources }: RunBroker,
  boundary: Boundary,
): Promise<void> {
  const { id, name, workspaceFiles, ignoringWorkspace, pluginFolders, loadsAnySettings } = agent;
  if (!workspaceFiles) return;

  const { workspace } = boundary;
  const folders = foldersFromRepository(workspace, boundary) ?? upToHome(workspace, boundary.userHome);

  function find(wanted: string[], test: (path: string) => boolean = existsSync): Found[] {
    // The home folder's are the person's own.
    return folders
      .filter((folder) => folder !== boundary.userHome)
      .map((folder) => ({ folder, names: wanted.filter((file) => test(join(folder, file))) }))
      .filter(({ names }) => names.length > 0);
  }
  async function firstUntrusted(candidates: Found[]): Promise<Found | undefined> {
    if (loadsAnySettings && !resources.declined) return undefined;
    for (const found of candidates) if (!(await trust.admitsSettings(found.folder, found.names))) return found;
    return undefined;
  }
  const show = (found: Found[]): string =>
    found.flatMap(({ folder, names }) => names.map((file) => relative(workspace, join(folder, file)))).join(", ");

  const isPlugin = (path: string): boolean =>
    existsSync(path) && (pluginFolders?.some((folder) => path.endsWith(folder)) || mayNamePlugins(path));
  const all = find(workspaceFiles);
  const loaded = !ignoringWorkspace ? all : pluginFolders ? find(workspaceFiles, isPlugin) : [];

  const untrusted = await firstUntrusted(loaded);
  if (untrusted) {
    const [code, what] = ignoringWorkspace ? ["WORKSPACE_PLUGINS", "plugins"] : ["WORKSPACE_SETTINGS", "settings"];
    const message = `${name} was not started: it would load this folder's ${what} (${show([untrusted])}), which can run code, and you have not trusted them as they are.`;
    const hint = `Use another agent, or read them and then run: belay trust ${quoteWords([untrusted.folder])}`;
    throw new BelayError({ layer: "config", code, message, hint });
  }

  if (all.length > 0 && (ignoringWorkspace || loadsAnySettings)) {
    const danger = `This folder's settings for ${name} (${show(all)}) can run code and let calls run unasked`;
    const hint = `To load them, set agents.${id}.workspaceSettings to true in config.json.`;
    const words = ignoringWorkspace
      ? { message: `${danger}, so they are not loaded.`, hint }
      : { message: `${danger}.` };
    run.warn({ layer: "agent", code: "WORKSPACE_SETTINGS", ...words });
  }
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
