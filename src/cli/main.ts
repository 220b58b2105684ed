import { dirname } from "node:path";
import { runProgram } from "./program.ts";
import { suspendOnlyBetweenWrites } from "./suspend.ts";
import { flushOutput, ignoreClosedPipes } from "./terminal/output.ts";

/** Runs one command, and leaves its result in `process.exitCode`. */
export async function main(args: string[]): Promise<void> {
  await runProgram(args, dirname(import.meta.dirname));
  await flushOutput();
}

ignoreClosedPipes();
suspendOnlyBetweenWrites();
void main(process.argv.slice(2)).then(() => process.exit());
