// The process of one conversation's extensions. It serves the host until the host closes the pipe.
import { Console } from "node:console";
import { setGlobalProxyFromEnv } from "node:http";
import { Writable } from "node:stream";
import { initTheme, VERSION } from "@earendil-works/pi-coding-agent";
import type { Entry } from "../protocol/entries.ts";
import { messageOf } from "../protocol/failure.ts";
import { say } from "../protocol/phrases/say.ts";
import type { ProcessMethods } from "../protocol/pipe/extensions.ts";
import { type Handlers, Peer } from "../protocol/pipe/peer.ts";
import { MATRIX } from "../protocol/pipe/version.ts";
import { type HostPipe, Link } from "./link.ts";
import { Registry } from "./registry.ts";
import { openSession } from "./session.ts";

// Standard output is the pipe to the host, and extensions write to it as if it were a terminal.
const write = process.stdout.write.bind(process.stdout);
const output = new Writable({ write: (chunk, _encoding, written) => void write(chunk, written) });
process.stdout.write = process.stderr.write.bind(process.stderr);
globalThis.console = new Console(process.stderr);

// Loading Pi replaces the dispatcher of `fetch` with one that knows no proxy, and the proxy is the only way out.
if (process.env.HTTPS_PROXY) setGlobalProxyFromEnv();

// Extensions colour their text with the theme, whether or not anything shows it.
initTheme("dark");

const stored: Entry[][] = [];

/** The rest join them when the session opens. */
const handlers: Pick<Handlers<ProcessMethods>, "hello" | "load" | "history" | "open"> = {
  hello: () => ({ ...MATRIX, pi: VERSION, node: process.versions.node }),
  load: (loading) => registry.load(loading),
  history(entries) {
    stored.push(entries);
    return null;
  },
  async open(opening) {
    const entries = stored.splice(0).flat();
    Object.assign(handlers, await openSession({ link, extensions: registry.loaded, entries, ...opening }));
    return null;
  },
};

const host: HostPipe = new Peer({
  input: process.stdin,
  output,
  handlers: handlers as Handlers<ProcessMethods>,
  onBadRecord: (problem) => console.error(`Skipped from the host: ${problem}`),
});
const link = new Link(host);
const registry = new Registry(link);

process.on("uncaughtException", (error) =>
  link.fault(say("extensions.failedOutside", { name: link.culprit, cause: messageOf(error) })),
);
void host.ended.then(() => process.exit(0));
