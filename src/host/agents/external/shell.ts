import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { messageOf } from "../../../protocol/failure.ts";
import { english } from "../../../protocol/phrases/say.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { listen } from "../../base/listen.ts";
import { isSameToken } from "../../base/tokens.ts";
import { inView } from "../../base/view.ts";
import { upToMark } from "../../sandbox/bubblewrap/instance.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { watchNewSockets } from "../../sandbox/lost-mounts.ts";
import { systemProgram } from "../../sandbox/programs.ts";
import type { Command, RunningCommand, Sandbox } from "../../sandbox/sandbox.ts";

/** The exit code of a command that was not run. */
const NOT_RUN = 126;
/** With no code, the host has died, and the agent is about to. It must not first save the command as one that failed. */
const ORPHAN_SECONDS = 2;
const MAX_REQUEST_BYTES = 2 ** 20;

/** What is decided about a command: why it may not run, or else who hears how it ends. */
export type Verdict = { refusal: string } | { refusal?: undefined; ended?(code: number): void };

interface ShellParts {
  sandbox: Sandbox;
  env: NodeJS.ProcessEnv;
  /** Read-only for the agent. The shell is put there. */
  folder: string;
  hookVariable?: string;
  /** The sandbox of each command. */
  command: Omit<Command, "script">;
}

/**
 * Stands in for an agent's shell. Its own sandbox holds its sign-in and reaches its vendor, so each command is sent to
 * the host, which runs it in another that does neither. The two share the conversation's folders and `/tmp`.
 */
export class AgentShell {
  judge: (script: string) => Promise<Verdict> = async () => ({ refusal: "Belay is not ready to run commands." });
  /** As in a URL. */
  host = "";
  readonly #parts: ShellParts;
  readonly #token = randomBytes(32).toString("hex");
  readonly #server = createServer((socket) => this.#accept(socket));
  readonly #sockets = new Set<Socket>();
  readonly #running = new Set<Promise<RunningCommand>>();

  private constructor(parts: ShellParts) {
    this.#parts = parts;
  }

  static async open(parts: ShellParts): Promise<AgentShell> {
    const shell = new AgentShell(parts);
    const port = await listen(shell.#server, "127.0.0.1", {});
    shell.host = `127.0.0.1:${port}`;
    writeShell(parts, port, shell.#token);
    return shell;
  }

  /** Whether a command, or anything that one has started, is running. */
  get isBusy(): boolean {
    return this.#running.size > 0;
  }

  /** Resolves once no command is left, nor anything that one has started. */
  async close(): Promise<void> {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
    await Promise.allSettled(
      this.#running.values().map(async (starting) => {
        const { stop, ended } = await starting;
        stop();
        await ended;
      }),
    );
  }

  /** A request is five fields, each ended by a NUL. The answer is the command's output, and its code is left in a file. */
  #accept(socket: Socket): void {
    this.#sockets.add(socket);
    socket.on("error", () => {}).once("close", () => this.#sockets.delete(socket));

    let request = "";
    socket.setEncoding("utf8").on("data", (text) => {
      request += text;
      const [token = "", id = "", shell, cwd = "", script = "", rest] = request.split("\0");
      if (request.length > MAX_REQUEST_BYTES) socket.destroy();
      if (rest === undefined || socket.destroyed) return;

      socket.removeAllListeners("data");
      if (!isSameToken(token, this.#token) || !/^[\d-]+$/.test(id)) return void socket.destroy();
      const end = (code: number, words = ""): void => {
        attempt(() => writeFileSync(join(this.#parts.folder, "codes", id), `${code}\n`));
        socket.end(words && `${words}\n`);
      };
      const run = (): Promise<void> => this.#run(socket, [shell === "zsh" ? "zsh" : "bash", cwd, script], end);
      inView(this.#parts.command.boundary.view, run).catch((error) => end(NOT_RUN, messageOf(error)));
    });
  }

  async #run(socket: Socket, request: [string, string, string], end: (code: number, words?: string) => void) {
    const { sandbox, command } = this.#parts;
    const [shell, cwd, script] = request;
    const verdict = await this.judge(script);
    if (verdict.refusal !== undefined) return end(NOT_RUN, verdict.refusal);
    if (socket.destroyed) return verdict.ended?.(NOT_RUN);

    // What a command leaves running, such as a dev server, lasts as long as the agent's process.
    const mark = crypto.randomUUID();
    const lines = [
      `${quoteWords(["cd", "--", cwd])} && ${quoteWords([shell, "-c", script])}`,
      `printf '\\000%s%03d' ${mark} $?`,
      sandbox.bwrap ? "while kill -0 -1 2>/dev/null; do sleep 1; done" : "",
    ];
    const starting = sandbox.startCommand({ ...command, script: lines.join("\n") });
    this.#running.add(starting);
    const running = await starting.catch((error) => {
      this.#running.delete(starting);
      verdict.ended?.(NOT_RUN);
      throw error;
    });
    void running.ended.then(() => this.#running.delete(starting));

    let exposure = "";
    watchNewSockets({ ...command, script }, running, (cause) => {
      exposure = `Belay ended the command, as ${english(cause)}.`;
      running.stop();
    });

    let code: number | undefined;
    const output = upToMark(Buffer.from(`\0${mark}`), (told) => {
      code = told;
      running.output.unpipe(output).resume();
      output.end();
    });
    running.output.pipe(output).pipe(socket, { end: false });
    output.once("end", async () => {
      code ??= await running.ended;
      verdict.ended?.(code);
      end(code, exposure);
    });

    // The agent has given up on it, as at a timeout.
    const abandon = (): void => {
      if (code === undefined) running.stop();
      output.resume();
    };
    if (socket.destroyed) abandon();
    else socket.once("close", abandon);
  }
}

/** `bin/bash` is for an agent that can be told its shell. `.zshenv`, which bash can read too, takes over any other. */
function writeShell({ folder, env, hookVariable }: ShellParts, port: number, token: string): void {
  const quote = (word: string): string => quoteWords([word]);
  const bash = systemProgram("bash", env);
  const relay = quoteWords([bash, "--norc", join(folder, "relay")]);

  const files = {
    relay: `exec 3<>/dev/tcp/127.0.0.1/${port} || exit ${NOT_RUN}
id=$$-$RANDOM$RANDOM
printf '%s\\0' ${token} "$id" "$1" "$PWD" "$2" >&3
${quote(systemProgram("cat", env))} <&3
read -r code <${quote(join(folder, "codes"))}/"$id" || { read -rt ${ORPHAN_SECONDS} <> <(:); exit ${NOT_RUN}; }
exit "$code"`,

    "bin/bash": `#!/bin/sh
${hookVariable ? `[ -n "$${hookVariable}" ] && exec ${quote(bash)} "$@"` : ""}
runs=
for word; do
  case $word in
    --*) ;;
    -*c*) runs=yes ;;
    -*) ;;
    *) [ -n "$runs" ] && exec ${relay} bash "$word"; break ;;
  esac
done
[ -n "$runs" ] && exit ${NOT_RUN}
exec ${quote(bash)} "$@"`,

    ".zshenv": `unset BASH_ENV ZDOTDIR
[ -n "$ZSH_VERSION" ] && exec ${relay} zsh "$ZSH_EXECUTION_STRING"
exec ${relay} bash "$BASH_EXECUTION_STRING"`,
  };

  for (const name of ["bin", "codes"]) mkdirSync(join(folder, name), { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), `${text}\n`, { mode: 0o700 });
}
