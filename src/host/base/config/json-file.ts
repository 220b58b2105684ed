import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { applyEdits, modify } from "jsonc-parser";
import writeFileAtomic from "write-file-atomic";
import type { z } from "zod";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import type { Home } from "../home.ts";
import { tryLock } from "../locks.ts";
import { decodeText, NotTextError } from "../text.ts";
import { parseDocument } from "./document.ts";

const LOCK_WAIT_MS = 5000;

/** Sets the value at a path, making the objects on the way. `undefined` removes it. */
export interface Change {
  path: (string | number)[];
  value: unknown;
}

/** A file that both the person and Belay write. Both methods throw a `BelayError` of layer `config`. */
export interface JsonFile<Value> {
  /** What the file says now. The object stays the same until the file changes; do not alter it. */
  current(): Value;
  /**
   * Applies the changes atomically, keeping the rest as it was written. `plan` runs under a lock that other processes
   * respect. Nothing is written if the file has a mistake, or would have one afterwards.
   */
  update(plan: (current: Value) => Change[]): Value;
}

export function openJsonFile<Value>(
  home: Home,
  file: string,
  schema: z.ZodType<Value>,
  mode?: number,
): JsonFile<Value> {
  let last: { text: string; value: Value } | undefined;

  // Comparing the text costs little more than a stat, and cannot miss two edits within one tick of the clock.
  function load(): { text: string; value: Value } {
    const text = readText(file);
    if (last?.text !== text) last = { text, value: parseDocument(file, text, schema) };
    return last;
  }

  function update(plan: (current: Value) => Change[]): Value {
    // A stand-in home shares the person's keys, and so must share their lock.
    const locks = dirname(file) === home.standsInFor ? join(home.standsInFor, "locks") : home.locks;
    const lock = tryLock(join(locks, `${basename(file)}.lock`), "exclusive", LOCK_WAIT_MS);
    if (!lock) {
      const message = `Another Belay process is changing ${file}.`;
      throw new BelayError({ layer: "config", code: "BUSY", message, hint: "Try again." });
    }

    try {
      const before = load();
      const text = plan(before.value).reduce(applyChange, before.text.trim() ? before.text : "{}\n");
      const value = parseDocument(file, text, schema);
      writeText(file, text, mode);
      return value;
    } finally {
      lock.release();
    }
  }

  return { current: () => load().value, update };
}

function applyChange(text: string, { path, value }: Change): string {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: !indent.includes("\t"), tabSize: indent.length };
  return applyEdits(text, modify(text, path, value, { formattingOptions }));
}

function readText(file: string): string {
  try {
    return decodeText(readFileSync(file));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return "";

    const message =
      error instanceof NotTextError ? `${file} ${error.message}.` : `Cannot read ${file}: ${messageOf(error)}.`;
    throw new BelayError({ layer: "config", code: "BAD_CONFIG", message });
  }
}

function writeText(file: string, text: string, mode: number | undefined): void {
  try {
    writeFileAtomic.sync(file, text, { mode });
  } catch (error) {
    throw new BelayError({ layer: "config", code: "NOT_SAVED", message: `Cannot save ${file}: ${messageOf(error)}.` });
  }
}
