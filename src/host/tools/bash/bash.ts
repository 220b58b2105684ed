import { addAbortListener } from "node:events";
import { finished } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { z } from "zod";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { statusOf } from "../../../protocol/jobs.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { TerminalText } from "../../../protocol/terminal-text.ts";
import type { Ending } from "../../run/handle.ts";
import { inspect } from "../../sandbox/inspect.ts";
import type { JobTable } from "../../sandbox/jobs.ts";
import { watchMasks } from "../../sandbox/lost-mounts.ts";
import type { Finding } from "../../sandbox/protected-files/findings.ts";
import { watchProtectedFiles } from "../../sandbox/protected-files/watch.ts";
import { type Command, type Sandbox, startFailure } from "../../sandbox/sandbox.ts";
import type { Gate } from "../gate.ts";
import { Output } from "../output.ts";
import { type Execution, type Need, type Outcome, type Tool, ToolError } from "../tool.ts";
import { checkGrant, checkNewWorktree, makeGrantedFolder, resolveGrant, resolveReadable } from "./grant.ts";
import { HostName, openGate } from "./hosts.ts";
import { networkNotes, readUnread } from "./jobs.ts";
import { conclude, explainBlocks, firstLine } from "./notes.ts";

const DEFAULT_TIMEOUT_SECONDS = 120;
const MAX_TIMEOUT_SECONDS = 3600;
/** Linux takes no single argument over 128 KiB. */
const MAX_COMMAND_BYTES = 120_000;

/** Heads the command on every card that shows it. */
const KEEPS_RUNNING = "# Keeps running in the background, with this access, until it is stopped or Belay ends";

const BASICS =
  "Run a bash command in the workspace. Each call is a new shell with no stdin, whose processes end with it.";
const CONFINED =
  "Just run what needs the internet. Your commands share a localhost of their own. " +
  "The person's other files are closed. To ask for more, give a reason and a readable or writable path, hosts " +
  "(their own services: localhost:5432), network (every public host) or outside (no sandbox, as for git push).";

const PARTLY = "It may have partly run: check its effects before you repeat it.";
const LEFT_BEHIND =
  "Processes that the command left running were ended with it. To keep one, such as a server, call bash with " +
  "background: true and no &.";
const OVERWRITTEN = "As in a terminal, text that the command wrote over is left out. cat -v would show it.";
/** For one conversation. Its commands start one at a time. */
export const MAX_RUNNING_JOBS = 8;
const FIRST_OUTPUT_MS = 1500;
/** A command that fails at once often prints a banner first. */
const EARLY_EXIT_MS = 500;
const WILL_WAKE = "You can end your turn. You are woken when the job ends.";
const CANNOT_WAKE = "Nothing can wake you in a turn that a terminal waits for. Wait with the jobs tool.";
const GAVE_UP =
  "It ended while a connection waited for the person, who has answered since. If that was why, run it again.";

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
    .describe(`Seconds, default ${DEFAULT_TIMEOUT_SECONDS}`),
  background: z.boolean().optional().describe("Keep it running, as a server. No &"),
  wake: z.boolean().optional().describe("Wake you when the job ends"),
  network: z.boolean().optional(),
  hosts: z.array(HostName).max(20).optional(),
  readable: z.string().optional(),
  writable: z.string().optional(),
  outside: z.boolean().optional(),
  reason: z.string().optional(),
});
type Parameters = z.infer<typeof Parameters>;

type GatedCommand = Command & { network: Gate };

interface JobWishes {
  network: boolean;
  /** False if it was asked for and cannot be had. */
  wakes?: boolean;
}

export function bashTool(sandbox: Sandbox, jobs: JobTable, canWake = false): Tool<Parameters> {
  const confined = sandbox.status.kind !== "none";
  return {
    name: "bash",
    category: "exec",
    description: `${BASICS} ${confined ? CONFINED : "It runs unconfined, as there is no sandbox on this machine."}`,
    parameters: Parameters,
    short: { description: "Run a bash command in the workspace.", parameters: ["command"] },
    describe: ({ command, background }) =>
      background ? say("approvals.inBackground", { command: firstLine(command) }) : firstLine(command),

    plan(args, { conversationId, boundary, network, hosts }) {
      const why = args.reason ? { why: args.reason } : {};
      const outside = args.outside === true;
      const asksForPaths = confined && !outside;
      const grant = asksForPaths && args.writable ? resolveGrant(args.writable, boundary) : undefined;
      const readable = asksForPaths && args.readable ? resolveReadable(args.readable, boundary) : undefined;

      const needs: Need[] = [{ kind: "command", command: args.command, confined }];
      if (outside) needs.push({ kind: "outside", ...why });
      if (args.network && !network && !outside) needs.push({ kind: "network", ...why });
      for (const host of (asksForPaths && args.hosts) || [])
        needs.push({ kind: "host", host, command: args.command, ...why });
      if (readable) needs.push({ kind: "mount", path: readable, access: "read", ...why });
      if (grant) needs.push({ kind: "mount", path: grant.path, access: "write", ...why });

      const offline: Command = {
        script: args.command,
        boundary: readable ? { ...boundary, lent: [...boundary.lent, readable] } : boundary,
        network: false,
        granted: grant ? [grant.path] : [],
        outside,
        // A job lasts, and a guard cannot tell its changes from those that the person makes meanwhile.
        guardsSettings: asksForPaths && !args.background,
        isJob: args.background,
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
          if (asksForPaths && !boundary.readOnly) checkNewWorktree(args.command, boundary, grant);
          if (grant) checkGrant(grant);
          if (readable) checkGrant({ path: readable, make: false });

          return {
            preview: { kind: "command", command: shown, cwd: boundary.workspace },
            ...(grant && { basis: grant.path }),
            async run(execution) {
              if (execution.signal.aborted) return { state: "canceled", text: "Stopped before the command started." };
              if (grant) makeGrantedFolder(grant);

              using gate = openGate(args, hosts, execution);
              const command = { ...offline, network: gate };
              using protectedFiles = await starting(() => watchProtectedFiles(command));
              const outcome = await (args.background
                ? startJob(
                    sandbox,
                    jobs,
                    conversationId,
                    command,
                    { network: network || outside || args.network === true, wakes: args.wake ? canWake : undefined },
                    execution,
                  )
                : runCommand(sandbox, command, timeoutSeconds, protectedFiles.overrun, execution));

              const stillRunning = jobs.running(conversationId).map((job) => job.command);
              return withFinding(outcome, await protectedFiles.check(execution.id, stillRunning));
            },
          };
        },
      };
    },
  };
}

export function withFinding(outcome: Outcome, { alert, notes: found }: Finding): Outcome {
  const notes = found.map(({ text, howToAsk }) => (howToAsk ? `${text} To ask, ${howToAsk}.` : `${text}`));
  if (!alert) return notes.length > 0 ? conclude(outcome.state, outcome, notes) : outcome;
  if (alert.undone) return { ...conclude(outcome.state, outcome, notes), alert };

  const advice = "The person has been told, and can have this put back. Tell them why it happened, if you know.";
  return { ...conclude(outcome.state, outcome, [...notes, `${alert.text} ${advice}`]), alert };
}

async function runCommand(
  sandbox: Sandbox,
  command: GatedCommand,
  seconds: number,
  overrun: AbortSignal,
  execution: Execution,
): Promise<Outcome> {
  const { id, maxBytes, signal, print } = execution;
  // A grant is for one call, so the next command is unlikely to get the same sandbox.
  const run = command.granted.length === 0 ? signal : undefined;
  const running = await starting(() => sandbox.startCommand({ ...command, run }));

  const terminal = new TerminalText();
  const output = new Output({ folder: command.boundary.own.output, id, maxBytes, keep: "ends", terminal });
  const decoder = new StringDecoder();
  running.output.on("data", (chunk: Buffer) => print(decoder.write(chunk))).pipe(output, { end: false });

  let cut: "stop" | "timeout" | undefined;
  const cutShort = (why: typeof cut): void => {
    cut ??= why;
    running.stop();
  };
  const gate = command.network;
  const timer = gate.startTimer(seconds * 1000, () => cutShort("timeout"));
  const onAbort = addAbortListener(signal, () => cutShort("stop"));
  using _onOverrun = addAbortListener(overrun, () => running.stop());
  let exposure: Text | undefined;
  using _masks = watchMasks(command, running, (cause) => {
    exposure = cause;
    running.stop();
  });

  const code = await running.ended;
  timer[Symbol.dispose]();
  onAbort[Symbol.dispose]();
  await finished(running.output);
  const result = await output.result();

  const confined = sandbox.status.kind !== "none" && !command.outside;
  // A program may give up on a connection before the person has seen the question, which must then not vanish.
  const gaveUp = code !== 0 && !cut && gate.isWaiting;
  if (gaveUp) await gate.answered();

  const explanations = gate.takeNotes();
  const wasRefused = explanations.length > 0;
  if (exposure && code !== 0) explanations.push(`Belay ended the command, as ${exposure}. ${PARTLY}`);
  if (gaveUp && !wasRefused && !signal.aborted) explanations.push(GAVE_UP);
  if (confined && cut !== "stop") explanations.push(...explainBlocks(command, result.text, code !== 0, wasRefused));
  if (!cut && (await running.leftBehind)) explanations.push(LEFT_BEHIND);
  if (terminal.hasOverwritten) explanations.push(OVERWRITTEN);

  if (code === 0) return { ...conclude("completed", result, explanations), exitCode: 0 };
  if (cut === "stop") return conclude("canceled", result, [`The command was stopped. ${PARTLY}`]);

  const why = cut === "timeout" ? `The command timed out after ${seconds} s. ${PARTLY}` : `Exit code ${code}`;
  return { ...conclude("failed", result, [why, ...explanations]), exitCode: cut ? undefined : code };
}

async function startJob(
  sandbox: Sandbox,
  jobs: JobTable,
  conversationId: ConversationId,
  command: GatedCommand,
  { network, wakes }: JobWishes,
  execution: Execution,
): Promise<Outcome> {
  const { signal } = execution;
  if (jobs.running(conversationId).length >= MAX_RUNNING_JOBS) {
    throw new ToolError(`${MAX_RUNNING_JOBS} jobs are running, which is the limit. Stop one with the jobs tool.`);
  }
  const gate = command.network;
  const running = await starting(() => sandbox.startCommand(command));
  const job = await jobs.add(conversationId, {
    command,
    running,
    network,
    operationId: execution.id,
    wakes: wakes === true,
    takeNotes: () => gate.takeNotes(),
  });

  // The signal fires however the run ends. Once this call is over, only Stop takes the job with it.
  const onEnd = addAbortListener(signal, () => {
    if ((signal.reason as Ending | undefined)?.outcome === "stopped") void job.stop();
  });
  void job.ended.then(() => onEnd[Symbol.dispose]());

  await job.waitFor("output", FIRST_OUTPUT_MS, signal);
  await job.waitFor("exit", EARLY_EXIT_MS, signal);
  while (gate.isWaiting && !signal.aborted) await gate.answered();
  if (signal.aborted) await job.stop();

  const notes = await networkNotes(job);
  const result = await readUnread(job, execution);
  const now = job.describe();
  if (!job.isRunning) jobs.records?.noteTold(job.id);
  else if (wakes !== undefined) notes.push(wakes ? WILL_WAKE : CANNOT_WAKE);
  const confined = sandbox.status.kind !== "none" && !command.outside;

  if (now.status === "stopped" || now.status === "interrupted")
    return conclude("canceled", result, [`The job was stopped. ${PARTLY}`]);
  if (now.status === "running") {
    return conclude("completed", result, [`${job.id} is running. Read or stop it with the jobs tool.`, ...notes]);
  }

  const failed = now.exitCode !== 0;
  const explanations = confined ? explainBlocks(command, result.text, failed, notes.length > 0) : [];
  const ending = `${job.id} ${statusOf(now)} at once, and nothing of it is running. A job ends with its shell: do not use & or detach.`;
  const outcome = conclude(failed ? "failed" : "completed", result, [ending, ...notes, ...explanations]);
  return { ...outcome, exitCode: now.exitCode };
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
