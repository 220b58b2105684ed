import { watch } from "node:fs";
import { dirname } from "node:path";
import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { attempt, inspect } from "../inspect.ts";

const running = new Set<Boundary>();

/** Whether a local MCP server is running that can write in these folders, between calls too. */
export function hasServer({ writable }: Boundary): boolean {
  return [...running].some((server) =>
    server.writable.some((one) => writable.some((other) => isWithin(one, other) || isWithin(other, one))),
  );
}

/**
 * Goes round the life of a server's sandbox. Git replaces its configuration to change it, and the kernel then drops the
 * mount that kept it read-only. `onExposed` tells of that, once.
 */
export function watchServer(boundary: Boundary, guarded: string[], onExposed: () => void): Disposable {
  const files = new Map(guarded.map((path) => [path, inspect(path)]));
  const stack = new DisposableStack();
  let isExposed = false;

  for (const [folder, paths] of Map.groupBy(
    guarded.filter((path) => files.get(path)?.isFile()),
    (path) => dirname(path),
  )) {
    const look = (): void => {
      if (isExposed || paths.every((path) => inspect(path)?.ino === files.get(path)?.ino)) return;
      isExposed = true;
      onExposed();
    };
    const watcher = attempt(() => watch(folder, { persistent: false }, look).on("error", () => {}));
    stack.defer(() => watcher?.close());
  }

  running.add(boundary);
  stack.defer(() => void running.delete(boundary));
  return stack;
}
