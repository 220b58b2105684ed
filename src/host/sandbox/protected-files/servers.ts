import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { watchMounts } from "../lost-mounts.ts";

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
  const stack = new DisposableStack();
  stack.use(watchMounts(guarded, onExposed));
  running.add(boundary);
  stack.defer(() => void running.delete(boundary));
  return stack;
}
