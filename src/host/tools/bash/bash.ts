import { z } from "zod";
import { inspect } from "../../sandbox/inspect.ts";
import type { JobTable } from "../../sandbox/jobs.ts";
import { type Finding, watchProtectedFiles } from "../../sandbox/protected-files/watch.ts";
import type { Command, Sandbox } from "../../sandbox/sandbox.ts";
import type { Outcome } from "../tool.ts";
import { type Need, type Tool, ToolError } from "../tool.ts";
import { checkGrant, makeGrantedFolder, resolveGrant } from "./grant.ts";
import { firstLine, withNotes } from "./notes.ts";
import { runCommand, starting, startJob } from "./run.ts";

const DEFAULT_TIMEOUT_SECONDS = 120;
const MAX_TIMEOUT_SECONDS = 3600;
/** Linux takes no single argument over 128 KiB. */
const MAX_COMMAND_BYTES = 120_000;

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
  writable: z
    .string()
    .optional()
    .describe("Asks the person to let this call write one more file or folder. End it with / to have a folder made"),
  reason: z.string().optional().describe("Why network or writable is needed. The person reads it"),
});
type Parameters = z.infer<typeof Parameters>;

/** Heads the command on every card that shows it. */
const KEEPS_RUNNING = "# Keeps running in the background, with this access, until it is stopped or Belay ends";

const BASICS =
  "Runs a bash command in the workspace and returns stdout and stderr together. Each call is a new shell with no " +
  "stdin, and its processes end with it unless background is set. Long output is cut and saved to a file.";
const CONFINED =
  "It runs in a sandbox with no network, where only the workspace and a private $TMPDIR are writable and credentials " +
  "are hidden. To install packages or write elsewhere, set network or writable, with a reason. A server " +
  "and each command that connects to it need network too.";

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
      const grant = confined && args.writable ? resolveGrant(args.writable, boundary) : undefined;
      const needs: Need[] = [{ kind: "command", command: args.command, confined }];
      if (args.network && !network) needs.push({ kind: "network", ...why });
      if (grant) needs.push({ kind: "mount", path: grant.path, ...why });

      const command: Command = {
        script: args.command,
        boundary,
        network: network || args.network === true,
        granted: grant ? [grant.path] : [],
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
  if (!alert) return failure ? { ...outcome, text: withNotes(outcome.text, [failure]) } : outcome;

  const advice = "The person has been told, and can have this put back. Tell them why it happened, if you know.";
  return { ...outcome, alert, text: withNotes(outcome.text, [`${alert.text} ${advice}`]) };
}
