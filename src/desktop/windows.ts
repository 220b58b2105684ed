import type { ChildProcess } from "node:child_process";
import { BelayError } from "../protocol/failure.ts";

export const FIRST_SIZE = { width: 1200, height: 800 };

const START_LIMIT_MS = 60_000;
const CLOSE_LIMIT_MS = 10_000;
const KEPT_ERROR_CHARS = 2000;

/** Ctrl-C and a logout reach the windows' process too. */
const ENDING_SIGNALS: unknown[] = ["SIGINT", "SIGTERM", "SIGHUP"];

export interface WindowOptions {
  /** Holds the token, so it must never be on a command line. */
  url: string;
  /** For the profile and the remembered size. */
  folder: string;
}

/** All the windows of one process. */
export interface Windows {
  kind: "open";
  /** Settles when the process has gone. Rejects if it crashed. */
  closed: Promise<void>;
  openAnother(): void;
  close(): void;
}

export type Opening = Windows | { kind: "unavailable"; reason: string };

interface Controls extends Pick<Windows, "openAnother" | "close"> {
  /** Resolves when the first window is there. */
  shown: Promise<unknown>;
}

/** Follows a process that shows windows. If it ends before the first, its last line on stderr is the reason. */
export async function superviseWindows(child: ChildProcess, { shown, openAnother, close }: Controls): Promise<Opening> {
  let errors = "";
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    errors = (errors + text).slice(-KEPT_ERROR_CHARS);
    if (process.env.BELAY_DEBUG) process.stderr.write(text);
  });

  const ended = new Promise<string | undefined>((resolve) => {
    child.on("error", (error) => resolve(error.message));
    child.on("exit", (code, signal) => {
      const orderly = code === 0 || ENDING_SIGNALS.includes(signal);
      const describe = (): string => errors.trim().split("\n").at(-1) || `it ended with ${signal ?? `code ${code}`}.`;
      setImmediate(() => resolve(orderly ? undefined : describe()));
    });
  });

  const startLimit = setTimeout(() => child.kill("SIGKILL"), START_LIMIT_MS);
  const reason = await Promise.race([
    shown.then(() => undefined),
    ended.then((problem) => problem ?? "it ended before it showed a window."),
  ]);
  clearTimeout(startLimit);
  if (reason) return { kind: "unavailable", reason };

  return {
    kind: "open",
    openAnother,
    close() {
      close();
      setTimeout(() => child.kill("SIGKILL"), CLOSE_LIMIT_MS).unref();
    },
    closed: ended.then((problem) => {
      if (!problem) return;
      const message = `The window crashed (${child.signalCode ?? `code ${child.exitCode}`}).`;
      const hint = "Your conversations are kept. Run belay desktop again, with BELAY_DEBUG=1 to see more.";
      throw new BelayError({ layer: "host", code: "WINDOW_CRASHED", message, hint });
    }),
  };
}
