import { setTimeout } from "node:timers/promises";
import { type Command, Option } from "commander";
import { openSettings } from "../../host/base/config/settings.ts";
import { openHome } from "../../host/base/home.ts";
import { type Claim, claimServer, findServer } from "../../host/server/claim.ts";
import { type Build, usageError } from "../command.ts";
import { whenAskedToEnd } from "../exit.ts";
import { addListeningOptions, type ListeningFlags, openBrowser, withServer } from "../serving.ts";
import { printNotice } from "../terminal/output.ts";

const STOP_WAIT_MS = 30_000;

interface ServeFlags extends ListeningFlags {
  open?: boolean;
  stop?: boolean;
}

const NOTES = `
A home has one server. If it is running, this prints its address and exits 0.
Ctrl-C, SIGTERM or --stop interrupts the running turns, which go on at the next
start.`;

export function define(command: Command, build: Build): void {
  addListeningOptions(command)
    .description("start the server, and print its address with the token")
    .addOption(new Option("--open").hideHelp())
    .option("--no-open", "do not open a browser")
    .option("--stop", "end the server that is running; its turns go on at the next start")
    .addHelpText("after", NOTES)
    .action((flags: ServeFlags) => (flags.stop ? stop() : serve(flags, build)));
}

async function stop(): Promise<void> {
  const home = openHome(process.env);
  const record = findServer(home);
  if (!record) return printNotice("No server is running.");
  if (!record.pid) throw usageError("The server is of an older Belay.", "End it where you started it.");

  process.kill(record.pid, "SIGTERM");
  for (const deadline = performance.now() + STOP_WAIT_MS; findServer(home)?.pid === record.pid; await setTimeout(50)) {
    if (performance.now() > deadline) throw new Error(`The server (pid ${record.pid}) has not ended.`);
  }
}

async function serve(flags: ServeFlags, build: Build): Promise<void> {
  const home = openHome(process.env);
  const claim = claimServer(home);
  if (claim.kind === "running") {
    const ignored = flags.port !== undefined || flags.host || flags.publicUrl;
    printNotice(`Belay is already running${ignored ? "; stop it first to change its address" : ""}.`);
    process.stdout.write(`${claim.url}\n`);
    if (flags.open) await openBrowser(claim);
    return;
  }

  try {
    // A mistake that is made later shows in the page. One that is there already is quicker to mend from here.
    const { toolNames } = await import("../../host/tools/registry.ts");
    openSettings(home, toolNames()).current();
    await serveUntilEnded(claim, flags, build);
  } finally {
    claim.release();
  }
}

async function serveUntilEnded(claim: Claim, flags: ServeFlags, build: Build): Promise<void> {
  const ending = whenAskedToEnd();

  const listening = { address: flags.host, port: flags.port, publicUrl: flags.publicUrl };

  await withServer(claim, build, listening, async (record) => {
    if (process.stderr.isTTY) printNotice("Belay is running. Press Ctrl-C to stop it.");
    process.stdout.write(`${record.url}\n`);
    if (flags.open ?? true) void openBrowser(record);
    await ending;
  });
}
