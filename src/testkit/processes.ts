import { readdirSync, readFileSync, readlinkSync } from "node:fs";

/** A live process, as Linux's /proc shows it. */
export interface ProcessInfo {
  pid: number;
  parent: number;
  /** Tells it from a later process with the same pid. */
  startedAt: string;
  args: string[];
}

export function descendantsOf(pid: number, all: ProcessInfo[] = listProcesses()): ProcessInfo[] {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}

/** Finds processes that have lost their parent too: those whose arguments, environment or folder name `folder`. */
export function processesUsing(folder: string): ProcessInfo[] {
  return listProcesses().filter(({ pid, args }) => {
    const traces = [...args, readProc(pid, "environ"), orNothing(() => readlinkSync(`/proc/${pid}/cwd`))];
    return pid !== process.pid && traces.some((trace) => trace.includes(folder));
  });
}

/** A zombie counts as dead. */
export function isAlive(target: number | ProcessInfo): boolean {
  if (typeof target === "number") return inspect(target) !== undefined;
  return inspect(target.pid)?.startedAt === target.startedAt;
}

function listProcesses(): ProcessInfo[] {
  return readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) && inspect(Number(name))) || []);
}

function inspect(pid: number): ProcessInfo | undefined {
  const stat = readProc(pid, "stat");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (!stat || fields[0] === "Z" || fields[0] === "X") return undefined;

  const args = readProc(pid, "cmdline").split("\0").slice(0, -1);
  return { pid, parent: Number(fields[1]), startedAt: fields[19] ?? "", args };
}

function readProc(pid: number, name: string): string {
  return orNothing(() => readFileSync(`/proc/${pid}/${name}`, "utf8"));
}

/** A process can end at any moment, or belong to someone else. */
function orNothing(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}
