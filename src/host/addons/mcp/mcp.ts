import { messageOf } from "../../../protocol/failure.ts";
import type { McpServerInfo } from "../../../protocol/mcp.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import { realPath } from "../../base/paths.ts";
import type { ResourceSource } from "../../broker/broker.ts";
import { openNetwork } from "../../models/network.ts";
import type { Trust } from "../trust/trust.ts";
import type { RemoteServer, ResolvedServer } from "./config.ts";
import { badEntry } from "./config.ts";
import type { Connection } from "./connection.ts";
import { openCredentials } from "./credentials.ts";
import { addServers, changeServer, mask, noSuchServer } from "./editing.ts";
import type { PendingSignIn } from "./oauth.ts";
import { type ConfiguredServer, ConnectionPool } from "./pool.ts";
import { toolsOf } from "./tools.ts";

const REVOCATION_CHECK_MS = 1000;

/** With a `workspace`, a method also sees that folder's own servers, if it is trusted. */
export interface Mcp {
  resources: ResourceSource;
  /** The servers that are on and well formed, for an agent that connects to them itself. It starts none. */
  resolved(workspace: string): Promise<ResolvedServer[]>;
  /** Starts those that were never started. It also has those of every workspace in use. */
  list(options?: { workspace?: string; wait?: boolean }): Promise<McpServerInfo[]>;
  add(json: string): void;
  change(name: string, change: { json: string } | { enabled: boolean }): void;
  remove(name: string): void;
  restart(name: string, workspace?: string): Promise<void>;
  signIn(name: string, workspace?: string): Promise<PendingSignIn>;
  signOut(name: string, workspace?: string): Promise<void>;
  close(): Promise<void>;
}

export interface McpParts {
  home: Home;
  settings: Settings;
  env: NodeJS.ProcessEnv;
  version: string;
  trust: Pick<Trust, "admitted" | "list">;
}

export function openMcp({ home, settings, env, version, trust }: McpParts): Mcp {
  const network = openNetwork(env, `Belay/${version}`);
  const credentials = openCredentials(home);
  const pool = new ConnectionPool({ env, version, network, credentials }, home.userHome, gather);
  const signIns = new Map<string, PendingSignIn>();
  let watching: NodeJS.Timeout | undefined;

  const ownServers = (): ConfiguredServer[] => pool.match(settings.current().mcpServers);

  /** A workspace cannot take the name of one of the person's servers, and with it the rules that allow its tools. */
  async function gather(...workspaces: (string | undefined)[]): Promise<ConfiguredServer[]> {
    const theirs: ConfiguredServer[] = [];
    for (const workspace of workspaces.filter((each) => each !== undefined)) {
      const { mcpServers } = await trust.admitted(workspace);
      theirs.push(...pool.match(mcpServers, workspace, Object.keys(settings.current().mcpServers)));
    }
    if (theirs.length > 0) watching ??= setInterval(dropRevoked, REVOCATION_CHECK_MS).unref();
    return [...ownServers(), ...theirs];
  }

  /** Trust can be taken back by another process, and no further run need come. */
  function dropRevoked(): void {
    for (const workspace of pool.workspaces()) if (!isTrusted(workspace)) pool.match({}, workspace);
  }

  function isTrusted(workspace: string): boolean {
    try {
      return trust.list().some(({ folder, trusted }) => trusted && folder === workspace);
    } catch {
      // The next run says what is wrong with the file.
      return false;
    }
  }

  async function find(name: string, workspace?: string): Promise<Connection> {
    const configured = (await gather(workspace)).find((each) => each.name === name);
    if (!configured) throw noSuchServer(name);
    if (!configured.connection) throw badEntry(`${name}: ${configured.mistake ?? "It is switched off."}`);
    return configured.connection;
  }

  function describe({ name, workspace, entry, connection, mistake }: ConfiguredServer): McpServerInfo {
    const server = connection?.server;
    const words = [
      entry.command,
      entry.args,
      String(entry.url ?? entry.serverUrl ?? entry.httpUrl ?? "").split("?")[0],
    ];
    return {
      name,
      workspace,
      state: connection?.state ?? (mistake ? "failed" : "off"),
      address: words.flat().filter(Boolean).join(" "),
      signedIn: takesSignIn(server) ? credentials.read(server.url) !== undefined : undefined,
      tools: connection ? toolsOf(connection).map(({ name, description }) => ({ name, description })) : [],
      error: mistake ?? connection?.error,
      entry: mask(entry),
    };
  }

  return {
    async resources(run) {
      const { type, extra } = run.conversation();
      if (type !== "builtin" || run.kind === "shell") return {};

      const servers = await gather(extra.workspace);
      const connections = servers.flatMap(({ connection }) => connection ?? []);
      for (const connection of connections) connection.wake();
      await Promise.all(connections.map((connection) => connection.settled(run.signal)));

      for (const configured of run.ending ? [] : servers) {
        const problem = problemOf(configured);
        const message = `The tools of the MCP server ${configured.name} are not available.`;
        if (problem) run.warn({ layer: "tool", code: "MCP_UNAVAILABLE", message, hint: problem });
      }
      return { tools: connections.flatMap(toolsOf) };
    },

    resolved: async (workspace) => (await gather(workspace)).flatMap(({ connection }) => connection?.server ?? []),

    async list({ workspace, wait } = {}) {
      const servers = await gather(...new Set([workspace && realPath(workspace), ...pool.workspaces()]));
      for (const { connection } of servers) if (connection?.state === "off") connection.wake();
      if (wait) await Promise.all(servers.map(({ connection }) => connection?.settled()));
      return servers.map(describe);
    },

    add: (json) => addServers(settings, json),

    change(name, change) {
      changeServer(settings, name, change);
      ownServers();
    },

    remove(name) {
      const configured = ownServers().find((each) => each.name === name);
      if (!configured) throw noSuchServer(name);

      settings.update(() => [{ path: ["mcpServers", name], value: undefined }]);
      ownServers();
      const url =
        configured.connection?.server.kind === "stdio"
          ? undefined
          : (configured.connection?.server.url ?? configured.entry.url);
      if (typeof url === "string") credentials.save(url, undefined);
    },

    restart: async (name, workspace) => (await find(name, workspace)).restart(),

    async signIn(name, workspace) {
      const connection = await find(name, workspace);
      const server = forSignIn(connection);
      const earlier = signIns.get(server.url);
      earlier?.cancel();
      await earlier?.finished.catch(() => {});

      const { beginSignIn } = await import("./oauth.ts");
      const pending = await beginSignIn(server, credentials, network);
      signIns.set(server.url, pending);
      pending.finished.then(
        () => connection.state !== "off" && connection.restart(),
        (error) => {
          connection.error = messageOf(error);
        },
      );
      return pending;
    },

    async signOut(name, workspace) {
      const connection = await find(name, workspace);
      credentials.save(forSignIn(connection).url, undefined);
      await connection.close();
    },

    async close() {
      clearInterval(watching);
      for (const pending of signIns.values()) pending.cancel();
      await pool.close();
      await network.close();
    },
  };
}

function takesSignIn(server: ResolvedServer | undefined): server is RemoteServer {
  return server !== undefined && server.kind !== "stdio" && !server.headers.authorization;
}

function forSignIn({ server }: Connection): RemoteServer {
  const { name } = server;
  if (takesSignIn(server)) return server;
  throw badEntry(`${name} takes no sign-in: it is a local program, or has an Authorization header.`);
}

function problemOf({ name, connection, mistake }: ConfiguredServer): string | undefined {
  switch (connection?.state) {
    case "starting":
      return "It is still starting. They join a later turn once it is ready.";
    case "needs_login":
      return `Sign in under Settings, or with: belay mcp login ${name}`;
    case "failed":
      return connection.error;
    default:
      return mistake;
  }
}
