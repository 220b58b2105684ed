import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OWN_ROUTE } from "../../../protocol/acp.ts";
import type { Failure } from "../../../protocol/failure.ts";
import { namedHosts, namedPaths } from "../../addons/mcp/boundary.ts";
import type { ResolvedServer } from "../../addons/mcp/config.ts";
import { prefixOf } from "../../addons/mcp/names.ts";
import { hideInError } from "../../addons/mcp/secrets.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { RunHosts } from "../../broker/hosts.ts";
import { rulesFor } from "../../broker/policy/rules.ts";
import type { RunHandle } from "../../run/handle.ts";
import { findMasks } from "../../sandbox/access.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { isRewrittenState } from "../../sandbox/protected-files/agent-settings.ts";
import type { AgentRuntime, AgentTask } from "../driver.ts";
import type { RuntimeContext } from "../external/driver.ts";
import { ModelEndpoint } from "../external/endpoint.ts";
import { AgentGuard } from "../external/guard.ts";
import { type AgentLaunch, openGate, startAgent } from "../external/process.ts";
import { agentBoundary } from "../external/turn.ts";
import type { AcpAgent, AcpParts } from "./agents.ts";
import { hostsIn, type Launch, prepareLaunch } from "./launch.ts";
import { Session, type SessionParts } from "./session.ts";
import { AgentShell } from "./shell.ts";
import { SignInKeeper } from "./sign-in.ts";
import { checkSettings, withoutKeys } from "./workspace-settings.ts";

type RuntimeParts = AcpParts & RuntimeContext & { agent: AcpAgent; missing: Failure };

/** One conversation with an ACP agent. Its process is started again whenever what it was started with has changed. */
export class AcpRuntime implements AgentRuntime {
  readonly #parts: RuntimeParts;
  readonly #guard: AgentGuard;
  #endpoint: ModelEndpoint | undefined;
  #open: { session: Session; key: string } | undefined;
  #closed = false;

  constructor(parts: RuntimeParts) {
    this.#parts = parts;
    this.#guard = new AgentGuard(parts);
  }

  get usable(): boolean {
    return !this.#closed && this.#open?.session.alive !== false;
  }

  async run(run: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    const { models } = this.#parts;
    const conversation = run.conversation();
    const boundary = agentBoundary(broker);
    const keepsSecrets = await checkSettings(this.#parts, broker, boundary);
    const configured = await this.#parts.mcpServers(conversation.extra.workspace);
    const trusted = keepsSecrets ? configured : withoutKeys(run, configured);
    const servers = this.#parts.agent.trustsMcpHints ? withoutDenied(broker, trusted) : trusted;

    const { id, useModel } = conversation.extra.model;
    const model = id === OWN_ROUTE ? undefined : await models.resolve(`${id}/${useModel}`);
    if (model) this.#endpoint ??= await ModelEndpoint.open(this.#parts);
    const route = model && this.#endpoint && { endpoint: this.#endpoint, model };
    using _serving = route?.endpoint.serve(run, route.model);

    const launch = prepareLaunch(this.#parts, boundary, route);
    await this.#guard.turn(broker, launch, async () => {
      const session = await this.#session(launch, servers, broker);
      await session.run(broker, task, route?.endpoint);
    });
    return route?.endpoint.failure;
  }

  close(): void {
    this.#closed = true;
    this.#endpoint?.close();
    void this.#open?.session.kill();
  }

  async #session(prepared: Launch, servers: ResolvedServer[], broker: RunBroker): Promise<Session> {
    const { hosts } = broker;
    // It connects to the remote ones by itself.
    const remote = hostsIn(servers.flatMap((server) => ("url" in server ? server.url : [])));
    // The local ones run in its sandbox, so that must show their programs and reach their hosts.
    const { boundary } = prepared;
    const local = servers.filter((server) => server.kind === "stdio");
    const named = local.flatMap((server) =>
      Object.values(namedPaths(this.#parts.home, server, boundary.folders)).flat(),
    );
    const launch = {
      ...prepared,
      boundary: { ...boundary, lent: [...boundary.lent, ...named.filter((path) => path !== boundary.userHome)] },
      hosts: [...prepared.hosts, ...remote, ...local.flatMap(namedHosts)],
      services: hosts.services(),
      hide: (text: string) => hideInError(text, servers),
    };
    // A file that has been replaced has lost its mount.
    const mounted = launch.settings?.map((path) => !isRewrittenState(path) && inspect(path)?.ino);
    const key = JSON.stringify([launch, servers, mounted, await findMasks(launch.boundary)]);
    if (this.#open?.key === key && this.#open.session.alive) return this.#open.session;
    await this.#open?.session.kill();

    const { process, shell } = await this.#start(launch, hosts);
    this.#guard.follow(process);
    this.#open = { session: new Session({ ...this.#parts, servers, process, shell, launch }, broker), key };
    return this.#open.session;
  }

  /** The process has ended only once its commands have too, and its sign-in is whole. */
  async #start(launch: Launch & AgentLaunch, hosts: RunHosts): Promise<Pick<SessionParts, "process" | "shell">> {
    const { agent, agentId } = this.#parts;
    const { given: folder, commandBoundary: boundary, services } = launch;
    writeGiven(launch);

    const network = openGate(agentId, { hosts: [], services }, hosts);
    const command = { boundary, network, granted: [], guardsSettings: true };
    const { hookVariable } = agent;
    const shell = agent.shell && (await AgentShell.open({ ...this.#parts, folder, hookVariable, command }));
    const signIn = new SignInKeeper(writableSignIn(launch));

    const process = await startAgent(this.#parts, { ...launch, shell: shell?.host }, hosts).catch(async (error) => {
      await shell?.close();
      throw error;
    });
    const ended = process.ended.finally(() => Promise.all([shell?.close(), signIn.mend()]));
    function kill(): void {
      signIn.remember();
      process.kill();
    }
    return { process: { ...process, ended, kill }, shell };
  }
}

/** A sign-in that lies among its read-only settings is changed only by the person, so it is never put back. */
function writableSignIn({ signInFiles, settings = [] }: Launch): string[] {
  const readOnly = settings.filter((path) => !isRewrittenState(path)).map((path) => realPath(path));
  return signInFiles.filter((file) => !readOnly.some((path) => isWithin(path, file)));
}

/** For an agent that does not ask about every tool of a server, and so could not be held to a rule against one. */
function withoutDenied(broker: RunBroker, servers: ResolvedServer[]): ResolvedServer[] {
  const rules = broker.rules().filter(({ tool, match }) => tool !== "*" || !match);

  return servers.filter(({ name }) => {
    const prefix = prefixOf(name).toLowerCase();
    const named = rules.map(({ tool }) => tool).filter((tool) => tool.toLowerCase().startsWith(prefix));
    if (rulesFor(rules, [prefix, ...named], "deny").length === 0) return true;

    const message = `The MCP server ${name} is left out: this agent could call a tool that your rules deny without asking.`;
    broker.run.warn({ layer: "agent", code: "MCP_NOT_PASSED", message });
    return false;
  });
}

/** What an earlier process was given goes, since its shell no longer answers. */
function writeGiven({ given, files = {} }: Launch): void {
  rmSync(given, { recursive: true, force: true });
  mkdirSync(given, { recursive: true, mode: 0o700 });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(given, name), content, { mode: 0o700 });
}
