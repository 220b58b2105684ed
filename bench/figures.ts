import { readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";

export function median(values: number[]): number {
  const sorted = values.toSorted((one, other) => one - other);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function describeMachine(): string {
  return `${availableParallelism()} cores of ${cpus()[0]?.model}, ${process.platform}, Node ${process.version}`;
}

/** What these processes hold that no file backs, and so is theirs alone, whatever else runs the same Node. */
export function anonymousMegabytes(pids: number[]): number {
  const kilobytesOf = (pid: number): number =>
    Number(/^Anonymous:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1]);
  return pids.reduce((total, pid) => total + kilobytesOf(pid), 0) / 1024;
}
