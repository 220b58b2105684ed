import { lstatSync } from "node:fs";
import { sep } from "node:path";
import type { Worker } from "node:worker_threads";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import type { Copies, Tree } from "./copies.ts";
import type { Entry } from "./entry.ts";

/** With fewer, the scan is over before a thread has started. */
const FEWEST_FILES = 10_000;
/** The scan goes through a larger folder itself, with breaks. */
const MOST_FILES_AT_ONCE = 1000;
const IDLE_MS = 60_000;
/** A folder's state, which starts as zero. */
const [UNCHANGED, TAKEN] = [1, 2];

/** A folder's files as they were: their names in one text, which is quick to send, and four numbers of each one's stamp. */
interface Expected {
  names: string;
  stamps: Float64Array;
}

interface Summary {
  files: Expected;
  folders: [name: string, entry: Entry][];
}

interface Work {
  /** Each path ends in a separator. */
  folders: [path: string, files: Expected][];
  states: Uint8Array;
}

export interface LookAhead extends Disposable {
  /** The scan has reached this folder. Says whether each file that had a stamp there has it still. */
  take(folder: string): boolean;
}

const summaries = new WeakMap<Tree, Summary>();
let helper: { thread: Worker; idle: NodeJS.Timeout } | undefined;

/**
 * Nearly all of a large folder's scan is asking for each file's status. A second thread asks too, from the far end, so
 * that the scan can pass over the folders that it has vouched for. Whatever it has not, for any reason, the scan does.
 */
export async function lookAhead(copies: Copies, root: string, earlier: Entry): Promise<LookAhead | undefined> {
  const folders: Work["folders"] = [];
  let files = 0;

  async function list(folder: string, entry: Entry): Promise<void> {
    await yieldToEventLoop();
    const summary = summarize(copies.treeOf(entry));
    for (const [name, inner] of summary.folders) await list(folder + sep + name, inner);
    folders.push([folder + sep, summary.files]);
    files += summary.files.stamps.length / 4;
  }

  await list(root, earlier);
  if (files < FEWEST_FILES) return undefined;

  const states = new Uint8Array(new SharedArrayBuffer(folders.length));
  helperThread().postMessage({ folders, states } satisfies Work);

  const places = new Map(folders.map(([folder], index) => [folder, index]));
  return {
    take(folder) {
      const place = places.get(folder + sep) ?? -1;
      const expected = folders[place];
      if (!expected) return false;
      if (Atomics.exchange(states, place, TAKEN) === UNCHANGED) return true;
      return expected[1].stamps.length <= 4 * MOST_FILES_AT_ONCE && isAsExpected(lstatSync, ...expected);
    },
    [Symbol.dispose]: () => void states.fill(TAKEN),
  };
}

function summarize(tree: Tree): Summary {
  const known = summaries.get(tree);
  if (known) return known;

  const folders: Summary["folders"] = [];
  const names: string[] = [];
  const stamps: string[] = [];
  for (const [name, entry] of tree.entries) {
    if (entry.kind === "folder") folders.push([name, entry]);
    if (entry.kind !== "file" || !entry.stamp) continue;
    names.push(name);
    stamps.push(entry.stamp.replaceAll(" ", ","));
  }

  const summary = { folders, files: { names: names.join("\0"), stamps: new Float64Array(JSON.parse(`[${stamps}]`)) } };
  summaries.set(tree, summary);
  return summary;
}

/** Starting one takes a third of a scan, so it stays for a while. */
function helperThread(): Worker {
  if (!helper) {
    const { Worker } = process.getBuiltinModule("node:worker_threads");
    const source = `(${vouch})(${isAsExpected}, ${UNCHANGED})`;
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

// The thread runs these two from their own text, so they can name nothing outside themselves.

function isAsExpected(lstat: typeof lstatSync, folder: string, { names, stamps }: Expected): boolean {
  try {
    return names.split("\0").every((name, index) => {
      const { ino, size, mtimeMs, ctimeMs } = lstat(folder + name);
      const at = 4 * index;
      return ino === stamps[at] && size === stamps[at + 1] && mtimeMs === stamps[at + 2] && ctimeMs === stamps[at + 3];
    });
  } catch {
    // Something has gone, which the scan will see.
    return false;
  }
}

function vouch(check: typeof isAsExpected, unchanged: number): void {
  const { lstatSync } = process.getBuiltinModule("node:fs");

  process.getBuiltinModule("node:worker_threads").parentPort?.on("message", ({ folders, states }: Work) => {
    for (const [place, folder] of [...folders.entries()].reverse()) {
      if (Atomics.load(states, place) === 0 && check(lstatSync, ...folder)) Atomics.store(states, place, unchanged);
    }
  });
}
