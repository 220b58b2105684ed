import type { Job } from "../../../protocol/jobs.ts";
import type { BackgroundJob } from "../../sandbox/jobs/job.ts";
import { type CutOutput, cutOutput } from "../output.ts";

export function statusOf({ status, exitCode }: Job): string {
  if (status === "exited") return `exited with code ${exitCode}`;
  return status === "running" ? "is running" : "was stopped";
}

/** What a job has printed since the model last looked, within the limits of a call's result. */
export function readUnread(job: BackgroundJob, executionId: string): Promise<CutOutput> {
  const { text, dropped } = job.takeUnread();
  const gap = dropped > 0 ? `[${dropped} earlier characters were not kept]\n` : "";
  return cutOutput(gap + text, { folder: job.command.boundary.own.output, id: executionId, keep: "ends" });
}
