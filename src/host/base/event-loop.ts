import { type Context, createContext, Script } from "node:vm";

const SLICE_MS = 8;

const waiting: (() => void)[] = [];
let sliceEnd: number | undefined;

const SCRIPT = new Script("work()");
let context: Context | undefined;

/**
 * Awaited between the steps of long work, which may then use synchronous calls. All such work shares one slice of each
 * pass of the event loop and takes turns, so the loop's delay does not grow with how much of it there is.
 */
export async function yieldToEventLoop(): Promise<void> {
  if (waiting.length === 0 && hasTime()) return;

  await new Promise<void>((resolve) => {
    waiting.push(resolve);
    setImmediate(releaseOne);
  });
}

function releaseOne(): void {
  if (hasTime()) waiting.shift()?.();
  else setImmediate(releaseOne);
}

function hasTime(): boolean {
  if (sliceEnd === undefined) {
    sliceEnd = performance.now() + SLICE_MS;
    setImmediate(() => {
      sliceEnd = undefined;
    });
  }
  return performance.now() < sliceEnd;
}

/**
 * Runs synchronous work, and throws what `onTimeout` makes if it takes too long. A glob such as `*a*a*a…b` becomes a
 * regular expression that backtracks for years, and only a script's timeout can break into one. Each call costs a thread.
 */
export function withinTime<Result>(timeoutMs: number, work: () => Result, onTimeout: () => Error): Result {
  context ??= createContext();
  context.work = work;
  try {
    return SCRIPT.runInContext(context, { timeout: timeoutMs });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? onTimeout() : error;
  } finally {
    context.work = undefined;
  }
}
