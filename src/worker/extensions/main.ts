import { Console } from "node:console";
import { Writable } from "node:stream";
import { serveHost } from "../serve.ts";
import { extend } from "./extender.ts";

// Standard output is the pipe to the host, and extensions write to it as if it were a terminal.
const write = process.stdout.write.bind(process.stdout);
const pipe = new Writable({ write: (chunk, _encoding, written) => void write(chunk, written) });
process.stdout.write = process.stderr.write.bind(process.stderr);
globalThis.console = new Console(process.stderr);

void serveHost(process.stdin, pipe, extend).then(() => process.exit(0));
