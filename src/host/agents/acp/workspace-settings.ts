import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { BelayError } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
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
    const message = say("agents.untrustedSettings", { name, what, files: show([untrusted]) });
    const hint = say("agents.trustOrSwitch", { folder: quoteWords([untrusted.folder]) });
    throw new BelayError({ layer: "config", code, message, hint });
  }

  if (all.length > 0 && (ignoringWorkspace || loadsAnySettings)) {
    const danger = say("agents.riskySettings", { name, all: show(all) });
    const hint = say("agents.loadSettings", { id });
    const words = ignoringWorkspace
      ? { message: say("agents.settingsNotLoaded", { danger }), hint }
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
