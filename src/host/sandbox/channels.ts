import type { ChildProcess } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import type { RunningCommand } from "./sandbox.ts";

/** Descriptors 5 and 6, for `spawn`. */
export function channelStdio(wanted: boolean | undefined): ("pipe" | "ignore")[] {
  return wanted ? ["pipe", "pipe"] : ["ignore", "ignore"];
}

export function channelsOf(child: ChildProcess): RunningCommand["channels"] {
  const [input, errors] = child.stdio.slice(5) as [Writable | null, Readable | null];
  return input && errors ? { input, errors } : undefined;
}
