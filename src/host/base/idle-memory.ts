import { performance } from "node:perf_hooks";

const LOOK_EVERY_MS = 10_000;
/** Of the event loop's time. An idle server's clocks take less. */
const BUSY_SHARE = 0.02;
const WORTHWHILE_BYTES = 4 * 1024 * 1024;

/**
 * V8 collects garbage as a program allocates, so a server that has fallen quiet keeps for hours what its last work left
 * behind. This collects it once the work is over, which takes some tens of milliseconds.
 */
export function releaseMemoryWhenIdle(): Disposable {
  let since = performance.eventLoopUtilization();
  let hasWorked = false;
  let keptBytes = 0;

  async function look(): Promise<void> {
    const isBusy = performance.eventLoopUtilization(since).utilization > BUSY_SHARE;
    if (!isBusy && (hasWorked || process.memoryUsage().heapUsed > keptBytes + WORTHWHILE_BYTES)) {
      await collectGarbage();
      keptBytes = process.memoryUsage().heapUsed;
    }
    hasWorked = isBusy;
    since = performance.eventLoopUtilization();
  }

  // Some builds of Node have no inspector.
  const timer = process.features.inspector ? setInterval(look, LOOK_EVERY_MS).unref() : undefined;
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** This session opens no port. `--expose-gc` would void the compiled code from which Belay starts. */
async function collectGarbage(): Promise<void> {
  const { Session } = await import("node:inspector/promises");
  const session = new Session();
  session.connect();
  await session.post("HeapProfiler.collectGarbage").finally(() => session.disconnect());
}
