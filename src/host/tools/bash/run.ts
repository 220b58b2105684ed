import { addAbortListener } from "node:events";
import { finished } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Ending } from "../../run/handle.ts";
import type { JobTable } from "../../sandbox/jobs.ts";
import type { Command, RunningCommand, Sandbox } from "../../sandbox/sandbox.ts";
import { startFailure } from "../../sandbox/sandbox.ts";
import { Output } from "../output.ts";
import type { Execution, Outcome } from "../tool.ts";
import { ToolError } from "../tool.ts";
import { readUnread, statusOf } from "./jobs.ts";
import { explainBlocks, withNotes } from "./notes.ts";

const PARTLY = "It may have partly run: check its effects before you repeat it.";
const LEFT_BEHIND =
  "Processes that the command left running were ended with it. To keep one, such as a server, call bash with " +
  "background: true and no &.";
/** For one conversation. Its commands start one at a time. */
export const MAX_RUNNING_JOBS = 8;
const FIRST_OUTPUT_MS = 1500;
/** A command that fails at once often prints a banner first. */
const EARLY_EXIT_MS = 500;
const UNREACHABLE =
  "Sandbox: this job has no network, so its localhost is its own: neither the person's browser nor a later command " +
  "can reach a port of it. For that, stop it and start it again with network: true and a reason.";
const REACHABLE = "A later command reaches its ports only if that command has network too.";

export async function runCommand(
  sandbox: Sandbox,
  command: Command,
  timeoutSeconds: number,
  { id, maxBytes, signal, print }: Execution,
): Promise<Outcome> {
  // A grant is for one call, so the next command is unlikely to get the same sandbox.
  const run = command.granted.length === 0 ? signal : undefined;
  const running = await starting(() => sandbox.startCommand({ ...command, run }));

  const output = new Output({ folder: command.boundary.own.output, id, maxBytes, keep: "ends" });
  const decoder = new StringDecoder();
  running.output.on("data", (chunk: Buffer) => print(decoder.write(chunk))).pipe(output, { end: false });

  const { code, cut } = await waitFor(running, timeoutSeconds, signal);
  await finished(running.output);
  const result = await output.result();

  const confined = sandbox.status.kind !== "none";
  const explanations = confined && cut !== "stop" ? explainBlocks(command, result.text, code !== 0) : [];
  if (!cut && (await running.leftBehind)) explanations.push(LEFT_BEHIND);

  const conclude = (state: Outcome["state"], ...notes: string[]): Outcome => ({
    ...result,
    state,
    text: withNotes(result.text, [...notes, ...explanations]),
  });

  if (code === 0) return conclude("completed");
  if (cut === "stop") return conclude("canceled", `The command was stopped. ${PARTLY}`);
  if (cut === "timeout") return conclude("failed", `The command timed out after ${timeoutSeconds} s. ${PARTLY}`);
  return conclude("failed", `Exit code ${code}`);
}

type Cut = "stop" | "timeout";

async function waitFor(
  running: RunningCommand,
  timeoutSeconds: number,
  signal: AbortSignal,
): Promise<{ code: number; cut: Cut | undefined }> {
  let cut: Cut | undefined;
  const cutShort = (why: Cut): void => {
    cut ??= why;
    running.stop();
  };
  const onAbort = (): void => cutShort("stop");

  const timer = setTimeout(cutShort, timeoutSeconds * 1000, "timeout");
  signal.addEventListener("abort", onAbort);
  if (signal.aborted) onAbort();

  const code = await running.ended;
  clearTimeout(timer);
  signal.removeEventListener("abort", onAbort);
  return { code, cut };
}

export async function startJob(
  sandbox: Sandbox,
  jobs: JobTable,
  conversationId: ConversationId,
  command: Command,
  execution: Execution,
): Promise<Outcome> {
  const { signal } = execution;
  if (jobs.running(conversationId).length >= MAX_RUNNING_JOBS) {
    throw new ToolError(`${MAX_RUNNING_JOBS} jobs are running, which is the limit. Stop one with the jobs tool.`);
  }
  const job = await jobs.start(conversationId, command, () => starting(() => sandbox.startCommand(command)));

  // The signal fires however the run ends. Once this call is over, only Stop takes the job with it.
  const onEnd = addAbortListener(signal, () => {
    if ((signal.reason as Ending | undefined)?.outcome === "stopped") void job.stop();
  });
  void job.ended.then(() => onEnd[Symbol.dispose]());

  await job.waitFor("output", FIRST_OUTPUT_MS, signal);
  await job.waitFor("exit", EARLY_EXIT_MS, signal);
  if (signal.aborted) await job.stop();

  const now = job.describe();
  const result = await readUnread(job, execution);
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

/** For a step before a command runs. Its failure is the call's, and says that nothing ran. */
export async function starting<Result>(step: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await step();
  } catch (error) {
    const failure = error instanceof BelayError ? error : startFailure(messageOf(error));
    throw new ToolError(failure.message, { cause: failure });
  }
}
