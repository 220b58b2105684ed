import { resolve } from "node:path";
import type { Command } from "commander";
import { usageError } from "../command.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine } from "../terminal/text.ts";

export function define(command: Command): void {
  command
    .description("save a checked copy of the database, also while Belay runs, and print its path")
    .argument("[file]", "a file that does not exist yet (default: a new one in the home's backups folder)")
    .option("--all", "make a folder with all that a move needs: also settings, keys, checkpoints and own workspaces")
    .action(backUp);
}

async function backUp(file: string | undefined, { all }: { all?: boolean }): Promise<void> {
  if (file === "") throw usageError("The file's name is empty.", "Name a file, or leave it out.");

  const { openHome } = await import("../../host/base/home.ts");
  const { openDatabase } = await import("../../host/store/open.ts");
  const { takeBackup } = await import("../../host/store/backups.ts");
  const { takeWholeBackup } = await import("../../host/store/whole-backup.ts");
  const { packDrafts } = await import("../../host/conversations/drafts/backup.ts");

  const home = openHome(process.env);
  using database = openDatabase(home);
  const path = file && resolve(file);
  const saved = all
    ? await takeWholeBackup(home, (backup) => packDrafts(home, database, backup), path)
    : takeBackup(home, "manual", path);
  process.stdout.write(`${exactLine(saved)}\n`);
  if (all) printNotice("It holds your API keys, so keep it private. To use it elsewhere: belay restore FOLDER");
}
