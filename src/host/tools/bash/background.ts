import { addAbortListener } from "node:events";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Ending } from "../../run/scope.ts";
import type { JobTable } from "../../sandbox/jobs/jobs.ts";
import type { Command, Sandbox } from "../../sandbox/sandbox.ts";
import { readUnread, statusOf } from "../jobs/report.ts";
import type { Execution, Outcome } from "../tool.ts";
import { ToolError } from "../tool.ts";
import { explainBlocks } from "./explain.ts";
import { withNotes } from "./notes.ts";
import { PARTLY, start } from "./run.ts";

/** For one conversation. Its commands start one at a time. */
export const MAX_RUNNING_JOBS = 8;
const FIRST_OUTPUT_MS = 1500;
/** A command that fails at once often prints a banner first. */
const EARLY_EXIT_MS = 500;

const UNREACHABLE =
  "Sandbox: this job has no network, so its localhost is its own: neither the person's browser nor a later command " +
  "can reach a port of it. For that, stop it and start it again with network: true and a reason.";
const REACHABLE = "A later command reaches its ports only if that command has network too.";

export async function startJob(
  sandbox: Sandbox,
  jobs: JobTable,
  conversationId: ConversationId,
  command: Command,
  { id, signal }: Execution,
): Promise<Outcome> {
  if (jobs.running(conversationId).length >= MAX_RUNNING_JOBS) {
    throw new ToolError(`${MAX_RUNNING_JOBS} jobs are running, which is the limit. Stop one with the jobs tool.`);
  }
  const job = await jobs.start(conversationId, command, () => start(sandbox, command));

  // The signal fires however the run ends. Once this call is over, only Stop takes the job with it.
  const onEnd = addAbortListener(signal, () => {
    if ((signal.reason as Ending | undefined)?.outcome === "stopped") void job.stop();
  });
  void job.ended.then(() => onEnd[Symbol.dispose]());

  await job.waitFor("output", FIRST_OUTPUT_MS, signal);
  await job.waitFor("exit", EARLY_EXIT_MS, signal);
  if (signal.aborted) await job.stop();

  const now = job.describe();
  const result = await readUnread(job, id);
  const confined = sandbox.status.kind !== "none";
  const conclude = (state: Outcome["state"], ...notes: string[]): Outcome => ({
    ...result,
    state,
    text: withNotes(result.text, notes),
  });

  if (now.status === "stopped") return conclude("canceled", `The job was stopped. ${PARTLY}`);
  if (now.status === "running") {
    const reach = confined ? [command.network ? REACHABLE : UNREACHABLE] : [];
    return conclude("completed", `${job.id} is running. Read or stop it with the jobs tool.`, ...reach);
  }

  const failed = now.exitCode !== 0;
  const explanations = confined ? explainBlocks(command, result.text, failed) : [];
  const ending = `${job.id} ${statusOf(now)} at once, and nothing of it is running. A job ends with its shell: do not use & or detach.`;
  return conclude(failed ? "failed" : "completed", ending, ...explanations);
}
