// Preloaded into the server. On SIGUSR2 it writes what it has seen since the last time.
import { renameSync, writeFileSync } from "node:fs";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout } from "node:timers/promises";
import { isMainThread } from "node:worker_threads";

export interface Probed {
  loopP99Ms: number;
  loopMaxMs: number;
  /** After a full collection, with buffers. */
  heapBytes: number;
}

const FINALIZING_MS = 50;

const file = process.env.GROWTH_PROBE;

if (file && isMainThread) {
  // The figures include the 5 ms between samples.
  const delay = monitorEventLoopDelay({ resolution: 5 });
  delay.enable();

  process.on("SIGUSR2", async () => {
    const loop = { loopP99Ms: delay.percentile(99) / 1e6, loopMaxMs: delay.max / 1e6 };
    // What the first collection finalizes, the second frees.
    globalThis.gc?.();
    await setTimeout(FINALIZING_MS);
    globalThis.gc?.();
    const { heapUsed, external } = process.memoryUsage();

    // The collections must not count towards the next figures.
    await setTimeout(FINALIZING_MS);
    delay.reset();
    writeFileSync(`${file}.draft`, JSON.stringify({ ...loop, heapBytes: heapUsed + external } satisfies Probed));
    renameSync(`${file}.draft`, file);
  });
}
