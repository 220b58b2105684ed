import { dirname } from "node:path";
import { runProgram } from "./program.ts";
import { flushOutput, ignoreClosedPipes } from "./terminal/output.ts";

ignoreClosedPipes();
void runProgram(process.argv.slice(2), dirname(import.meta.dirname))
  .then(flushOutput)
  .then(() => process.exit());
