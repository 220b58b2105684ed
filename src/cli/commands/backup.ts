import { resolve } from "node:path";
import type { Command } from "commander";
import { usageError } from "../command.ts";
import { exactLine } from "../terminal/text.ts";

export function define(command: Command): void {
  command
    .description("save a checked copy of the database, and print its path")
    .argument("[file]", "a file that does not exist yet (default: a new one in the home's backups folder)")
    .action(backUp);
}

async function backUp(file: string | undefined): Promise<void> {
  if (file === "") throw usageError("The file's name is empty.", "Name a file, or leave it out.");

  const { openHome } = await import("../../host/base/home.ts");
  const { openDatabase } = await import("../../host/store/open.ts");
  const { takeBackup } = await import("../../host/store/backups.ts");

  const home = openHome(process.env);
  using _database = openDatabase(home);
  process.stdout.write(`${exactLine(takeBackup(home, "manual", file && resolve(file)))}\n`);
}
