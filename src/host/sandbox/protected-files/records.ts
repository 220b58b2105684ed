import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import type { Boundary } from "../boundary/boundary.ts";
import { inspect } from "../inspect.ts";
import type { Undone } from "./settings-guard.ts";
import { type Change, recordsFolder, type Survey, saveRecord } from "./survey.ts";

/**
 * A watch's first byte says what may have run unchecked since it was taken: anything, only local MCP servers, or
 * nothing. Most commands change just that byte, which costs far less than making and removing a file.
 */
const MARKS = { anything: " ", servers: "\t", nothing: "\n" };
type Unchecked = keyof typeof MARKS;

/** One is for the conversation's folders, and one for another agent's own settings. */
export const WATCHES = ["watch", "watch-agent"] as const;
type WatchName = (typeof WATCHES)[number];

/** How things stood at the last look. */
export interface Watch extends Survey {
  granted: string[];
}

/** The file that lets a later look find what has changed, also after a crash. */
export class WatchRecord {
  readonly #path: string;
  readonly #text: string;

  constructor(boundary: Boundary, name: WatchName) {
    this.#path = recordPath(boundary, name);
    this.#text = inspect(this.#path) ? readFileSync(this.#path, "utf8") : MARKS.nothing;
  }

  get unchecked(): Unchecked {
    return this.#text[0] === MARKS.nothing ? "nothing" : this.#text[0] === MARKS.servers ? "servers" : "anything";
  }

  /** Nothing if all that has run has been checked. */
  read(): Watch | undefined {
    return this.unchecked === "nothing" ? undefined : JSON.parse(this.#text);
  }

  write(watch: Watch, unchecked: Unchecked): void {
    const content = JSON.stringify(watch);
    if (content === this.#text.slice(1)) this.#mark(unchecked);
    else saveRecord(this.#path, MARKS[unchecked] + content);
  }

  close(): void {
    this.#mark("nothing");
  }

  #mark(unchecked: Unchecked): void {
    if (unchecked === this.unchecked) return;

    const file = openSync(this.#path, "r+");
    try {
      writeSync(file, MARKS[unchecked], 0);
    } finally {
      closeSync(file);
    }
  }
}

/** What an alert offers: to undo changes, or to make undone ones after all. */
export type Offer = Change[] | { undone: (Undone | Change)[] };

export function readOffer(boundary: Boundary, operationId: string): Offer | undefined {
  const path = recordPath(boundary, operationId);
  return inspect(path) && JSON.parse(readFileSync(path, "utf8"));
}

export function writeOffer(boundary: Boundary, operationId: string, offer: Offer): void {
  saveRecord(recordPath(boundary, operationId), JSON.stringify(offer));
}

function recordPath(boundary: Boundary, name: string): string {
  return join(recordsFolder(boundary), `${name}.json`);
}
