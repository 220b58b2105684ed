// Preloaded into the server. On SIGUSR2 it writes what it has seen since the last time.
import { renameSync, writeFileSync } from "node:fs";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { isMainThread } from "node:worker_threads";

export interface Probed {
  loopP99Ms: number;
  loopMaxMs: number;
  /** After a full collection, with buffers. */
  heapBytes: number;
}

const file = process.env.GROWTH_PROBE;

if (file && isMainThread) {
  // The figures include the 5 ms between samples.
  const delay = monitorEventLoopDelay({ resolution: 5 });
  delay.enable();

  process.on("SIGUSR2", () => {
    const loop = { loopP99Ms: delay.percentile(99) / 1e6, loopMaxMs: delay.max / 1e6 };
    globalThis.gc?.();
    const { heapUsed, external } = process.memoryUsage();
    writeFileSync(`${file}.draft`, JSON.stringify({ ...loop, heapBytes: heapUsed + external } satisfies Probed));
    renameSync(`${file}.draft`, file);
    delay.reset();
  });
}
