import { mkdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ConversationId, OperationId } from "../../protocol/ids.ts";
import { conversationFolders, type Home } from "../base/home.ts";

const INTERVAL_MS = 500;
const KEPT_CHARS = 4000;

/** What a call had printed when its process died, and when that process was last known to live. */
export interface LeftTrail {
  output: string;
  aliveAt: number;
}

/**
 * Keeps the end of a running call's output in a file, whose time shows that the process lives. A quick call writes
 * nothing. It is evidence for a person and no safeguard, so a disk that refuses it stops nothing.
 */
export class CallTrail implements Disposable {
  readonly #file: string;
  readonly #timer = setInterval(() => this.#save(), INTERVAL_MS).unref();
  #output = "";
  #saved: string | undefined;

  constructor(home: Home, id: ConversationId, operationId: OperationId) {
    this.#file = fileOf(home, id, operationId);
  }

  print(text: string): void {
    this.#output = (this.#output + text).slice(-KEPT_CHARS);
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    if (this.#saved !== undefined) remove(this.#file);
  }

  #save(): void {
    try {
      if (this.#saved === undefined) mkdirSync(dirname(this.#file), { recursive: true, mode: 0o700 });
      if (this.#saved === this.#output) utimesSync(this.#file, new Date(), new Date());
      else writeFileSync(this.#file, this.#output, { mode: 0o600 });
      this.#saved = this.#output;
    } catch {
      // The next round tries again.
    }
  }
}

export function readTrail(home: Home, id: ConversationId, operationId: OperationId): LeftTrail | undefined {
  const file = fileOf(home, id, operationId);
  try {
    return { output: readFileSync(file, "utf8"), aliveAt: Math.floor(statSync(file).mtimeMs) };
  } catch {
    return undefined;
  }
}

export function removeTrail(home: Home, id: ConversationId, operationId: OperationId): void {
  remove(fileOf(home, id, operationId));
}

function remove(file: string): void {
  try {
    rmSync(file, { force: true });
  } catch {
    // It goes with the conversation.
  }
}

/** Beside the folders that commands can reach. */
function fileOf(home: Home, id: ConversationId, operationId: OperationId): string {
  return join(conversationFolders(home, id).root, `${operationId}.running`);
}
