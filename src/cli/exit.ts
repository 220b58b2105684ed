import { constants } from "node:os";
import type { Failure } from "../protocol/failure.ts";

export const EXIT = { finished: 0, failed: 1, usage: 2, denied: 3, interrupted: 130 } as const;

export const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
export type EndingSignal = (typeof ENDING_SIGNALS)[number];

export function exitCodeOf({ layer }: Failure): number {
  return layer === "usage" || layer === "config" ? EXIT.usage : EXIT.failed;
}

export function exitCodeOfSignal(signal: EndingSignal): number {
  return 128 + constants.signals[signal];
}

/** Resolves at the first request to end, which the caller then honours in good order. A second exits at once. */
export function whenAskedToEnd(): Promise<EndingSignal> {
  let asked = false;
  return new Promise((resolve) => {
    for (const signal of ENDING_SIGNALS) {
      process.on(signal, () => {
        if (asked) process.exit(exitCodeOfSignal(signal));
        asked = true;
        resolve(signal);
      });
    }
  });
}
