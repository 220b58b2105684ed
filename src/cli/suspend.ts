let prepare: (() => Disposable) | undefined;
let pending: NodeJS.Immediate | undefined;

/**
 * Left to the system, Ctrl-Z stops a process wherever it is, perhaps inside a transaction, and every other Belay process
 * then waits for its lock. A listener runs only between two pieces of work, when no such lock is held.
 */
export function suspendOnlyBetweenWrites(): void {
  if (process.platform === "win32") return;

  process.on("SIGTSTP", request);
  process.on("SIGCONT", () => {
    clearImmediate(pending);
    pending = undefined;
  });
}

/** `step` is taken before each suspension, and its result is disposed of afterwards. */
export function aroundSuspension(step: () => Disposable): void {
  prepare = step;
}

/** What Ctrl-Z does where the terminal passes it on as a key: it stops the launcher too. */
export function suspendJob(): void {
  if (process.platform !== "win32") suspend(0);
}

function request(): void {
  pending ??= setImmediate(suspend, process.pid);
}

function suspend(pid: number): void {
  using _prepared = prepare?.();
  pending = undefined;
  // With no listener the signal has its usual effect, and this call returns once the process is continued.
  process.off("SIGTSTP", request);
  process.kill(pid, "SIGTSTP");
  process.on("SIGTSTP", request);
}
