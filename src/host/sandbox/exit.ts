import type { ChildProcess } from "node:child_process";
import { constants } from "node:os";

/** As a shell reports it. Never rejects: a process that could not be started gives 127. */
export function exitCode(child: ChildProcess): Promise<number> {
  return new Promise((resolve) => {
    child.on("error", () => resolve(127));
    child.on("exit", (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? 1)));
  });
}
