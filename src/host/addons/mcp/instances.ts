import { addAbortListener } from "node:events";
import type { ResolvedServer } from "./config.ts";
import { Connection, type ConnectionParts } from "./connection.ts";
import { isConfined } from "./local.ts";

/** Beyond these, the one that was used longest ago ends, unless a run is using it. */
const MAX_INSTANCES = 4;

interface Instance {
  connection: Connection;
  runs: number;
}

/**
 * The connections to one server. A sandbox shows only one conversation's folders, so a server in one runs once for each
 * set of them. All conversations share any other.
 */
export class Instances {
  readonly server: ResolvedServer;
  readonly #parts: ConnectionParts;
  readonly #recheck: () => Promise<unknown>;
  /** By their folders, the one that was used last at the end. */
  readonly #open = new Map<string, Instance>();
  #closing: Promise<unknown> = Promise.resolve();

  constructor(server: ResolvedServer, parts: ConnectionParts, recheck: () => Promise<unknown>) {
    this.server = server;
    this.#parts = parts;
    this.#recheck = recheck;
  }

  /** The one whose state is shown. */
  get latest(): Connection {
    const own = this.server.kind === "stdio" && this.server.workspace;
    return ([...this.#open.values()].at(-1) ?? this.#find(own ? [own] : [])).connection;
  }

  /** For a run in these folders, until `signal` fires. */
  async use(folders: string[], signal: AbortSignal): Promise<Connection> {
    const instance = this.#find(folders);
    instance.runs++;
    addAbortListener(signal, () => instance.runs--);

    // One that was started only to be listed may hold a port or a lock.
    const others = [...this.#open].filter(([, { runs }]) => runs === 0);
    const excess = this.#open.size - MAX_INSTANCES;
    for (const [key] of others.filter(([key], place) => key === "[]" || place < excess)) this.#end(key);
    await this.#closing;

    await instance.connection.refresh();
    return instance.connection;
  }

  restart(): void {
    this.latest.restart();
    for (const { connection } of [...this.#open.values()].slice(0, -1)) connection.restart();
  }

  async close(): Promise<void> {
    for (const key of this.#open.keys()) this.#end(key);
    await this.#closing;
  }

  #find(wanted: string[]): Instance {
    const { server } = this;
    const folders = server.kind === "stdio" && isConfined(server, this.#parts.sandbox) ? wanted : [];
    const key = JSON.stringify(folders);
    const instance = this.#open.get(key) ?? {
      connection: new Connection(server, this.#parts, this.#recheck, folders),
      runs: 0,
    };
    this.#open.delete(key);
    this.#open.set(key, instance);
    return instance;
  }

  #end(key: string): void {
    this.#closing = Promise.all([this.#closing, this.#open.get(key)?.connection.retire()]).then(() => {});
    this.#open.delete(key);
  }
}
