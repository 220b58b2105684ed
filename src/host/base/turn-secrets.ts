import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Home } from "./home.ts";

const NAMES = ["caller", "answer"] as const;
type Name = (typeof NAMES)[number];

/**
 * What a turn needs to go on after a restart, and what may hold keys: a terminal's variables, or the answer to a dialog.
 * Like `credentials.json` these files are the person's alone, and no sandbox shows them. They are in no backup. Change
 * them in a transaction of the store, which keeps other processes out.
 */
export class TurnSecrets {
  readonly #folder: string;

  constructor(home: Pick<Home, "turns">) {
    this.#folder = home.turns;
  }

  write(id: ConversationId, name: Name, value: unknown): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    writeFileSync(this.#file(id, name), JSON.stringify(value), { mode: 0o600 });
  }

  /** Null for a file that cannot be read, as after a power cut. The parser's own message would quote it. */
  read(id: ConversationId, name: Name): unknown {
    try {
      return JSON.parse(readFileSync(this.#file(id, name), "utf8"));
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === "ENOENT" ? undefined : null;
    }
  }

  remove(id: ConversationId, only?: Name): void {
    for (const name of only ? [only] : NAMES) rmSync(this.#file(id, name), { force: true });
  }

  /** The conversations that have any. */
  holders(): ConversationId[] {
    const names = existsSync(this.#folder) ? readdirSync(this.#folder) : [];
    return [...new Set(names.flatMap((name) => /^(.+)\.\w+\.json$/.exec(name)?.[1] ?? []))] as ConversationId[];
  }

  #file(id: ConversationId, name: Name): string {
    return join(this.#folder, `${id}.${name}.json`);
  }
}
