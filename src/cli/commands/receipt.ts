import { type Command, InvalidArgumentError } from "commander";
import { withClient } from "../client/client.ts";
import type { Build } from "../command.ts";
import { findNamedOrNewest } from "../conversations/find.ts";
import { findFolder } from "../run/begin.ts";
import { drawReceipt } from "../run/receipt.ts";
import { printNotice } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";

interface ReceiptFlags {
  cwd?: string;
  turn?: number;
  json?: boolean;
}

export function define(command: Command, build: Build): void {
  command
    .description("show what a turn did: files, commands with exit codes, checks, hosts, refusals and cost")
    .argument("[conversation]", "its id, or enough of the start (default: this folder's newest)")
    .option("--cwd <dir>", "the folder whose newest conversation is meant")
    .option("--turn <n>", "the turn, counted from 1 (default: the last)", parseTurn)
    .option("--json", "print one JSON object")
    .action((typed: string | undefined, { cwd, turn, json }: ReceiptFlags) =>
      withClient(build, { attended: false }, async (client) => {
        const { api } = client;
        const conversation = await findNamedOrNewest(api, typed, () => findFolder(cwd, client));

        const receipt = await api.getReceipt({ params: { conversationId: conversation.id }, query: { turn } });
        process.stdout.write(json ? jsonLine(receipt) : drawReceipt(receipt, "whole"));
        if (conversation.status === "running" && receipt.turn === conversation.state.turn) {
          printNotice("The turn is still going. Its files, and a command under way, are not counted yet.");
        }
      }),
    );
}

function parseTurn(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Use a number from 1.");
  return Number(text);
}
