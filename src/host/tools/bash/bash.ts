import { addAbortListener } from "node:events";
import { finished } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { z } from "zod";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Ending } from "../../run/handle.ts";
import { inspect } from "../../sandbox/inspect.ts";
import type { JobTable } from "../../sandbox/jobs.ts";
import { type Finding, watchProtectedFiles } from "../../sandbox/protected-files/watch.ts";
import { type Command, type Sandbox, startFailure } from "../../sandbox/sandbox.ts";
import { Output } from "../output.ts";
import { type Execution, type Need, type Outcome, type Tool, ToolError } from "../tool.ts";
import { checkGrant, makeGrantedFolder, resolveGrant, resolveReadable } from "./grant.ts";
import { readUnread, statusOf } from "./jobs.ts";
import { conclude, explainBlocks, firstLine } from "./notes.ts";

const DEFAULT_TIMEOUT_SECONDS = 120;
const MAX_TIMEOUT_SECONDS = 3600;
/** Linux takes no single argument over 128 KiB. */
const MAX_COMMAND_BYTES = 120_000;

/** Heads the command on every card that shows it. */
const KEEPS_RUNNING = "# Keeps running in the background, with this access, until it is stopped or Belay ends";

const BASICS =
  "Runs a bash command in the workspace and returns stdout and stderr together. Each call is a new shell with no " +
  "stdin, and its processes end with it unless background is set. Long output is cut and saved to a file.";
const CONFINED =
  "It runs in a sandbox with no network, where only the workspace and a private $TMPDIR are writable and credentials " +
  "are hidden. To install packages or write elsewhere, set network or writable, with a reason. A server " +
  "and each command that connects to it need network too.";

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

const Parameters = z.object({
  command: z
    .string()
    .refine((command) => command.trim() !== "", "The command is empty")
    .refine((command) => !command.includes("\0"), "A command cannot hold a NUL character")
    .refine(
      (command) => Buffer.byteLength(command) <= MAX_COMMAND_BYTES,
      `A command may have at most ${MAX_COMMAND_BYTES} bytes. Put long text in a file with the write tool`,
    ),
  timeout: z
    .number()
    .positive()
    .max(MAX_TIMEOUT_SECONDS)
    .optional()
    .describe(`In seconds: ${DEFAULT_TIMEOUT_SECONDS} by default, at most ${MAX_TIMEOUT_SECONDS}`),
  background: z
    .boolean()
    .optional()
    .describe("Keeps it running as a job after this call, with no timeout, as for a dev server. Do not add &"),
  network: z.boolean().optional().describe("Asks the person for network access, for this call only"),
  readable: z.string().optional().describe("Asks the person to let this call read one more file or folder"),
  writable: z
    .string()
    .optional()
    .describe("Asks the person to let this call write one more file or folder. End it with / to have a folder made"),
  outside: z
    .boolean()
    .optional()
    .describe("Asks the person to run this one command outside the sandbox, with their logins, as for git push"),
  reason: z.string().optional().describe("Why more access is needed. The person reads it"),
});
type Parameters = z.infer<typeof Parameters>;

export function bashTool(sandbox: Sandbox, jobs: JobTable): Tool<Parameters> {
  const confined = sandbox.status.kind !== "none";
  return {
    name: "bash",
    category: "exec",
    description: `${BASICS} ${confined ? CONFINED : "It runs unconfined, as there is no sandbox on this machine."}`,
    parameters: Parameters,
    short: {
      description: "Run a bash command in the workspace. Set network if it needs the network.",
      parameters: ["command", "network"],
    },
    describe: ({ command, background }) => `${background ? "In the background: " : ""}${firstLine(command)}`,

    plan(args, { conversationId, boundary, network }) {
      const why = args.reason ? { why: args.reason } : {};
      const outside = args.outside === true;
      const asksForPaths = confined && !outside;
      const grant = asksForPaths && args.writable ? resolveGrant(args.writable, boundary) : undefined;
      const readable = asksForPaths && args.readable ? resolveReadable(args.readable, boundary) : undefined;

      const needs: Need[] = [{ kind: "command", command: args.command, confined }];
      if (outside) needs.push({ kind: "outside", ...why });
      if (args.network && !network && !outside) needs.push({ kind: "network", ...why });
      if (readable) needs.push({ kind: "mount", path: readable, access: "read", ...why });
      if (grant) needs.push({ kind: "mount", path: grant.path, access: "write", ...why });

      const command: Command = {
        script: args.command,
        boundary: readable ? { ...boundary, lent: [...boundary.lent, readable] } : boundary,
        network: network || outside || args.network === true,
        granted: grant ? [grant.path] : [],
        outside,
      };
      const shown = args.background ? `${KEEPS_RUNNING}\n${args.command}` : args.command;
      const timeoutSeconds = args.timeout ?? DEFAULT_TIMEOUT_SECONDS;

      return {
        target: args.command,
        needs,
        async prepare() {
          if (!inspect(boundary.workspace)?.isDirectory()) {
            throw new ToolError(`The workspace ${boundary.workspace} is gone, or has been replaced by a link.`);
          }
          if (grant) checkGrant(grant);
          if (readable) checkGrant({ path: readable, make: false });

          return {
            preview: { kind: "command", command: shown, cwd: boundary.workspace },
            ...(grant && { basis: grant.path }),
            async run(execution) {
              if (execution.signal.aborted) return { state: "canceled", text: "Stopped before the command started." };
              if (grant) makeGrantedFolder(grant);

              const checkProtectedFiles = await starting(() => watchProtectedFiles(command));
              const outcome = await (args.background
                ? startJob(sandbox, jobs, conversationId, command, execution)
                : runCommand(sandbox, command, timeoutSeconds, execution));

              const stillRunning = jobs.running(conversationId).map((job) => job.command);
              return withFinding(outcome, checkProtectedFiles(execution.id, stillRunning));
            },
          };
        },
      };
    },
  };
}

function withFinding(outcome: Outcome, { alert, failure }: Finding): Outcome {
  if (!alert) return failure ? conclude(outcome.state, outcome, [failure]) : outcome;

  const advice = "The person has been told, and can have this put back. Tell them why it happened, if you know.";
  return { ...conclude(outcome.state, outcome, [`${alert.text} ${advice}`]), alert };
}

async function runCommand(sandbox: Sandbox, command: Command, seconds: number, execution: Execution): Promise<Outcome> {
  const { id, maxBytes, signal, print } = execution;
  // A grant is for one call, so the next command is unlikely to get the same sandbox.
  const run = command.granted.length === 0 ? signal : undefined;
  const running = await starting(() => sandbox.startCommand({ ...command, run }));

  const output = new Output({ folder: command.boundary.own.output, id, maxBytes, keep: "ends" });
  const decoder = new StringDecoder();
  running.output.on("data", (chunk: Buffer) => print(decoder.write(chunk))).pipe(output, { end: false });

  let cut: "stop" | "timeout" | undefined;
  const cutShort = (why: typeof cut): void => {
    cut ??= why;
    running.stop();
  };
  const timer = setTimeout(cutShort, seconds * 1000, "timeout");
  const onAbort = addAbortListener(signal, () => cutShort("stop"));

  const code = await running.ended;
  clearTimeout(timer);
  onAbort[Symbol.dispose]();
  await finished(running.output);
  const result = await output.result();

  const confined = sandbox.status.kind !== "none" && !command.outside;
  const explanations = confined && cut !== "stop" ? explainBlocks(command, result.text, code !== 0) : [];
  if (!cut && (await running.leftBehind)) explanations.push(LEFT_BEHIND);

  if (code === 0) return conclude("completed", result, explanations);
  if (cut === "stop") return conclude("canceled", result, [`The command was stopped. ${PARTLY}`]);

  const why = cut === "timeout" ? `The command timed out after ${seconds} s. ${PARTLY}` : `Exit code ${code}`;
  return conclude("failed", result, [why, ...explanations]);
}

async function startJob(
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
  const job = await jobs.add(conversationId, command, await starting(() => sandbox.startCommand(command)));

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
  const confined = sandbox.status.kind !== "none" && !command.outside;

  if (now.status === "stopped") return conclude("canceled", result, [`The job was stopped. ${PARTLY}`]);
  if (now.status === "running") {
    const reach = confined ? [command.network ? REACHABLE : UNREACHABLE] : [];
    return conclude("completed", result, [`${job.id} is running. Read or stop it with the jobs tool.`, ...reach]);
  }

  const failed = now.exitCode !== 0;
  const explanations = confined ? explainBlocks(command, result.text, failed) : [];
  const ending = `${job.id} ${statusOf(now)} at once, and nothing of it is running. A job ends with its shell: do not use & or detach.`;
  return conclude(failed ? "failed" : "completed", result, [ending, ...explanations]);
}

/** For a step before a command runs. Its failure is the call's, and says that nothing ran. */
async function starting<Result>(step: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await step();
  } catch (error) {
    const failure = error instanceof BelayError ? error : startFailure(messageOf(error));
    throw new ToolError(failure.message, { cause: failure });
  }
}
