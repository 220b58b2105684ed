import type { ConversationId } from "../../protocol/ids.ts";
import type { Client } from "../client/client.ts";
import { printNotice } from "../terminal/output.ts";
import { proseLine, shorten } from "../terminal/text.ts";

const MAX_COMMAND_LENGTH = 100;

/** For a turn that the terminal only watched: its end may not be the last word. */
export async function tellOfWakingJobs({ api }: Client, conversationId: ConversationId): Promise<void> {
  for (const { id, command, status, wakes } of await api.listJobs({ params: { conversationId } })) {
    if (status !== "running" || !wakes) continue;
    printNotice(`The agent goes on when background ${id} ends: ${shorten(proseLine(command), MAX_COMMAND_LENGTH)}`);
  }
}

/** Ends the jobs that began under this terminal, and says so: the model may just have said that a server is up. */
export async function endJobs({ api }: Client, conversationId: ConversationId): Promise<void> {
  for (const { id, command, status, startedAt } of await api.listJobs({ params: { conversationId } })) {
    if (status !== "running" || startedAt < performance.timeOrigin) continue;

    printNotice(`Background ${id} ends with this run: ${shorten(proseLine(command), MAX_COMMAND_LENGTH)}`);
    await api.stopJob({ params: { conversationId, jobId: id } });
  }
}
