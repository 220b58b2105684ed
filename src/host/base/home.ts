import { mkdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import envPaths from "env-paths";
import { BelayError, causeOf } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { say } from "../../protocol/phrases/say.ts";

const HOME_PATHS = {
  configFile: "config.json",
  credentialsFile: "credentials.json",
  mcpCredentialsFile: "mcp-credentials.json",
  databaseFile: "belay.db",
  /** A database that is being created or restored. */
  draftDatabaseFile: "draft.db",
  /** Exists once the home has had a database, so that a missing one is not taken for a first start. */
  usedMarker: ".used",
  /** Exists once damage was seen, and makes the next start check all of the database. */
  suspectMarker: ".suspect",
  /** Where the home was when it was last opened. */
  locationFile: ".location",
  checkpointsFile: "checkpoints/checkpoints.db",
  /** Room that is held back, so that a delete works on a full disk. */
  reserveFile: ".reserve",
  serverFile: "server.json",
  turns: "turns",
  drafts: "drafts",
  backups: "backups",
  locks: "locks",
  logs: "logs",
};

const CONVERSATION_PATHS = {
  /** The workspace of a conversation for which the person picked no folder. */
  workspace: "workspace",
  /** What its commands see as /tmp. */
  scratch: "scratch",
  /** Package managers' caches. */
  cache: "cache",
  /** What its commands see as the person's home folder. */
  home: "home",
  /** What they see in place of the person's own package caches. */
  packages: "packages",
  uploads: "uploads",
  /** Tool output that was cut for the model, kept whole. */
  output: "output",
};

/** A folder, and the whole path of each of these things in it. */
type Rooted<Paths> = Paths & { root: string };

/** Where Belay keeps its state. */
export interface Home extends Rooted<typeof HOME_PATHS> {
  /** The person's own home folder. */
  userHome: string;
  /** One of the person's variables, such as those that say where their tools are. */
  variable(name: string): string | undefined;
  /** The home that this one stands in for, as in an eval. Agents can read neither. */
  standsInFor?: string;
}

/** The parts of Belay's home that belong to one conversation. Each is made when it is first needed. */
export type ConversationFolders = Rooted<typeof CONVERSATION_PATHS>;

export function openHome(env: NodeJS.ProcessEnv): Home {
  const wanted = locateHome(env).root;
  try {
    for (const folder of ["locks", "logs"]) mkdirSync(join(wanted, folder), { recursive: true, mode: 0o700 });
  } catch (error) {
    const message = say("system.badHome", { wanted, cause: causeOf(error) });
    const hint = say("system.setHome");
    throw new BelayError({ layer: "config", code: "HOME_UNUSABLE", message, hint });
  }

  return homeAt(realpathSync(wanted), env);
}

/** Makes nothing, so the home need not exist. Links in its path are not followed. */
export function locateHome(env: NodeJS.ProcessEnv): Home {
  return homeAt(resolve(env.BELAY_HOME || envPaths("belay", { suffix: "" }).data), env);
}

function homeAt(root: string, env: NodeJS.ProcessEnv): Home {
  return { ...placeIn(root, HOME_PATHS), ...personIn(env) };
}

export function personIn(env: NodeJS.ProcessEnv): Pick<Home, "userHome" | "variable"> {
  return { userHome: env.HOME || homedir(), variable: (name) => env[name] };
}

export function conversationFolders(home: Home, id: ConversationId): ConversationFolders {
  return placeIn(join(home.root, "conversations", id), CONVERSATION_PATHS);
}

/** The same for a local MCP server, which has a sandbox of its own. */
export function serverFolders(home: Home, name: string): ConversationFolders {
  return placeIn(join(home.root, "servers", name), CONVERSATION_PATHS);
}

/** The same for the process of extensions, and for an installation. */
export function addonFolders(home: Home, name: string): ConversationFolders {
  return placeIn(join(home.root, "addons", name), CONVERSATION_PATHS);
}

/** The locks of the home that these folders are in. */
export function locksBeside({ root }: ConversationFolders): string {
  return join(root, "..", "..", HOME_PATHS.locks);
}

function placeIn<Paths extends Record<string, string>>(root: string, paths: Paths): Rooted<Paths> {
  const placed = Object.entries(paths).map(([name, path]) => [name, join(root, path)]);
  return { root, ...Object.fromEntries(placed) };
}
