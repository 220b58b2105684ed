import { mkdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import envPaths from "env-paths";
import { BelayError, messageOf } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";

/** Where Belay keeps its state. */
export interface Home {
  root: string;
  /** The person's own home folder. */
  userHome: string;
  /** The home that this one stands in for, as in an eval. Agents can read neither. */
  standsInFor?: string;
  configFile: string;
  credentialsFile: string;
  mcpCredentialsFile: string;
  databaseFile: string;
  /** A database that is being created or restored. */
  draftDatabaseFile: string;
  /** Exists once the home has had a database, so that a missing one is not taken for a first start. */
  usedMarker: string;
  /** Exists once damage was seen, and makes the next start check all of the database. */
  suspectMarker: string;
  serverFile: string;
  backups: string;
  locks: string;
  logs: string;
}

/** The parts of Belay's home that belong to one conversation. Each is made when it is first needed. */
export interface ConversationFolders {
  root: string;
  /** The workspace of a conversation for which the person picked no folder. */
  workspace: string;
  /** What its commands see as /tmp. */
  scratch: string;
  /** Package managers' caches. */
  cache: string;
  uploads: string;
  /** Tool output that was cut for the model, kept whole. */
  output: string;
}

export function openHome(env: NodeJS.ProcessEnv): Home {
  const wanted = locateHome(env).root;
  try {
    for (const folder of ["locks", "logs"]) mkdirSync(join(wanted, folder), { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new BelayError({
      layer: "config",
      code: "HOME_UNUSABLE",
      message: `Cannot use ${wanted} as Belay's home: ${messageOf(error)}.`,
      hint: "Set BELAY_HOME to a folder that you can write to.",
    });
  }

  return homeAt(realpathSync(wanted), env);
}

/** Makes nothing, so the home need not exist. Links in its path are not followed. */
export function locateHome(env: NodeJS.ProcessEnv): Home {
  return homeAt(resolve(env.BELAY_HOME || envPaths("belay", { suffix: "" }).data), env);
}

function homeAt(root: string, env: NodeJS.ProcessEnv): Home {
  return {
    root,
    userHome: env.HOME || homedir(),
    configFile: join(root, "config.json"),
    credentialsFile: join(root, "credentials.json"),
    mcpCredentialsFile: join(root, "mcp-credentials.json"),
    databaseFile: join(root, "belay.db"),
    draftDatabaseFile: join(root, "draft.db"),
    usedMarker: join(root, ".used"),
    suspectMarker: join(root, ".suspect"),
    serverFile: join(root, "server.json"),
    backups: join(root, "backups"),
    locks: join(root, "locks"),
    logs: join(root, "logs"),
  };
}

export function conversationFolders(home: Home, id: ConversationId): ConversationFolders {
  const root = join(home.root, "conversations", id);
  return {
    root,
    workspace: join(root, "workspace"),
    scratch: join(root, "scratch"),
    cache: join(root, "cache"),
    uploads: join(root, "uploads"),
    output: join(root, "output"),
  };
}
