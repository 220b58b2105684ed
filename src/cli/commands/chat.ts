import type { Command } from "commander";
import { withClient } from "../client/client.ts";
import type { Build } from "../command.ts";
import { addTurnOptions, type TurnFlags, termsOf } from "../run/flags.ts";
import { hasScreen, openKeyboard } from "../terminal/keyboard.ts";

export function define(command: Command, build: Build): void {
  addTurnOptions(command)
    .description("converse in the terminal, turn after turn")
    .argument("[prompt]", "the first message, in quotes")
    .action(async (prompt: string | undefined, flags: TurnFlags) => {
      const keyboard = openKeyboard();
      const options = { attended: keyboard !== undefined, resident: process.stdin.isTTY, ...termsOf(flags) };
      if (hasScreen() && !flags.json) {
        const { holdScreen } = await import("../chat/screen/chat.ts");
        const end = await withClient(build, options, (client) => holdScreen(client, flags, { first: prompt }));
        process.exitCode = await end(build);
      } else {
        const { holdLines } = await import("../chat/lines.ts");
        process.exitCode = await withClient(build, options, (client) => holdLines(client, flags, keyboard, prompt));
      }
    });
}
