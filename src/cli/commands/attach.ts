import type { Command } from "commander";
import type { Snapshot } from "../../protocol/conversations.ts";
import { isAtRest } from "../../protocol/reducer/conversation.ts";
import type { Ending } from "../chat/screen/chat.ts";
import { type Client, withClient } from "../client/client.ts";
import { type Build, usageError } from "../command.ts";
import { pickByPrefix } from "../conversations/find.ts";
import { whenAskedToEnd } from "../exit.ts";
import { attendTurn } from "../run/turn.ts";
import { hasScreen, openKeyboard } from "../terminal/keyboard.ts";
import { printNotice } from "../terminal/output.ts";

export function define(command: Command, build: Build): void {
  command
    .description("follow a conversation's latest turn and answer its questions; Ctrl-C leaves it running")
    .argument("<id>", "its id, or enough of the start to tell it from the others")
    .option("--json", "print the events, one a line, instead of the reply")
    .addHelpText("after", "\nThe exit codes are those of belay run.")
    .action(async (typed: string, { json = false }: { json?: boolean }) => {
      async function attach(client: Client): Promise<Ending | undefined> {
        const joined = await find(client, typed);
        const { conversation } = joined;
        const hasNoOwner = (): Promise<boolean> =>
          client.take(conversation.id).then(
            () => true,
            () => false,
          );
        if (!client.isServer && !isAtRest(conversation) && (await hasNoOwner())) return undefined;
        if (hasScreen() && !json) {
          return (await import("../chat/screen/chat.ts")).holdScreen(client, {}, { watched: joined });
        }

        if (!json && process.stderr.isTTY) printNotice(conversation.name);
        const options = { keyboard: openKeyboard(), ending: whenAskedToEnd(), json, onlyWatches: true };
        const exitCode = await attendTurn(client, { id: conversation.id, joined }, options);
        return () => exitCode;
      }

      // A turn that waits with no process at work on it needs a server to go on.
      const end =
        (await withClient(build, { attended: true }, attach)) ??
        (await withClient(build, { attended: true, needsServer: true }, attach));
      process.exitCode = await end?.(build);
    });
}

async function find({ api }: Client, typed: string): Promise<Snapshot> {
  const { id } = pickByPrefix(await api.listConversations({ query: {} }), typed);
  const snapshot = await api.getConversation({ params: { conversationId: id }, query: { limit: 1000 } });
  if (snapshot.runs.length === 0) throw usageError("Nothing has been asked in that conversation yet.");
  return snapshot;
}
