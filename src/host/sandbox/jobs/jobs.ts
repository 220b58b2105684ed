import type { ConversationId } from "../../../protocol/ids.ts";
import type { Job } from "../../../protocol/jobs.ts";
import type { Command, RunningCommand } from "../sandbox.ts";
import type { BackgroundJob } from "./job.ts";

/** The background commands of this process, as the server and the terminal see them. */
export interface Jobs {
  list(conversationId: ConversationId): Job[];
  /** The end of what the job has printed. Throws `NOT_FOUND` for a job of another conversation. */
  read(conversationId: ConversationId, jobId: string): Promise<string>;
  /** Resolves when the job's processes are gone. */
  stop(conversationId: ConversationId, jobId: string): Promise<void>;
  /** Stops and drops all of a conversation's jobs. */
  forget(conversationId: ConversationId): Promise<void>;
  close(): Promise<void>;
}

/** The same, as the tools see them. */
export interface JobTable extends Jobs {
  /** Calls `launch` unless a limit forbids one more job. A rejection means that nothing ran. */
  start(
    conversationId: ConversationId,
    command: Command,
    launch: () => Promise<RunningCommand>,
  ): Promise<BackgroundJob>;
  find(conversationId: ConversationId, jobId: string): BackgroundJob | undefined;
  running(conversationId: ConversationId): BackgroundJob[];
}
