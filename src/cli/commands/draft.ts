import type { Command } from "commander";
import type { Draft } from "../../protocol/drafts.ts";
import { type Client, withClient } from "../client/client.ts";
import type { Build } from "../command.ts";
import { type ApplyFlags, apply, branch, diff, discard, list, resolve, undo } from "../drafts/actions.ts";
import { type DraftFlags, findDraft } from "../drafts/find.ts";
import { openKeyboard } from "../terminal/keyboard.ts";

const CWD = "the folder whose drafts are meant (default: this one)";

export function define(command: Command, build: Build): void {
  command.description("review what agents did in drafts, and apply or discard it");

  command
    .command("list", { isDefault: true })
    .description("list the drafts that are running or hold work, the newest first")
    .option("--cwd <dir>", CWD)
    .option("--all", "list those of every folder")
    .option("--json", "print one JSON list")
    .action((flags: DraftFlags & { all?: boolean }) =>
      withClient(build, { attended: false }, (client) => list(client, flags)),
    );

  function onDraft<Flags extends DraftFlags>(
    name: string,
    description: string,
    work: (client: Client, id: Draft["id"], flags: Flags) => Promise<number>,
  ): Command {
    const attended = (): boolean => name === "resolve" && openKeyboard() !== undefined;
    return command
      .command(name)
      .description(description)
      .argument("[id]", "its id, or enough of the start (default: this folder's newest)")
      .option("--cwd <dir>", CWD)
      .option("--json", "print JSON")
      .action(async (typed: string | undefined, flags: Flags) => {
        process.exitCode = await withClient(build, { attended: attended() }, async (client) =>
          work(client, await findDraft(client, typed, flags, name === "undo"), flags),
        );
      });
  }

  const collect = (path: string, earlier: string[] = []): string[] => [...earlier, path];
  onDraft("diff", "show its changes as one diff", diff);
  onDraft<ApplyFlags>("apply", "merge its changes into the folder, with whatever you did there meanwhile", apply)
    .option("--only <path[:hunks]>", "just this file or folder, or such hunks as in a.ts:1,3; can be repeated", collect)
    .option("--allow-protected", "also files that can make code run later, such as git hooks")
    .option("-y, --yes", "do not ask")
    .addHelpText("after", "\nExit codes: 0 applied, 1 a file has a conflict or was left, 2 bad usage.");
  onDraft("resolve", "hand its conflicts to the agent, with both sides", resolve);
  onDraft("undo", "take its latest apply out of the folder again", undo);
  onDraft("branch", "keep it as a git branch, without touching your files", branch).option(
    "--name <name>",
    "the name of the branch",
  );
  onDraft("discard", "drop its changes", discard).option("-y, --yes", "do not ask");
}
