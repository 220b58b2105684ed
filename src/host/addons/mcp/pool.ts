import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../../protocol/failure.ts";
import { Connection } from "./connection.ts";
import { isOn, type RawEntry } from "./entry.ts";
import { prefixOf } from "./names.ts";
import { type ResolvedServer, resolveServer } from "./resolve.ts";
import type { SessionParts } from "./session.ts";

/** A configured server. One that is on has either a connection or a mistake. */
export interface Slot {
  name: string;
  workspace?: string;
  entry: RawEntry;
  connection?: Connection;
  mistake?: string;
}

/** The connections of config.json's servers, which all conversations share, and those of each workspace. */
export class Pool {
  readonly #parts: SessionParts;
  readonly #userHome: string;
  readonly #recheck: (workspace?: string) => Promise<unknown>;
  readonly #slots = new Map<string | undefined, Slot[]>();
  readonly #leaving = new Set<Promise<void>>();
  #closed = false;

  /** `recheck` matches the pool against the settings and the trust of this moment. */
  constructor(parts: SessionParts, userHome: string, recheck: (workspace?: string) => Promise<unknown>) {
    this.#recheck = recheck;
    this.#parts = parts;
    this.#userHome = userHome;
  }

  workspaces(): string[] {
    return [...this.#slots.keys()].filter((workspace) => workspace !== undefined);
  }

  /** Stops the servers that are gone or changed, and starts none. A name that is `reserved` cannot be taken. */
  match(entries: Record<string, RawEntry>, workspace?: string, reserved: string[] = []): Slot[] {
    const before = this.#slots.get(workspace) ?? [];
    const keyOf = (name: string): string => prefixOf(name).toLowerCase();
    const taken = new Set(reserved.map(keyOf));

    const slots = Object.entries(this.#closed ? {} : entries).map(([name, entry]): Slot => {
      const slot = { name, workspace, entry };
      if (!isOn(entry)) return slot;
      if (taken.has(keyOf(name))) return { ...slot, mistake: "Another server has that name. Rename one of them." };

      taken.add(keyOf(name));
      try {
        const server = resolveServer(name, entry, { env: this.#parts.env, userHome: this.#userHome, workspace });
        const recheck = (): Promise<unknown> => this.#recheck(workspace);
        return { ...slot, connection: findSame(before, server) ?? new Connection(server, this.#parts, recheck) };
      } catch (error) {
        return { ...slot, mistake: messageOf(error) };
      }
    });

    for (const { connection } of before) {
      if (connection && !slots.some((slot) => slot.connection === connection)) this.#dismiss(connection);
    }
    if (slots.length > 0) this.#slots.set(workspace, slots);
    else this.#slots.delete(workspace);
    return slots;
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const workspace of [...this.#slots.keys()]) this.match({}, workspace);
    await Promise.all(this.#leaving);
  }

  #dismiss(connection: Connection): void {
    const leaving = connection.close().finally(() => this.#leaving.delete(leaving));
    this.#leaving.add(leaving);
  }
}

function findSame(slots: Slot[], server: ResolvedServer): Connection | undefined {
  return slots.find(({ connection }) => isDeepStrictEqual(connection?.server, server))?.connection;
}
