import { existsSync } from "node:fs";
import { dirname, isAbsolute } from "node:path";
import type { Readable, Writable } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import { BelayError, type Failure } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { english, mapText, say, worded } from "../../../protocol/phrases/say.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { RunHosts } from "../../broker/hosts.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { matchesHost, namesLocalhost } from "../../sandbox/boundary/hosts.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { watchNewSockets } from "../../sandbox/lost-mounts.ts";
import type { HostGate } from "../../sandbox/network/route.ts";
import { descendantsOf } from "../../sandbox/network/sockets.ts";
import { keepTail } from "../../sandbox/processes.ts";
import { type Command, type Cover, startFailure } from "../../sandbox/sandbox.ts";
import { describeRefusal } from "../../tools/gate.ts";
import type { ExternalParts, RuntimeContext } from "./driver.ts";

const STDERR_TAIL_BYTES = 4000;
const STDERR_SHOWN_CHARS = 1000;

export interface AgentLaunch {
  /** A full path. */
  program: string;
  args: string[];
  /** Added to the scrubbed environment. */
  env: Record<string, string>;
  boundary: Boundary;
  /** The agent's own state and sign-in, which it may write although no command can read them. Those that exist count. */
  state: string[];
  /** What it loads from its state, and would run when the person starts it. It cannot write that. */
  settings?: string[];
  covers?: Cover[];
  /** The address of Belay's model endpoint, if it uses that. */
  gateway?: string;
  /** Where Belay's shell and MCP servers for it answer, as in a URL. */
  relays?: string[];
  /** What it may reach for its own work: its vendor, and what the person has configured it with. */
  hosts: string[];
  /** What it wants only for statistics or updates. The person is not told of those refusals. */
  telemetryHosts?: RegExp;
  /** The services of this machine that the person has named. They are put on its `localhost` as it starts. */
  services: string[];
}

export interface AgentProcess {
  input: Writable;
  output: Readable;
  /** Its exit code, once all its descendants are gone too. Never rejects. */
  ended: Promise<number>;
  stderrTail(): Text;
  kill(): void;
  /** Call it once the agent is ready. The processes that it has then are its own. */
  noteReady(): Promise<void>;
  /** Whether something that it has started since is still running. */
  hasLeftovers(): Promise<boolean>;
  /** The same, but only in its own sandbox, the one from which its settings can be written. */
  hasOwnLeftovers(): Promise<boolean>;
}

/** Starts another agent in the workspace, confined like a command. It dies with the host. */
export async function startAgent(
  parts: ExternalParts & RuntimeContext,
  launch: AgentLaunch,
  hosts: RunHosts,
): Promise<AgentProcess> {
  const { sandbox, log, agentId, conversationId, exits } = parts;
  const { program, args, env, boundary } = launch;
  const granted = launch.state.filter((path) => existsSync(path)).map((path) => realPath(path));
  const tooWide = granted.find(
    (path) => isWithin(path, boundary.userHome) || (isWithin(path, boundary.own.root) && path !== boundary.own.root),
  );
  if (tooWide) {
    const message = say("agents.stateTooWide", { path: tooWide });
    throw new BelayError({ layer: "config", code: "BAD_AGENT", message, hint: say("agents.nameOwnFolder") });
  }

  const hidden = boundary.hidden.filter((secret) => !granted.some((path) => isWithin(path, secret)));
  const scripts = args.filter((arg) => isAbsolute(arg) && inspect(arg)?.isFile() && !isHidden(boundary, realPath(arg)));
  const installed = [program, realPath(program), ...scripts].map((path) => installation(path, hidden));

  const command: Command = {
    script: `exec ${quoteWords([program, ...args])} <&5 2>&6 5<&- 6>&-`,
    boundary: { ...boundary, hidden, lent: [...boundary.lent, ...installed] },
    network: openGate(agentId, launch, hosts),
    granted,
    env,
    channels: true,
    guardsSettings: true,
    agentSettings: launch.settings,
    covers: launch.covers,
  };
  const started = await sandbox.startCommand(command);
  const { channels, output, ended, stop, pid } = started;
  if (!channels) throw new Error("The sandbox gave the agent no channels.");

  const printed = keepTail(channels.errors, STDERR_TAIL_BYTES);
  let exposure: Text | undefined;
  const stderrTail = (): Text => exposure ?? printed();
  watchNewSockets(command, started, (cause) => {
    exposure = say("agents.endedIt", { cause });
    stop();
  });

  const exit = ended.then((code) => {
    exits.delete(exit);
    log.info({ agent: agentId, conversationId, code, stderr: english(stderrTail()) }, "an agent's process ended");
  });
  exits.add(exit);

  let own: number[] | undefined;
  const running = async (): Promise<number[]> => (pid === undefined ? [] : descendantsOf(pid));
  const hasLeftovers = async (): Promise<boolean> => (await running()).some((found) => !own?.includes(found));
  return {
    ...{ input: channels.input, output, ended, stderrTail, kill: stop },
    async noteReady() {
      own ??= await running();
    },
    hasLeftovers,
    hasOwnLeftovers: hasLeftovers,
  };
}

type Reach = Pick<AgentLaunch, "gateway" | "relays" | "hosts" | "telemetryHosts" | "services">;

export function openGate(agentId: string, reach: Reach, hosts: RunHosts): HostGate {
  const { gateway, relays = [], hosts: own, telemetryHosts, services } = reach;
  const endpoint = [...(gateway ? [new URL(gateway).host] : []), ...relays];
  const isAmong = (patterns: string[], host: string): boolean => patterns.some((one) => matchesHost(one, host));

  return {
    services: [...endpoint, ...own.filter(namesLocalhost), ...services],
    mentioned: [],
    async judge(request) {
      if (isAmong(endpoint, request.host)) return undefined;

      const need = { kind: "host", ...request, command: "", approved: isAmong(own, request.host) } as const;
      const decision = await hosts.decideForAgent(need, agentId, telemetryHosts?.test(request.host));
      return decision.allowed ? undefined : describeRefusal(request, decision);
    },
    record(contacts) {
      const others = contacts.filter(({ host }) => !isAmong(endpoint, host));
      if (others.length > 0) hosts.record(others);
    },
    unavailable(reason) {
      throw startFailure(say("agents.needsNetwork", { reason }));
    },
  };
}

/** What a program needs to see of the place that it lies in: its packages or its folder, unless that holds a secret. */
function installation(program: string, hidden: string[]): string {
  const folder = realPath(/^.*?\/node_modules(?=\/)/.exec(program)?.[0] ?? dirname(program));
  return hidden.some((secret) => isWithin(folder, secret)) ? realPath(program) : folder;
}

/** An agent that answers with an error has failed itself. If it has gone or fallen silent, the link to it has. */
export function agentFailure(code: string, message: Text, stderr: Text): Failure {
  const tail = mapText(stderr, (words) =>
    stripVTControlCharacters(words).trim().slice(-STDERR_SHOWN_CHARS).toWellFormed(),
  );
  const layer = code === "AGENT_ERROR" ? "agent" : "bridge";
  return worded({ layer, code, message: tail ? say("agents.lastOutput", { message, tail }) : message });
}
