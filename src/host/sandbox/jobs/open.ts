import { BelayError } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Log } from "../../base/log/log.ts";
import { BackgroundJob } from "./job.ts";
import type { JobTable } from "./jobs.ts";

/** For one conversation. */
const MAX_ENDED_JOBS = 16;

interface JobsParts {
  log: Log;
  /** A job has started or ended. */
  onChange(conversationId: ConversationId): void;
}

export function openJobs({ log, onChange }: JobsParts): JobTable {
  const table = new Map<ConversationId, BackgroundJob[]>();
  let closed = false;

  const all = (conversationId: ConversationId): BackgroundJob[] => table.get(conversationId) ?? [];
  const running: JobTable["running"] = (conversationId) => all(conversationId).filter((job) => job.isRunning);
  const find: JobTable["find"] = (conversationId, jobId) => all(conversationId).find(({ id }) => id === jobId);

  function get(conversationId: ConversationId, jobId: string): BackgroundJob {
    const job = find(conversationId, jobId);
    if (job) return job;
    throw new BelayError({ layer: "usage", code: "NOT_FOUND", message: `There is no job ${jobId}.` });
  }

  function announce(conversationId: ConversationId, job: BackgroundJob): void {
    const { status, exitCode } = job.describe();
    log.info({ conversationId, jobId: job.id, status, exitCode }, "job");
    onChange(conversationId);
  }

  async function forget(conversationId: ConversationId): Promise<void> {
    await Promise.all(all(conversationId).map((job) => job.stop()));
    table.delete(conversationId);
  }

  return {
    find,
    running,
    forget,
    list: (conversationId) => all(conversationId).map((job) => job.describe()),
    read: async (conversationId, jobId) => get(conversationId, jobId).output,
    stop: async (conversationId, jobId) => get(conversationId, jobId).stop(),

    async start(conversationId, command, launch) {
      const job = new BackgroundJob(command, await launch());
      const ended = all(conversationId).filter(({ isRunning }) => !isRunning);
      const oldest = ended.slice(0, -MAX_ENDED_JOBS);
      table.set(conversationId, [...all(conversationId).filter((other) => !oldest.includes(other)), job]);

      announce(conversationId, job);
      job.ended
        .then(() => announce(conversationId, job))
        .catch((error) => log.warn({ err: error }, "could not announce the end of a job"));
      if (closed) await job.stop();
      return job;
    },

    async close() {
      closed = true;
      await Promise.all([...table.keys()].map(forget));
    },
  };
}
