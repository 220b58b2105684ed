import { readFileSync } from "node:fs";
import { ancestors, attempt } from "../inspect.ts";

/** A line of shell. When memory runs out, the kernel then ends a process of the sandbox rather than Belay. */
export const FIRST_TO_BE_KILLED = "echo 1000 2>/dev/null >/proc/self/oom_score_adj";

let limit: { most: number | undefined } | undefined;

/** A line for the sandbox's first process, which no command can undo. Bash and dash name the limit differently. */
export function limitProcesses(): string {
  limit ??= { most: mostProcesses((path) => attempt(() => readFileSync(path, "utf8")) ?? "") };
  return limit.most ? `{ ulimit -u ${limit.most} || ulimit -p ${limit.most}; } 2>/dev/null` : "";
}

/**
 * Half of the processes and threads that Belay may have, by the tightest of the system's limits. Nothing before Linux
 * 5.14, where all the user's other programs would count towards it.
 */
export function mostProcesses(read: (path: string) => string): number | undefined {
  const [major = 0, minor = 0] = read("/proc/sys/kernel/osrelease").split(/\D/, 2).map(Number);
  if (major < 5 || (major === 5 && minor < 14)) return undefined;

  const group = /^0::(.*)$/m.exec(read("/proc/self/cgroup"))?.[1] ?? "/";
  const limits = [
    /^Max processes +(\d+)/m.exec(read("/proc/self/limits"))?.[1],
    ...["pid_max", "threads-max"].map((name) => read(`/proc/sys/kernel/${name}`)),
    ...[...ancestors(group), group].map((folder) => read(`/sys/fs/cgroup${folder}/pids.max`)),
  ];
  const known = limits.map(Number).filter((most) => most > 0);
  return known.length > 0 ? Math.ceil(Math.min(...known) / 2) : undefined;
}
