import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { waitFor } from "../../src/testkit/wait.ts";
import { Program } from "../peers/program.ts";
import { goTemplate, jinjaTemplate } from "./templates.ts";

export const MODEL = "smollm2";
const START_LIMIT_MS = 300_000;

/** Both servers spin while they wait for a thread, so a busy machine is faster with fewer. */
const THREADS = process.env.BELAY_MODEL_THREADS;

export interface Installation {
  llamaServer: string;
  ollama: string;
  /** The GGUF file. */
  weights: string;
  /** The model's card, which has the prompt for tools that it was trained on. */
  card: string;
}

export interface Server extends AsyncDisposable {
  origin: string;
}

/** Each serves `MODEL` with that context window, and always takes the likeliest token. */
export const SERVERS = { "llama-cpp": startLlamaCpp, ollama: startOllama };

async function startLlamaCpp({ llamaServer, weights, card }: Installation, window: number): Promise<Server> {
  const port = await findFreePort();
  const model = ["--model", weights, "--alias", MODEL, "--chat-template", jinjaTemplate(readFileSync(card, "utf8"))];
  const settings = ["--ctx-size", `${window}`, "--parallel", "1", "--temp", "0", "--threads", THREADS ?? "-1"];

  const program = new Program([llamaServer, "--jinja", ...model, ...settings, "--port", `${port}`], {
    cwd: tmpdir(),
    env: {},
  });
  return whenReady(program, `http://127.0.0.1:${port}`, "/health");
}

async function startOllama(installation: Installation, window: number): Promise<Server> {
  await using undo = new AsyncDisposableStack();
  const home = mkdtempSync(join(tmpdir(), "belay-ollama-"));
  undo.defer(() => rmSync(home, { recursive: true, force: true }));

  const modelfile = [
    `FROM ${installation.weights}`,
    `TEMPLATE """${goTemplate(readFileSync(installation.card, "utf8"))}"""`,
    "PARAMETER temperature 0",
    "PARAMETER repeat_penalty 1",
    THREADS ? `PARAMETER num_thread ${THREADS}` : "",
  ];
  writeFileSync(join(home, "Modelfile"), modelfile.join("\n"));

  const daemon = undo.use(await startOllamaDaemon(installation, home, { OLLAMA_CONTEXT_LENGTH: `${window}` }));
  await runOllama(installation, daemon, home, ["create", MODEL]);

  const running = undo.move();
  return { origin: daemon.origin, [Symbol.asyncDispose]: () => running.disposeAsync() };
}

/** Ollama with its models under `home`. */
export async function startOllamaDaemon(
  { ollama }: Installation,
  home: string,
  more: NodeJS.ProcessEnv = {},
): Promise<Server> {
  const origin = `http://127.0.0.1:${await findFreePort()}`;
  const env = { HOME: home, TMPDIR: home, OLLAMA_HOST: origin, OLLAMA_NO_CLOUD: "1", OLLAMA_KEEP_ALIVE: "1h", ...more };
  return whenReady(new Program([ollama, "serve"], { cwd: home, env }), origin, "/api/version");
}

export async function runOllama(
  { ollama }: Installation,
  { origin }: Server,
  home: string,
  args: string[],
): Promise<void> {
  const env = { HOME: home, OLLAMA_HOST: origin };
  await promisify(execFile)(ollama, args, { cwd: home, env, maxBuffer: Number.POSITIVE_INFINITY });
}

async function whenReady(program: Program, origin: string, path: string): Promise<Server> {
  const isUp = (): Promise<boolean> =>
    fetch(origin + path).then(
      ({ ok }) => ok,
      () => false,
    );
  const hasEnded = (): boolean => program.child.exitCode !== null || program.child.signalCode !== null;

  try {
    await waitFor(`${program.child.spawnfile} to start`, () => hasEnded() || isUp(), START_LIMIT_MS);
    if (hasEnded()) throw new Error(`${program.child.spawnfile} ended at once: ${await program.output()}`);
  } catch (error) {
    await program.end();
    throw error;
  }
  return { origin, [Symbol.asyncDispose]: () => program.end() };
}

async function findFreePort(): Promise<number> {
  await using server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return (server.address() as AddressInfo).port;
}
