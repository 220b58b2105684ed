import { addAbortListener } from "node:events";
import type { Workplace } from "./boundary.ts";
import type { ResolvedServer } from "./config.ts";
import { Connection, type ConnectionParts, type Lease } from "./connection.ts";
import { isConfined } from "./local.ts";

/** Beyond these, the one that was used longest ago ends, unless a run is using it. */
const MAX_INSTANCES = 4;
const ANYWHERE: Workplace = { folders: [], readOnly: false };

interface Instance {
  connection: Connection;
  runs: number;
}

/**
 * The connections to one server. A sandbox shows only one conversation's folders, so a server in one runs once for each
 * set of them, and apart for plan mode. All conversations share any other.
 */
export class Instances {
  readonly server: ResolvedServer;
  readonly #parts: ConnectionParts;
  readonly #recheck: () => Promise<unknown>;
  /** By their places, the one that was used last at the end. */
  readonly #open = new Map<string, Instance>();
  #closing: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(server: ResolvedServer, parts: ConnectionParts, recheck: () => Promise<unknown>) {
    this.server = server;
    this.#parts = parts;
    this.#recheck = recheck;
  }

  /** The one whose state is shown. */
  get latest(): Connection {
    const own = this.server.kind === "stdio" && this.server.workspace;
    return ([...this.#open.values()].at(-1) ?? this.#find({ ...ANYWHERE, folders: own ? [own] : [] })).connection;
  }

  /** For a run in this place, until `signal` fires. */
  async lease(place: Workplace, signal: AbortSignal): Promise<Lease> {
    let held = this.#hold(place);
    let connection = this.#wake(held, place);
    addAbortListener(signal, () => held.runs--);

    return {
      connection: await connection,
      connect: (readOnly) => {
        const wanted = { ...place, readOnly };
        if (signal.aborted || this.#open.get(this.#keyOf(wanted)) === held || this.#isClosed) return connection;

        held.runs--;
        held = this.#hold(wanted);
        connection = this.#wake(held, wanted);
        return connection;
      },
    };
  }

  #hold(place: Workplace): Instance {
    const instance = this.#find(place);
    instance.runs++;
    return instance;
  }

  async #wake(instance: Instance, place: Workplace): Promise<Connection> {
    // One that was started only to be listed, or for the other mode, may hold a port or a lock.
    const inTheWay = [ANYWHERE, { ...place, readOnly: !place.readOnly }].map((other) => this.#keyOf(other));
    const others = [...this.#open].filter(([, { runs }]) => runs === 0);
    const excess = this.#open.size - MAX_INSTANCES;
    for (const [key] of others.filter(([key], index) => inTheWay.includes(key) || index < excess)) this.#end(key);
    await this.#closing;

    await instance.connection.refresh();
    return instance.connection;
  }

  restart(): void {
    this.latest.restart();
    for (const { connection } of [...this.#open.values()].slice(0, -1)) connection.restart();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const key of this.#open.keys()) this.#end(key);
    await this.#closing;
  }

  #keyOf({ folders, readOnly }: Workplace): string {
    const { server } = this;
    return server.kind === "stdio" && isConfined(server, this.#parts.sandbox)
      ? JSON.stringify([folders, readOnly])
      : "";
  }

  #find(place: Workplace): Instance {
    const key = this.#keyOf(place);
    const instance = this.#open.get(key) ?? {
      connection: new Connection(this.server, this.#parts, this.#recheck, key ? place : ANYWHERE),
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
