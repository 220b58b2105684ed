import { type Context, createContext, Script } from "node:vm";

const SCRIPT = new Script("work()");
let context: Context | undefined;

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
