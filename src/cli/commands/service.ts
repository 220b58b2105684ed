import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Command } from "commander";
import writeFileAtomic from "write-file-atomic";
import { type Home, locateHome, openHome } from "../../host/base/home.ts";
import { findServer } from "../../host/server/claim.ts";
import { BelayError } from "../../protocol/failure.ts";
import { type Build, usageError } from "../command.ts";
import type { JsonFlag } from "../routes/shared.ts";
import { parseVariable } from "../run/flags.ts";
import { launchd, type Manager, systemd } from "../service/managers.ts";
import { addListeningOptions, type ListeningFlags } from "../serving.ts";
import { printNotice } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";

/** A service starts with almost no variables. These say where things are, and hold no secret. */
const CARRIED =
  /^(?:PATH|LANG|LC_\w+|TZ|XDG_(?:CACHE|CONFIG|DATA)_HOME|BELAY_BWRAP|AION_CLI_PATH|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+)$/;
const LIKELY_NEEDED = /_API_KEY$|^(?:https?|all|no)_proxy$/i;
const START_WAIT_MS = 20_000;

interface InstallFlags extends ListeningFlags {
  env?: string[];
  print?: boolean;
}

export function define(command: Command, build: Build): void {
  command.description("keep the server running, from login and after a crash, with systemd or launchd");

  addListeningOptions(command.command("install"))
    .description("install the service for you alone, and start it")
    .option("--env <name>", "copy this variable into the service's file; can be repeated", parseVariable)
    .option("--print", "only print that file")
    .action((flags: InstallFlags) => install(flags, build));

  command
    .command("status", { isDefault: true })
    .description("say whether it is installed and running")
    .option("--json", "print one JSON object")
    .action(status);

  command.command("uninstall").description("stop the service and remove it").action(uninstall);
}

async function install({ env: named = [], print, port, host, publicUrl }: InstallFlags, build: Build): Promise<void> {
  const home = openHome(process.env);
  const manager = managerOf(home);
  const unset = named.find((name) => process.env[name] === undefined);
  if (unset) throw usageError(`The variable ${unset} is not set.`);

  const carried = Object.entries(process.env).filter(([name]) => CARRIED.test(name) || named.includes(name));
  const options = Object.entries({ "--port": port, "--host": host, "--public-url": publicUrl?.origin });
  const text = manager.describe({
    command: [
      ...[process.execPath, join(build.distFolder, "../bin/belay.js"), "serve", "--no-open"],
      ...options.flatMap(([option, value]) => (value === undefined ? [] : [option, String(value)])),
    ],
    env: { ...(Object.fromEntries(carried) as Record<string, string>), BELAY_HOME: home.root },
    logFile: join(home.logs, "service.log"),
  });
  if (print) return void process.stdout.write(text);

  if (succeeds(manager.isStarted)) await stop(manager, home);
  mkdirSync(dirname(manager.file), { recursive: true });
  writeFileAtomic.sync(manager.file, text, { mode: 0o600 });
  printNotice(`Wrote ${manager.file}.`);
  perform(manager.enable);

  if (findServer(home)) {
    printNotice(
      "A server is running already, so the service starts at your next login. To hand over now: belay serve --stop && belay service install",
    );
  } else {
    perform(manager.start);
    if (!(await comesTrue(() => findServer(home))))
      throw failure("The service's server has not come up.", "Run belay serve to see why.");
    printNotice(`Belay now runs as a service. ${manager.advice}`);
  }

  const left = Object.keys(process.env).filter((name) => LIKELY_NEEDED.test(name) && !named.includes(name));
  if (left.length > 0) {
    printNotice(
      `The service does not get ${left.join(", ")}. Store a key with belay auth, or install again with --env NAME.`,
    );
  }
}

function status({ json }: JsonFlag): void {
  const home = locateHome(process.env);
  const manager = managerOf(home);
  const installed = existsSync(manager.file);
  const serverRunning = findServer(home) !== undefined;
  const running = installed && serverRunning && succeeds(manager.isStarted);
  if (json)
    return void process.stdout.write(
      jsonLine({ manager: manager.name, file: manager.file, installed, running, serverRunning }),
    );

  const state = installed
    ? `is installed in ${manager.file}, and is ${running ? "running" : "not running"}`
    : "is not installed";
  process.stdout.write(
    `The service ${state}.${serverRunning && !running ? " A server was started in another way." : ""}\n`,
  );
}

async function uninstall(): Promise<void> {
  const home = locateHome(process.env);
  const manager = managerOf(home);
  if (!existsSync(manager.file)) return printNotice("The service is not installed.");

  // One that never started, as where the manager does not run, has nothing to stop.
  if (succeeds(manager.isStarted)) await stop(manager, home);
  else manager.stop.every(succeeds);
  rmSync(manager.file);
  printNotice(`Removed ${manager.file}.`);
}

async function stop(manager: Manager, home: Home): Promise<void> {
  perform(manager.stop);
  await comesTrue(() => !succeeds(manager.isStarted) || !findServer(home));
}

function managerOf({ userHome }: Home): Manager {
  if (process.platform === "linux") return systemd(process.env, userHome);
  if (process.platform === "darwin") return launchd(process.getuid?.() ?? 0, userHome);
  throw usageError("A service needs systemd or launchd.", "On Windows, run Belay in WSL 2.");
}

function succeeds([program = "", ...args]: string[]): boolean {
  return spawnSync(program, args, { stdio: "ignore" }).status === 0;
}

function perform(commands: string[][]): void {
  for (const [program = "", ...args] of commands) {
    const { status, stderr, error } = spawnSync(program, args, { encoding: "utf8" });
    if (status === 0) continue;

    const cause = error ? `${program} is not installed` : stderr.trim();
    throw failure(
      `"${[program, ...args].join(" ")}" failed: ${cause}.`,
      "Without a service manager, start belay serve in another way.",
    );
  }
}

async function comesTrue(check: () => unknown): Promise<boolean> {
  for (const deadline = performance.now() + START_WAIT_MS; performance.now() < deadline; await setTimeout(100)) {
    if (check()) return true;
  }
  return false;
}

function failure(message: string, hint: string): BelayError {
  return new BelayError({ layer: "host", code: "SERVICE_FAILED", message, hint });
}
