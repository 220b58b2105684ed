// A process that runs commands of the built `belay` one after another, so that its code is loaded only once.
import { Readable } from "node:stream";
import { descendantsOf } from "./processes.ts";

export interface Order {
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

type Main = (args: string[]) => Promise<void>;

const ENDINGS = ["exit", "SIGINT", "SIGTERM", "SIGHUP"];

/** The launcher cannot load the program without running a command, which would end the process. */
async function loadProgram(): Promise<Main> {
  const { exit, stdout } = process;
  const { write } = stdout;
  const ended = Promise.withResolvers<void>();

  process.argv.push("--version");
  stdout.write = (_text, done) => write.call(stdout, "", "utf8", done as () => void);
  process.exit = ended.resolve as () => never;
  await import("../../bin/belay.js");
  await ended.promise;
  process.exit = exit;
  stdout.write = write;
  // The loader would save compiled code, which is for ordinary starts to do.
  process.removeAllListeners("exit");

  const bundle = await import(new URL("../../dist/host/main.js", import.meta.url).href);
  return bundle.entry.main;
}

async function run(main: Main, { args, cwd, env }: Order): Promise<void> {
  const ownEnv = { ...process.env };

  enter(cwd, env);
  Object.defineProperty(process, "stdin", { value: Readable.from([]), configurable: true });
  await main(args);

  // Some of its processes may count on dying with this one.
  if (descendantsOf(process.pid).length > 0) process.exit();

  // What the end of a process would do.
  const code = Number(process.exitCode ?? 0);
  process.emit("exit", code);
  for (const event of ENDINGS) process.removeAllListeners(event);
  process.exitCode = undefined;
  enter("/", ownEnv);

  // On each stream, since only that shows where the command's output ends.
  for (const stream of [process.stdout, process.stderr]) stream.write(`\0ended ${code}\0`);
}

function enter(cwd: string, env: NodeJS.ProcessEnv): void {
  process.chdir(cwd);
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
}

const loading = loadProgram();
process.on("message", async (order: Order) => run(await loading, order));
process.on("disconnect", () => process.exit());
