/**
 * Left to the system, Ctrl-Z stops a process wherever it is, perhaps inside a transaction, and every other Belay process
 * then waits for its lock. A listener runs only between two pieces of work, when no such lock is held.
 */
export function suspendOnlyBetweenWrites(): void {
  if (process.platform === "win32") return;

  let pending: NodeJS.Immediate | undefined;

  function request(): void {
    pending ??= setImmediate(suspend);
  }

  function suspend(): void {
    pending = undefined;
    // With no listener the signal has its usual effect, and this call returns once the process is continued.
    process.off("SIGTSTP", request);
    process.kill(process.pid, "SIGTSTP");
    process.on("SIGTSTP", request);
  }

  process.on("SIGTSTP", request);
  process.on("SIGCONT", () => {
    clearImmediate(pending);
    pending = undefined;
  });
}
