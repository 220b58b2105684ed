import type { Command } from "commander";
import { holdChat } from "../chat/chat.ts";
import { withClient } from "../client/client.ts";
import type { Build } from "../command.ts";
import { addTurnOptions, type TurnFlags, termsOf } from "../run/flags.ts";
import { openKeyboard } from "../terminal/keyboard.ts";

export function define(command: Command, build: Build): void {
  addTurnOptions(command)
    .description("converse in the terminal, turn after turn")
    .argument("[prompt]", "the first message, in quotes")
    .action(async (prompt: string | undefined, flags: TurnFlags) => {
      const keyboard = openKeyboard();
      const options = { attended: keyboard !== undefined, resident: process.stdin.isTTY, ...termsOf(flags) };
      process.exitCode = await withClient(build, options, (client) => holdChat(client, flags, keyboard, prompt));
    });
}
