import type { Job } from "../../protocol/jobs.ts";
import { printNotice } from "../terminal/output.ts";
import { proseLine, shorten } from "../terminal/text.ts";

const MAX_COMMAND_LENGTH = 100;

/** The model may just have said that a server is up, and it will not be for long. */
export function reportEndingJobs(jobs: Job[]): void {
  for (const { id, command } of jobs.filter(({ status }) => status === "running")) {
    printNotice(`Background ${id} ends with this run: ${shorten(proseLine(command), MAX_COMMAND_LENGTH)}`);
  }
}
