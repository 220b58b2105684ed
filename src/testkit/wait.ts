import { setTimeout } from "node:timers/promises";

/** Shorter than a test's own limit, so that a failure says what was awaited and the clean-up still runs. */
const LIMIT_MS = 40_000;
const SHORTEST_POLL_MS = 10;
const LONGEST_POLL_MS = 400;

type Falsy = undefined | null | false | "" | 0;

/** Resolves with the first truthy value of `check`. */
export async function waitFor<Value>(
  what: string | (() => string),
  check: () => Value | Falsy | Promise<Value | Falsy>,
  limitMs = LIMIT_MS,
): Promise<Value> {
  const start = Date.now();
  for (;;) {
    const value = await check();
    if (value) return value;

    const waited = Date.now() - start;
    if (waited > limitMs) throw new Error(`Gave up waiting for ${typeof what === "string" ? what : what()}`);
    // A check is often a request, which takes its time from the very work that is awaited.
    await setTimeout(Math.min(SHORTEST_POLL_MS + waited / 8, LONGEST_POLL_MS));
  }
}
