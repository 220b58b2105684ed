import { existsSync, mkdirSync, rmSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Home } from "../host/base/home.ts";
import { tryLock } from "../host/base/locks.ts";
import { BelayError } from "../protocol/failure.ts";

const ANSWER_LIMIT_MS = 30_000;
const POLL_MS = 50;

/** The right to show a home's windows. One process has them all, so that it knows when the last one closes. */
export interface Instance extends Disposable {
  folder: string;
  /** Opens a window for each later `belay desktop`, until `closed` settles. */
  takeRequests(openWindow: () => void, closed: Promise<unknown>): Promise<void>;
}

/** Returns nothing if another process has the right, and has opened a window in this one's place. */
export async function claimDesktop(home: Home): Promise<Instance | undefined> {
  const folder = join(home.root, "desktop");
  const request = join(folder, "window-wanted");
  const claim = (): Disposable | undefined => tryLock(join(home.locks, "desktop.lock"), "exclusive");
  mkdirSync(folder, { recursive: true, mode: 0o700 });

  let lock = claim();
  if (!lock) writeFileSync(request, "");

  // The other process may be on its way out, and then this one takes over.
  for (const deadline = Date.now() + ANSWER_LIMIT_MS; !lock; lock = claim()) {
    if (!existsSync(request)) return undefined;
    if (Date.now() > deadline) {
      const message = "Another belay desktop is running, but does not answer.";
      throw new BelayError({ layer: "host", code: "BUSY", message, hint: "Stop it, then try again." });
    }
    await setTimeout(POLL_MS);
  }
  rmSync(request, { force: true });

  return {
    folder,
    [Symbol.dispose]: () => lock[Symbol.dispose](),
    async takeRequests(openWindow, closed) {
      function answer(): void {
        if (!existsSync(request)) return;
        rmSync(request);
        openWindow();
      }

      const watcher = watch(folder, answer);
      answer();
      await closed.finally(() => watcher.close());
    },
  };
}
