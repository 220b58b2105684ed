import { z } from "zod";
import type { Phrase } from "./phrases/fill.ts";
import { say } from "./phrases/say.ts";

export const JobPort = z.object({
  port: z.int().describe("On the conversation's own localhost"),
  url: z.string().describe("Where a browser on this machine reaches it"),
});
export type JobPort = z.infer<typeof JobPort>;

/** A command that goes on in the background. It lasts no longer than the Belay process that started it. */
export const Job = z.object({
  id: z.string(),
  command: z.string(),
  network: z.boolean().describe("Whether it started with every public host open to it"),
  ports: z.array(JobPort),
  status: z.enum(["running", "exited", "stopped", "interrupted"]).describe("Interrupted: it ended with Belay"),
  wakes: z.boolean().optional().describe("Whether the agent goes on when it ends"),
  outputFile: z.string().optional().describe("Where the start and the end of its output are kept"),
  exitCode: z.int().optional(),
  startedAt: z.number(),
  endedAt: z.number().optional(),
});
export type Job = z.infer<typeof Job>;

/** The words after a job's name, for the model and the terminal. */
export function statusOf({ status, exitCode }: Pick<Job, "status" | "exitCode">): Phrase {
  if (status === "exited") return say("conversations.jobExited", { code: String(exitCode) });
  if (status === "interrupted") return say("conversations.jobInterrupted");
  return say(status === "running" ? "conversations.jobRunning" : "conversations.jobStopped");
}
