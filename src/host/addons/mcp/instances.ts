import { addAbortListener } from "node:events";
import { type Contact, sumContacts } from "../../../protocol/hosts.ts";
import { isLoopback } from "../../sandbox/boundary/hosts.ts";
import { ToolError } from "../../tools/tool.ts";
import { holdsKeys } from "../trust/server-code.ts";
import { ownFolders, type Workplace } from "./boundary.ts";
import type { User } from "./call.ts";
import { namesFolder, type ResolvedServer, resolveServer, type ServerSource } from "./config.ts";
import { Connection, type ConnectionParts } from "./connection.ts";
import { isConfined } from "./local.ts";
import type { McpParts } from "./mcp.ts";

/** Beyond these, the one that was used longest ago ends, unless a run is using it. */
const MAX_INSTANCES = 4;
const MAX_HOSTS = 100;
const ANYWHERE: Workplace = { folders: [], readOnly: false };

interface Instance {
  connection: Connection;
  runs: number;
}

/** A run's hold on a server. */
export interface Lease {
  readonly user: User;
  /** The one that the run used last. */
  connection: Connection;
  /** The one for a call, since the mode can change during a run. */
  connect(readOnly: boolean): Promise<Connection>;
}

/**
 * The connections to one server. One on this machine is told a conversation's folders, and its sandbox shows only
 * those, so it runs once for each set of them, and apart for plan mode. All conversations share one elsewhere.
 */
export class Instances {
  /** As it is for no workspace in particular. */
  readonly server: ResolvedServer;
  /** Of all its instances, since it was configured or Belay started. */
  contacts: Contact[] = [];
  readonly #source: ServerSource;
  readonly #parts: McpParts & ConnectionParts;
  readonly #recheck: () => Promise<unknown>;
  /** By their places, the one that was used last at the end. */
  readonly #open = new Map<string, Instance>();
  #closing: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  /** Throws for an entry with a mistake. It starts nothing. */
  constructor(source: ServerSource, parts: McpParts & ConnectionParts, recheck: () => Promise<unknown>) {
    this.#source = source;
    const onContacts = (more: Contact[]): void => {
      this.contacts = sumContacts([...this.contacts, ...more]).slice(-MAX_HOSTS);
    };
    this.#parts = { ...parts, onContacts };
    this.#recheck = recheck;
    this.server = this.serverFor(undefined);
  }

  serverFor(workspace: string | undefined): ResolvedServer {
    return resolveServer(this.#source, this.#parts, workspace ?? ownFolders(this.#parts.home, this.#source).workspace);
  }

  /** The one whose state is shown. A new one gets `workspace` if its entry cannot do without. */
  latest(workspace?: string): Connection {
    const folder = this.#source.workspace ?? (namesFolder(this.#source.entry) ? workspace : undefined);
    return ([...this.#open.values()].at(-1) ?? this.#find({ ...ANYWHERE, folders: folder ? [folder] : [] })).connection;
  }

  get isInstalling(): boolean {
    return this.#open.values().some(({ connection }) => connection.isInstalling);
  }

  /** For a run in this place, until it ends. */
  async lease(place: Workplace, user: User): Promise<Lease> {
    const { signal } = user.run;
    let held = this.#hold(place);
    let woken = this.#wake(held, place, user);
    addAbortListener(signal, () => held.runs--);

    const lease: Lease = {
      user,
      connection: await woken,
      connect: async (readOnly) => {
        await this.#requireTrust();
        const wanted = { ...place, readOnly };
        if (signal.aborted || this.#open.get(this.#keyOf(wanted)) === held || this.#isClosed) return woken;

        held.runs--;
        held = this.#hold(wanted);
        lease.connection = held.connection;
        woken = this.#wake(held, wanted, user);
        return woken;
      },
    };
    return lease;
  }

  /** A running server can load a file that has changed since its start, and that file would have its keys. */
  async #requireTrust(): Promise<void> {
    const { name, workspace, entry } = this.#source;
    if (!workspace || !holdsKeys(entry)) return;

    await this.#recheck();
    if (this.#isClosed)
      throw new ToolError(`The call was not sent: ${name} has stopped, as the person must trust its folder again.`);
  }

  #hold(place: Workplace): Instance {
    const instance = this.#find(place);
    instance.runs++;
    return instance;
  }

  async #wake({ connection }: Instance, place: Workplace, user: User): Promise<Connection> {
    // They share their packages, so an installation is neither cut off nor begun twice.
    const installing = [...this.#open.values()].filter((other) => other.connection.isInstalling);
    for (const other of installing)
      if (other.connection !== connection) await other.connection.settled(user.run.signal);
    if (user.run.signal.aborted) return connection;

    // One that was started only to be listed, for the other mode or with no sandbox may hold a port or a lock.
    const inTheWay = [ANYWHERE, { ...place, readOnly: !place.readOnly }].map((other) => this.#keyOf(other));
    const others = [...this.#open].filter(([, { runs }]) => runs === 0);
    const excess = this.#open.size - (connection.launcher && !this.#isConfined ? 1 : MAX_INSTANCES);
    for (const [key] of others.filter(([key], index) => inTheWay.includes(key) || index < excess)) this.#end(key);
    await this.#closing;

    connection.launcher?.hosts.workFor(user);
    await connection.refresh();
    return connection;
  }

  restart(): void {
    this.latest().restart();
    for (const { connection } of [...this.#open.values()].slice(0, -1)) connection.restart();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const key of this.#open.keys()) this.#end(key);
    await this.#closing;
  }

  get #isConfined(): boolean {
    return this.server.kind === "stdio" && isConfined(this.server, this.#parts.sandbox);
  }

  #keyOf({ folders, readOnly, view }: Workplace): string {
    const { server } = this;
    const isHere = server.kind === "stdio" || isLoopback(new URL(server.url));
    return isHere ? JSON.stringify([folders, readOnly && this.#isConfined, view?.id]) : "";
  }

  #find(place: Workplace): Instance {
    const key = this.#keyOf(place);
    const instance = this.#open.get(key) ?? {
      connection: new Connection(this.serverFor(place.folders[0]), this.#parts, this.#recheck, key ? place : ANYWHERE),
      runs: 0,
    };
    this.#open.delete(key);
    this.#open.set(key, instance);
    // A run that began just before the server was removed must not start it again.
    if (this.#isClosed) void instance.connection.retire();
    return instance;
  }

  #end(key: string): void {
    this.#closing = Promise.all([this.#closing, this.#open.get(key)?.connection.retire()]).then(() => {});
    this.#open.delete(key);
  }
}
