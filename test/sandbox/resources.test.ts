import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { mostProcesses } from "../../src/host/sandbox/bubblewrap/resources.ts";
import { attempt } from "../../src/host/sandbox/inspect.ts";
import { makePlace } from "./place.ts";

test("a command is the first to go when memory runs out, and cannot raise its limit on processes", async ({ skip }) => {
  const most = mostProcesses((path) => attempt(() => readFileSync(path, "utf8")) ?? "");
  skip(!most, "This needs Linux 5.14");

  const { bash } = await makePlace();
  const { text } = await bash(`cat /proc/self/oom_score_adj; ulimit -u ${most + 1} 2>/dev/null; ulimit -u`);
  expect(text).toBe(`1000\n${most}\n`);
});

test("the limit is half of the tightest that Belay is under", () => {
  const files = {
    "/proc/sys/kernel/osrelease": "6.1.0-18-amd64\n",
    "/proc/sys/kernel/pid_max": "32768\n",
    "/proc/self/limits": "Max processes             unlimited            unlimited            processes\n",
    "/proc/self/cgroup": "0::/user.slice/belay.service\n",
    "/sys/fs/cgroup/user.slice/belay.service/pids.max": "max\n",
  };
  const most = (more = {}) => mostProcesses((path) => ({ ...files, ...more })[path] ?? "");

  expect(most()).toBe(16384);
  expect(most({ "/sys/fs/cgroup/user.slice/pids.max": "4000\n" })).toBe(2000);
  expect(most({ "/proc/self/limits": "Max processes             600                  900\n" })).toBe(300);
  expect(most({ "/proc/sys/kernel/osrelease": "5.4.0\n" })).toBeUndefined();
});
