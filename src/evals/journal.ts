import { hash } from "node:crypto";
import { mkdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { Home } from "../host/base/home.ts";
import { tryLock } from "../host/base/locks.ts";
import { refusal } from "./refusal.ts";
import { Trial } from "./results.ts";

/** The finished trials of a run that has not ended yet. Each is a file of its own, so a crash tears none. */
export interface Journal extends Disposable {
  find(task: string, repetition: number): Promise<Trial | undefined>;
  add(trial: Trial): Promise<void>;
  clear(): Promise<void>;
}

export function openJournal(home: Home, key: string): Journal {
  const lock = tryLock(join(home.locks, `eval-${key}.lock`), "exclusive");
  if (!lock) throw refusal("The same eval is running in another process.", "Wait for it, or give each a --shard.");

  const folder = join(home.root, "evals", "unfinished", key);
  const fileOf = (task: string, repetition: number): string =>
    join(folder, `${hash("sha256", task)}-${repetition}.json`);
  return {
    // One that cannot be read is simply run again.
    find: (task, repetition) =>
      readFile(fileOf(task, repetition), "utf8")
        .then((text) => Trial.parse(JSON.parse(text)))
        .catch(() => undefined),
    async add(trial) {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await writeFileAtomic(fileOf(trial.task, trial.repetition), JSON.stringify(trial));
    },
    clear: () => rm(folder, { recursive: true, force: true }),
    [Symbol.dispose]: () => lock.release(),
  };
}
