import { createHmac, randomUUID } from "node:crypto";
import { isSameToken } from "../base/tokens.ts";

/** Long enough for a browser's first start on a slow machine. */
const LIFETIME_MS = 5 * 60_000;

/**
 * A browser gets its address on its command line, which every user of the machine can list. So that address holds a
 * ticket in place of the token, and the server exchanges it once. Whoever has the token can make one.
 */
export function makeTicket(token: string, madeAt = Date.now(), id: string = randomUUID()): string {
  return `${madeAt}.${id}.${createHmac("sha256", token).update(`${madeAt}.${id}`).digest("base64url")}`;
}

/** The tickets of one server. It takes none from before its start, since it cannot know whether those are spent. */
export class Tickets {
  readonly #token: string;
  readonly #startedAt = Date.now();
  readonly #spent = new Set<string>();

  constructor(token: string) {
    this.#token = token;
  }

  /** Whether it was good, as it no longer is. */
  spend(ticket: string): boolean {
    const [time, id = ""] = ticket.split(".");
    const madeAt = Number(time);
    const isFresh = madeAt >= Math.max(this.#startedAt, Date.now() - LIFETIME_MS);
    if (!isFresh || this.#spent.has(ticket) || !isSameToken(ticket, makeTicket(this.#token, madeAt, id))) return false;

    this.#spent.add(ticket);
    return true;
  }
}
