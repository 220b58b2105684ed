import { Console } from "node:console";
import { serveHost } from "./serve.ts";

// Standard output is the pipe to the host, so whatever a library prints goes to standard error.
globalThis.console = new Console(process.stderr);

void serveHost(process.stdin, process.stdout).then(() => process.exit(0));
