import { z } from "zod";
import { type Job, type JobPort, statusOf } from "../../../protocol/jobs.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { english, say } from "../../../protocol/phrases/say.ts";
import type { BackgroundJob, JobTable } from "../../sandbox/jobs.ts";
import { type CutOutput, cutOutput } from "../output.ts";
import { type Execution, type Outcome, type Tool, ToolError } from "../tool.ts";
import { conclude, firstLine } from "./notes.ts";

const DEFAULT_WAIT_SECONDS = 30;
const MAX_WAIT_SECONDS = 600;

const Parameters = z
  .object({
    action: z.enum(["list", "read", "stop"]),
    id: z.string().max(100).optional(),
    wait: z.enum(["output", "exit"]).optional(),
    timeout: z.number().positive().max(MAX_WAIT_SECONDS).optional(),
  })
  .refine(({ action, id }) => action === "list" || id, "read and stop need the job's id");
type Parameters = z.infer<typeof Parameters>;

export function jobsTool(jobs: JobTable): Tool<Parameters> {
  return {
    name: "jobs",
    category: "info",
    description: "List, read or stop background jobs.",
    parameters: Parameters,
    short: "omitted",
    describe: label,

    plan(args, { conversationId, boundary }) {
      async function run(execution: Execution): Promise<Outcome> {
        const list = (): string => listing(jobs.list(conversationId));
        if (args.action === "list") return { state: "completed", text: list() };

        const job = jobs.find(conversationId, args.id ?? "");
        if (job) return attend(jobs, job, args, execution);

        const earlier = jobs.list(conversationId).find(({ id }) => id === args.id);
        if (!earlier) throw new ToolError(`There is no job ${args.id}.\n${list()}`);
        if (earlier.status === "running") throw new ToolError(`Another Belay process runs ${earlier.id}.`);

        const place = { folder: boundary.own.output, id: execution.id, maxBytes: execution.maxBytes };
        const output = await cutOutput(await jobs.read(conversationId, earlier.id), { ...place, keep: "ends" });
        return conclude("completed", output, [`${earlier.id} ${statusOf(earlier)}`]);
      }

      return {
        target: english(label(args)),
        needs: [{ kind: "own" }],
        prepare: async () => ({
          preview: { kind: "command", command: `jobs ${label(args)}`, cwd: boundary.workspace, shell: false },
          run,
        }),
      };
    },
  };
}

async function attend(jobs: JobTable, job: BackgroundJob, args: Parameters, execution: Execution): Promise<Outcome> {
  const { signal } = execution;
  const { action, timeout, wait = timeout ? "output" : undefined } = args;
  if (action === "stop") await job.stop();
  else if (wait) await job.waitFor(wait, (timeout ?? DEFAULT_WAIT_SECONDS) * 1000, signal);

  const result = await readUnread(job, execution);
  const status = `${job.id} ${statusOf(job.describe())}`;
  if (!job.isRunning && !signal.aborted) jobs.records?.noteTold(job.id);
  const note = result.text ? status : `No new output. ${status}`;
  return conclude(signal.aborted ? "canceled" : "completed", result, [note, ...(await networkNotes(job))]);
}

function label({ action, id }: Parameters): Text {
  const verb = say(`approvals.${action}`);
  return action === "list" ? verb : say("approvals.words", { parts: [verb, id ?? ""] });
}

function listing(jobs: Job[]): string {
  const lines = jobs.map(
    (job) =>
      `${job.id} ${statusOf(job)}${job.ports.map(({ port }) => ` on localhost:${port}`).join(",")}: ${firstLine(job.command)}`,
  );
  return lines.join("\n") || "There are no jobs.";
}

/** What the model is told of a job that ended while it was not looking. The output is a tool's to give. */
export function noteOfEnd(job: Job): string {
  const output = job.outputFile
    ? `If it printed anything, that is in ${job.outputFile}`
    : "Its output could not be saved.";
  return `Background ${job.id} ${statusOf(job)}. It ran: ${firstLine(job.command)}\n${output}`;
}

/** Where a job can be reached, and what it has been refused since the model last looked. */
export async function networkNotes(job: BackgroundJob): Promise<string[]> {
  await job.checkPorts();
  const reach = ({ port, url }: JobPort): string =>
    `Your commands reach it at localhost:${port}, and the person at ${url}`;
  return [...job.describe().ports.map(reach), ...job.takeNotes()];
}

/** What a job has printed since the model last looked, within the limits of a call's result. */
export async function readUnread(job: BackgroundJob, { id, maxBytes }: Execution): Promise<CutOutput> {
  const text = job.takeUnread();
  const withheld = await job.guard.withholds();
  if (withheld) await job.ended;
  return cutOutput(withheld ?? text, { folder: job.command.boundary.own.output, id, maxBytes, keep: "ends" });
}
