import { setTimeout } from "node:timers/promises";

/** Shorter than a test's own limit, so that a failure says what was awaited and the clean-up still runs. */
const LIMIT_MS = 40_000;
const POLL_MS = 10;

type Falsy = undefined | null | false | "" | 0;

/** Resolves with the first truthy value of `check`. */
export async function waitFor<Value>(
  what: string | (() => string),
  check: () => Value | Falsy | Promise<Value | Falsy>,
  limitMs = LIMIT_MS,
): Promise<Value> {
  const deadline = Date.now() + limitMs;
  for (;;) {
    const value = await check();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${typeof what === "string" ? what : what()}`);
    await setTimeout(POLL_MS);
  }
}
