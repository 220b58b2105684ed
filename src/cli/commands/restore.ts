import { resolve } from "node:path";
import type { Command } from "commander";
import type { Restored } from "../../host/conversations/restore.ts";
import { usageError } from "../command.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine } from "../terminal/text.ts";

export function define(command: Command): void {
  command
    .description("go back to a backup, once Belay is stopped; what it replaces is kept")
    .argument(
      "[file]",
      "the backup, or the folder that backup --all made (default: the newest in the home's backups folder)",
    )
    .option("--fresh", "use no backup, and start with no conversations")
    .action(restore);
}

async function restore(file: string | undefined, { fresh }: { fresh?: boolean }): Promise<void> {
  if (file === "") throw usageError("The file's name is empty.", "Name a backup, or leave it out.");
  if (file && fresh) throw usageError("--fresh uses no backup.", "Leave out either the file or --fresh.");

  const { openHome } = await import("../../host/base/home.ts");
  const { openLog } = await import("../../host/base/log/log.ts");
  const { newestBackup, restoreDatabase } = await import("../../host/conversations/restore.ts");

  const home = openHome(process.env);
  const backup = fresh ? undefined : resolve(file ?? newestBackup(home));
  const onWait = (): void => printNotice("Waiting for other Belay processes to end…");
  const restored = restoreDatabase(home, backup, openLog(home), onWait);
  for (const line of describe(backup, restored)) process.stdout.write(`${exactLine(line)}\n`);
}

function describe(backup: string | undefined, { upTo, unfinished, keptAs, alsoKept = [] }: Restored): string[] {
  const lines = [backup ? `Restored ${backup}.` : "Started afresh, with no conversations."];
  if (backup && upTo === undefined) lines.push("It holds no conversations.");
  if (upTo !== undefined) {
    const time = new Date(upTo).toLocaleString("en-GB", { dateStyle: "long", timeStyle: "long" });
    lines.push(`What was said and recorded after ${time} is lost. The files in your folders are as they were.`);
  }
  if (unfinished > 0) {
    const count = unfinished === 1 ? "1 conversation was" : `${unfinished} conversations were`;
    lines.push(`${count} unfinished then, and may have gone on. Every call there now asks; see also "belay effects".`);
  }
  if (keptAs) lines.push(`The database that was replaced is kept as ${keptAs}.`);
  return [...lines, ...alsoKept.map((path) => `Also kept: ${path}`)];
}
