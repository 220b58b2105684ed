import { StringDecoder } from "node:string_decoder";
import {
  type CreateTerminalRequest,
  type CreateTerminalResponse,
  RequestError,
  type TerminalOutputResponse,
  type WaitForTerminalExitResponse,
} from "@agentclientprotocol/sdk";
import { quoteWords } from "../../../../protocol/shell-words.ts";
import type { Command, RunningCommand } from "../../../sandbox/sandbox.ts";
import { bashTool } from "../../../tools/bash/bash.ts";
import type { AcpParts } from "../driver.ts";
import type { Calls } from "./calls.ts";
import { commandOf, toScript } from "./describe.ts";

const MAX_OUTPUT_BYTES = 2 ** 20;
const TIMEOUT_SECONDS = 3600;

interface Terminal {
  running: RunningCommand;
  /** Once all its output has come. */
  exited: Promise<number>;
  exitCode?: number;
  tail: Buffer;
  truncated: boolean;
}

type Named = { terminalId: string };

/** Runs the agent's commands as calls of Belay's `bash`, each in a sandbox of its own. They end with the turn. */
export class Terminals {
  readonly #calls: Calls;
  readonly #parts: Pick<AcpParts, "sandbox" | "jobs">;
  readonly #terminals = new Map<string, Terminal>();
  #closed = false;

  constructor(calls: Calls, parts: Pick<AcpParts, "sandbox" | "jobs">) {
    this.#calls = calls;
    this.#parts = parts;
  }

  /** Answers once the command has started, which is after any approval. */
  async create(request: CreateTerminalRequest): Promise<CreateTerminalResponse> {
    const { sandbox, jobs } = this.#parts;
    const terminalId = crypto.randomUUID();
    const started = Promise.withResolvers<void>();
    const limit = Math.min(request.outputByteLimit ?? MAX_OUTPUT_BYTES, MAX_OUTPUT_BYTES);

    const startCommand = async (command: Command): Promise<RunningCommand> => {
      const running = await sandbox.startCommand(command);
      this.#terminals.set(terminalId, watch(running, limit));
      if (this.#closed) running.stop();
      started.resolve();
      return running;
    };
    const tool = bashTool({ ...sandbox, startCommand }, jobs);

    const script = toScript([request.command, ...(request.args ?? [])]);
    const call = this.#calls.find((open) => open.served.size === 0 && commandOf(open.report) === script);
    call?.served.add(script);

    const args = { command: [...this.#preamble(request), script].join("\n"), timeout: TIMEOUT_SECONDS };
    await Promise.race([started.promise, this.#calls.serve({ name: "bash", args, tool }, call)]);
    return { terminalId };
  }

  output(request: Named): TerminalOutputResponse {
    const { tail, truncated, exitCode } = this.#get(request);
    // The cut may fall inside a character, and so may the end.
    const start = tail.findIndex((byte) => (byte & 0xc0) !== 0x80);
    const output = start < 0 ? "" : new StringDecoder().write(tail.subarray(start));
    return { output, truncated, exitStatus: exitCode === undefined ? undefined : { exitCode } };
  }

  async waitForExit(request: Named): Promise<WaitForTerminalExitResponse> {
    return { exitCode: await this.#get(request).exited };
  }

  async kill(request: Named): Promise<void> {
    await end(this.#get(request));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#terminals.values().map(end));
  }

  /** The folder and the variables are a part of the command, so that the rules and the person see them. */
  #preamble({ cwd, env = [] }: CreateTerminalRequest): string[] {
    const moves = cwd && cwd !== this.#calls.workspace ? [`${quoteWords(["cd", "--", cwd])} || exit`] : [];
    return [...moves, ...env.map(({ name, value }) => quoteWords(["export", `${name}=${value}`]))];
  }

  #get({ terminalId }: Named): Terminal {
    const terminal = this.#terminals.get(terminalId);
    if (terminal) return terminal;
    throw RequestError.invalidParams(undefined, "There is no such terminal. Terminals end with their turn.");
  }
}

function watch(running: RunningCommand, limit: number): Terminal {
  const drained = new Promise((resolve) => running.output.once("close", resolve));
  const exited = drained.then(async () => {
    terminal.exitCode = await running.ended;
    return terminal.exitCode;
  });
  const terminal: Terminal = { running, exited, tail: Buffer.alloc(0), truncated: false };

  // Paused, so that nothing flows before the tool listens too.
  running.output.pause().on("data", (chunk: Buffer) => {
    const whole = Buffer.concat([terminal.tail, chunk]);
    terminal.truncated ||= whole.length > limit;
    terminal.tail = whole.subarray(Math.max(whole.length - limit, 0));
  });
  return terminal;
}

async function end({ running, exited }: Terminal): Promise<void> {
  running.stop();
  await exited;
}
