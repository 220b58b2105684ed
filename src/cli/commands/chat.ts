import type { Command } from "commander";
import { holdChat } from "../chat/chat.ts";
import { type Build, withHost } from "../command.ts";
import { addTurnOptions, allowedBy, type TurnFlags } from "../run/flags.ts";
import { openKeyboard } from "../terminal/keyboard.ts";

export function define(command: Command, build: Build): void {
  addTurnOptions(command)
    .description("converse in the terminal, turn after turn")
    .argument("[prompt]", "the first message, in quotes")
    .action(async (prompt: string | undefined, flags: TurnFlags) => {
      const keyboard = openKeyboard();
      const options = { attended: keyboard !== undefined, resident: process.stdin.isTTY, allowed: allowedBy(flags) };
      process.exitCode = await withHost(build, options, (host) => holdChat(host, flags, keyboard, prompt));
    });
}
