import { watch } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import { inView } from "../base/view.ts";
import { TEMPLATE } from "./boundary/denied-in-git.ts";
import { watchSockets } from "./boundary/foreign-sockets.ts";
import { attempt, inspect } from "./inspect.ts";
import type { Command, RunningCommand } from "./sandbox.ts";

const LEAST_REST_MS = 1000;
/** A look is followed by a rest of this many times its length, so that a large tree does not keep the host busy. */
const RESTS_FOR = 100;

/** For what no watcher tells of, such as a denied file that appears while a process lasts. */
export async function keepLooking(look: () => Promise<void>, isOver: () => boolean, eagerness = 1): Promise<void> {
  for (let tookMs = 0; ; ) {
    await delay(Math.max(LEAST_REST_MS, tookMs * RESTS_FOR) / eagerness, undefined, { ref: false });
    if (isOver()) return;

    const start = performance.now();
    await look();
    tookMs = performance.now() - start;
  }
}

/**
 * Tells why a command could now read a denied file, or reach a socket from outside. Not for a template, which any
 * `git switch` may replace.
 */
export function watchMasks(command: Command, { access }: RunningCommand, onExposed: (cause: Text) => void): Disposable {
  const stack = new DisposableStack();
  if (process.platform !== "linux" || !access) return stack;

  const denied = access.denied.filter((path) => !TEMPLATE.test(path) && !path.includes("/node_modules/"));
  stack.use(watchMounts(denied, (path) => onExposed(say("sandbox.replaced", { path }))));
  stack.use(watchSockets(command, access.sockets, (path) => onExposed(say("sandbox.newSocket", { path }))));
  return stack;
}

/** For as long as a process lasts: tells why it could now reach a socket from outside. */
export function watchNewSockets(command: Command, running: RunningCommand, onExposed: (cause: Text) => void): void {
  const { access, ended } = running;
  if (process.platform !== "linux" || !access) return;

  const watching = inView(command.boundary.view, () =>
    watchSockets(command, access.sockets, (path) => onExposed(say("sandbox.newSocket", { path }))),
  );
  void ended.then(() => watching[Symbol.dispose]());
}

/** The kernel drops the mount over a file that is replaced, as by git or an editor. `onLost` tells of the first. */
export function watchMounts(mounted: string[], onLost: (path: string) => void): Disposable {
  const files = new Map(mounted.map((path) => [path, inspect(path)]));
  const stack = new DisposableStack();
  let lost: string | undefined;

  for (const [folder, paths] of Map.groupBy(
    mounted.filter((path) => files.get(path)?.isFile()),
    (path) => dirname(path),
  )) {
    const look = (): void => {
      if (lost) return;
      lost = paths.find((path) => inspect(path)?.ino !== files.get(path)?.ino);
      if (lost) onLost(lost);
    };
    const watcher = attempt(() => watch(folder, { persistent: false }, look).on("error", () => {}));
    stack.defer(() => watcher?.close());
  }
  return stack;
}
