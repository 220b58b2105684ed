import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../../protocol/failure.ts";
import { isOn, type RawEntry, type ResolvedServer, resolveServer } from "./config.ts";
import { Connection } from "./connection.ts";
import { prefixOf } from "./names.ts";
import type { SessionParts } from "./session.ts";

/** A configured server. One that is on has either a connection or a mistake. */
export interface ConfiguredServer {
  name: string;
  workspace?: string;
  entry: RawEntry;
  connection?: Connection;
  mistake?: string;
}

/** The connections of config.json's servers, which all conversations share, and those of each workspace. */
export class ConnectionPool {
  readonly #parts: SessionParts;
  readonly #userHome: string;
  readonly #recheck: (workspace?: string) => Promise<unknown>;
  readonly #servers = new Map<string | undefined, ConfiguredServer[]>();
  readonly #leaving = new Set<Promise<void>>();
  #closed = false;

  /** `recheck` matches the pool against the settings and the trust of this moment. */
  constructor(parts: SessionParts, userHome: string, recheck: (workspace?: string) => Promise<unknown>) {
    this.#recheck = recheck;
    this.#parts = parts;
    this.#userHome = userHome;
  }

  workspaces(): string[] {
    return [...this.#servers.keys()].filter((workspace) => workspace !== undefined);
  }

  /** Stops the servers that are gone or changed, and starts none. A name that is `reserved` cannot be taken. */
  match(entries: Record<string, RawEntry>, workspace?: string, reserved: string[] = []): ConfiguredServer[] {
    const before = this.#servers.get(workspace) ?? [];
    const keyOf = (name: string): string => prefixOf(name).toLowerCase();
    const taken = new Set(reserved.map(keyOf));

    const servers = Object.entries(this.#closed ? {} : entries).map(([name, entry]): ConfiguredServer => {
      const configured = { name, workspace, entry };
      if (!isOn(entry)) return configured;
      if (taken.has(keyOf(name)))
        return { ...configured, mistake: "Another server has that name. Rename one of them." };

      taken.add(keyOf(name));
      try {
        const server = resolveServer(name, entry, { env: this.#parts.env, userHome: this.#userHome, workspace });
        const recheck = (): Promise<unknown> => this.#recheck(workspace);
        return { ...configured, connection: findSame(before, server) ?? new Connection(server, this.#parts, recheck) };
      } catch (error) {
        return { ...configured, mistake: messageOf(error) };
      }
    });

    for (const { connection } of before) {
      if (connection && !servers.some((configured) => configured.connection === connection)) this.#dismiss(connection);
    }
    if (servers.length > 0) this.#servers.set(workspace, servers);
    else this.#servers.delete(workspace);
    return servers;
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const workspace of [...this.#servers.keys()]) this.match({}, workspace);
    await Promise.all(this.#leaving);
  }

  #dismiss(connection: Connection): void {
    const leaving = connection.close().finally(() => this.#leaving.delete(leaving));
    this.#leaving.add(leaving);
  }
}

function findSame(servers: ConfiguredServer[], server: ResolvedServer): Connection | undefined {
  return servers.find(({ connection }) => isDeepStrictEqual(connection?.server, server))?.connection;
}
