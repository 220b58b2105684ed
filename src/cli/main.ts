import { dirname } from "node:path";
import { runProgram } from "./program.ts";
import { flushOutput, ignoreClosedPipes } from "./terminal/output.ts";

ignoreClosedPipes();
await runProgram(process.argv.slice(2), dirname(import.meta.dirname));
await flushOutput();
process.exit();
