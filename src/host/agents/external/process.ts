import { existsSync } from "node:fs";
import { dirname } from "node:path";
import type { Readable, Writable } from "node:stream";
import type { Boundary } from "../../boundary/boundary.ts";
import { isWithin, realPath } from "../../boundary/paths.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";

const STDERR_TAIL_CHARS = 4000;

export interface AgentLaunch {
  /** A full path. */
  program: string;
  args: string[];
  /** Added to the scrubbed environment. */
  env: Record<string, string>;
  boundary: Boundary;
  /** The agent's own state and sign-in, which it may write although no command can read them. Those that exist count. */
  state: string[];
}

export interface AgentProcess {
  input: Writable;
  output: Readable;
  /** Its exit code, once all its descendants are gone too. Never rejects. */
  ended: Promise<number>;
  stderrTail(): string;
  kill(): void;
}

/** Starts another agent in the workspace, confined like a command with the network on. It dies with the host. */
export async function startAgentProcess(sandbox: Sandbox, launch: AgentLaunch): Promise<AgentProcess> {
  const { program, args, env, boundary } = launch;
  const granted = launch.state.filter((path) => existsSync(path)).map((path) => realPath(path));
  const hidden = boundary.hidden.filter((secret) => !granted.some((path) => isWithin(path, secret)));
  const lent = [...boundary.lent, dirname(realPath(program))];

  const { channels, output, ended, stop } = await sandbox.startCommand({
    script: `exec ${[program, ...args].map(quote).join(" ")} <&5 2>&6 5<&- 6>&-`,
    boundary: { ...boundary, hidden, lent },
    network: true,
    granted,
    env,
    channels: true,
  });
  if (!channels) throw new Error("The sandbox gave the agent no channels.");

  let tail = "";
  const { input, errors } = channels;
  errors.setEncoding("utf8").on("data", (text: string) => {
    tail = (tail + text).slice(-STDERR_TAIL_CHARS);
  });
  // A channel breaks only when the process ends, which `ended` tells.
  for (const channel of [input, errors]) channel.on("error", () => {});

  return { input, output, ended, stderrTail: () => tail, kill: stop };
}

function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
