import type { Stats } from "node:fs";
import { sep } from "node:path";
import type { Worker } from "node:worker_threads";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import type { Copies } from "./copies.ts";
import type { Entry } from "./entry.ts";
import { stampOf } from "./reader.ts";

/** With fewer, the scan is over before a thread has started. */
const FEWEST_FILES = 10_000;
const IDLE_MS = 60_000;
/** A folder's state, which starts as zero. */
const [UNCHANGED, TAKEN] = [1, 2];

/** A folder's path, and the names and stamps of the files that it had. Each list is one text, which is quick to send. */
type Expected = [folder: string, names: string, stamps: string];

interface Work {
  folders: Expected[];
  states: Uint8Array;
  sep: string;
}

export interface LookAhead extends Disposable {
  /** The scan has reached this folder. Says whether each file that had a stamp there is known to have it still. */
  take(folder: string): boolean;
}

let helper: { thread: Worker; idle: NodeJS.Timeout } | undefined;

/**
 * Nearly all of a large folder's scan is asking for each file's status. A second thread asks too, from the far end, so
 * that the scan can pass over the folders that it has vouched for. Whatever it has not, for any reason, the scan does.
 */
export async function lookAhead(copies: Copies, root: string, earlier: Entry): Promise<LookAhead | undefined> {
  const folders: Expected[] = [];
  let files = 0;

  async function list(folder: string, entry: Entry): Promise<void> {
    await yieldToEventLoop();
    const { entries } = copies.treeOf(entry);
    const [names, stamps]: [string[], string[]] = [[], []];

    for (const [name, inner] of entries) {
      if (inner.kind === "folder") await list(folder + sep + name, inner);
      if (inner.kind !== "file" || !inner.stamp) continue;
      names.push(name);
      stamps.push(inner.stamp);
    }
    folders.push([folder, names.join("\0"), stamps.join("\0")]);
    files += names.length;
  }

  await list(root, earlier);
  if (files < FEWEST_FILES) return undefined;

  const states = new Uint8Array(new SharedArrayBuffer(folders.length));
  helperThread().postMessage({ folders, states, sep } satisfies Work);

  const places = new Map(folders.map(([folder], index) => [folder, index]));
  return {
    take(folder) {
      const place = places.get(folder);
      return place !== undefined && Atomics.exchange(states, place, TAKEN) === UNCHANGED;
    },
    [Symbol.dispose]: () => void states.fill(TAKEN),
  };
}

/** Starting one takes a third of a scan, so it stays for a while. */
function helperThread(): Worker {
  if (!helper) {
    const { Worker } = process.getBuiltinModule("node:worker_threads");
    const source = `(${vouch})(${stampOf}, ${UNCHANGED})`;
    const thread = new Worker(source, { eval: true, execArgv: [] }).on("error", () => {});
    thread.unref();

    function retire(): void {
      helper = undefined;
      void thread.terminate();
    }
    helper = { thread, idle: setTimeout(retire, IDLE_MS).unref() };
  }

  helper.idle.refresh();
  return helper.thread;
}

/** Runs in the thread, from its own text, so it can name nothing outside itself. */
function vouch(stamp: (stats: Stats) => string, unchanged: number): void {
  const { lstatSync } = process.getBuiltinModule("node:fs");

  process.getBuiltinModule("node:worker_threads").parentPort?.on("message", (work: Work) => {
    for (const [place, [folder, names, stamps]] of [...work.folders.entries()].reverse()) {
      try {
        if (Atomics.load(work.states, place) !== 0) continue;
        const found = names.split("\0").map((name) => stamp(lstatSync(folder + work.sep + name)));
        if (found.join("\0") === stamps) Atomics.store(work.states, place, unchanged);
      } catch {
        // Something has gone, which the scan will see.
      }
    }
  });
}
