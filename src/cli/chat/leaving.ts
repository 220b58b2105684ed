import type { ConversationId } from "../../protocol/ids.ts";
import { type Client, withClient } from "../client/client.ts";
import type { Build } from "../command.ts";
import { shortId } from "../conversations/find.ts";
import { type TurnFlags, termsOf } from "../run/flags.ts";
import { endJobs } from "../run/jobs.ts";
import { printNotice } from "../terminal/output.ts";

/** What a terminal has had to do with a conversation. */
export interface Visit {
  isNew: boolean;
  /** Otherwise it only looked, and the conversation's jobs are another's. */
  beganTurn: boolean;
}

/** A conversation in which nothing was said is not kept. */
export async function takeLeave(client: Client, id: ConversationId, { isNew, beganTurn }: Visit): Promise<void> {
  const conversation = (await client.api.listConversations({ query: {} })).find((listed) => listed.id === id);
  if (!conversation) return;

  // One that the server is at work on still needs its jobs.
  if (conversation.status === "running" && client.isServer) {
    return printNotice(`The turn goes on. To follow it: belay attach ${shortId(id)}`);
  }
  if (beganTurn) await endJobs(client, id);

  // A rewind to the start leaves a conversation pending too, and can be undone.
  if (isNew && conversation.status === "pending" && !conversation.state.undoable) {
    await client.api.deleteConversation({ params: { conversationId: id } });
  } else printNotice(`To go on: belay chat --conversation ${shortId(id)}`);
}

/** Starts a server if none runs. It picks up a turn that `wasCutShort` as the terminal's own host closed. */
export async function moveToPage(
  build: Build,
  flags: TurnFlags,
  id: ConversationId,
  wasCutShort: boolean,
): Promise<void> {
  const { findServer } = await import("../../host/server/claim.ts");
  const { openBrowser } = await import("../serving.ts");
  const params = { conversationId: id };

  await withClient(build, { ...termsOf(flags), attended: true, needsServer: true }, async (client) => {
    const { api, home } = client;
    const { type, status, state } = (await api.getConversation({ params, query: { limit: 1 } })).conversation;
    if (wasCutShort && status !== "running" && state.lastOutcome === "interrupted" && state.unresolved === 0) {
      await client.take(id);
      await api.continueRun({ params });
    }

    const server = findServer(home);
    if (!server) throw new Error("The server has ended.");

    const url = new URL(server.url);
    url.pathname = `/conversation/${encodeURIComponent(type)}/${id}`;
    process.stdout.write(`${url}\n`);
    await openBrowser(server, url.pathname);
  });
}
