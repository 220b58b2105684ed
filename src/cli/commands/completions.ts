import { Argument, type Command, Option } from "commander";
import type { Build } from "../command.ts";
import { SCRIPTS, type Shell } from "../completions/scripts.ts";
import { suggest } from "../completions/suggest.ts";

const SETUP = `
To turn them on:
  bash  add to ~/.bashrc:  source <(belay completions bash)
  zsh   add to ~/.zshrc, after compinit:  source <(belay completions zsh)
  fish  belay completions fish > ~/.config/fish/completions/belay.fish`;

export function define(command: Command, build: Build): void {
  command
    .description("print the script that lets your shell complete commands, options, models and ids")
    .addArgument(new Argument("<shell>", "your shell").choices(Object.keys(SCRIPTS)))
    .addOption(new Option("--suggest", "for those scripts: what may stand for the last word after --").hideHelp())
    .allowExcessArguments()
    .addHelpText("after", SETUP)
    .action(async (shell: Shell, flags: { suggest?: boolean }) => {
      const text = flags.suggest
        ? await suggest(command.parent as Command, command.args.slice(1), build)
        : SCRIPTS[shell];
      process.stdout.write(text);
    });
}
