import { hash } from "node:crypto";
import { readdirSync } from "node:fs";
import { join, relative } from "node:path";
import type { SettingsFiles } from "../../../protocol/pipe/extensions.ts";
import { addonFolders, type ConversationFolders, type Home } from "../../base/home.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import { removeOwnFolders } from "../../sandbox/sandbox.ts";
import { type Installed, SHARED_DATA } from "./installed.ts";

/** What a process of extensions keeps, and what it is shown of the person's. */
export interface ExtensionHome {
  data: ConversationFolders;
  compiledFolder: string;
  /** It can only read these, and copies them into its home. Absent where a project's extension is among them. */
  settings?: SettingsFiles;
}

/** The person's settings for their extensions, laid out as in a home folder. No extension can write there. */
export function settingsHome(home: Home): string {
  return addonFolders(home, SHARED_DATA).home;
}

/**
 * Each folder has a home of its own, so that nothing passes from one to another. It has a second for when its own
 * extensions run, since the first holds copies of the person's settings, and all in one process see the same files.
 */
export function findHome(home: Home, extensions: Installed[], folder = ""): ExtensionHome {
  const isOwn = extensions.every(({ source }) => source === "home");
  const data = dataFolders(home, folder, isOwn);
  const { root } = isOwn ? addonFolders(home, SHARED_DATA) : data;
  return { data, compiledFolder: join(root, "compiled"), settings: isOwn ? listSettings(home) : undefined };
}

export async function removeHomes(home: Home, folder: string): Promise<void> {
  for (const isOwn of [true, false]) await removeOwnFolders(dataFolders(home, folder, isOwn));
}

export function listSettings(home: Home): SettingsFiles {
  const folder = settingsHome(home);
  const entries = attempt(() => readdirSync(folder, { recursive: true, withFileTypes: true })) ?? [];

  const stamps = entries.flatMap(({ parentPath, name }) => {
    const path = join(parentPath, name);
    const stats = inspect(path);
    return stats?.isFile() ? [[relative(folder, path), `${stats.size} ${stats.mtimeMs}`]] : [];
  });
  return { folder, stamps: Object.fromEntries(stamps) };
}

function dataFolders(home: Home, folder: string, isOwn: boolean): ConversationFolders {
  return addonFolders(home, `${SHARED_DATA}-${hash("sha256", folder).slice(0, 24)}${isOwn ? "" : "-project"}`);
}
