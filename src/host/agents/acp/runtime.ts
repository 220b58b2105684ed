import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Failure } from "../../../protocol/failure.ts";
import { OWN_ROUTE } from "../../../protocol/own-route.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ToolSource } from "../../broker/catalogue.ts";
import type { RunHosts } from "../../broker/hosts.ts";
import type { RunHandle } from "../../run/handle.ts";
import { findMasks } from "../../sandbox/access.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { isRewrittenState } from "../../sandbox/protected-files/agent-settings.ts";
import type { AgentRuntime, AgentTask } from "../driver.ts";
import type { RuntimeContext } from "../external/driver.ts";
import { ModelEndpoint } from "../external/endpoint.ts";
import { AgentGuard } from "../external/guard.ts";
import { listTools, McpRelay } from "../external/mcp-relay.ts";
import { sharedTools } from "../external/shared-tools.ts";
import { type ShellLaunch, startWithShell } from "../external/start.ts";
import { agentBoundary } from "../external/turn.ts";
import type { AcpAgent, AcpParts } from "./agents.ts";
import { type Launch, prepareLaunch } from "./launch.ts";
import { Session, type SessionParts } from "./session.ts";
import { SignInKeeper } from "./sign-in.ts";
import { checkSettings } from "./workspace-settings.ts";

type RuntimeParts = AcpParts & RuntimeContext & { agent: AcpAgent; missing: Failure };

/** One conversation with an ACP agent. Its process is started again whenever what it was started with has changed. */
export class AcpRuntime implements AgentRuntime {
  readonly #parts: RuntimeParts;
  readonly #guard: AgentGuard;
  #endpoint: ModelEndpoint | undefined;
  #open: { session: Session; mcp: McpRelay | undefined; key: string } | undefined;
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
    await checkSettings(this.#parts, broker, boundary);

    const { id, useModel } = conversation.extra.model;
    const model = id === OWN_ROUTE ? undefined : await models.resolve(`${id}/${useModel}`);
    if (model) this.#endpoint ??= await ModelEndpoint.open(this.#parts, this.#parts.agent.turnedOff);
    const route = model && this.#endpoint && { endpoint: this.#endpoint, model };
    using _serving = route?.endpoint.serve(run, route.model);

    const launch = prepareLaunch(this.#parts, boundary, route);
    await this.#guard.turn(broker, launch, async () => {
      const session = await this.#session(launch, broker);
      await session.run(broker, task, route?.endpoint);
    });
    return route?.endpoint.failure;
  }

  close(): void {
    this.#closed = true;
    this.#endpoint?.close();
    void this.#open?.session.kill();
  }

  async #session(prepared: Launch, broker: RunBroker): Promise<Session> {
    const { hosts, resources } = broker;
    const launch = { ...prepared, services: hosts.services() };
    const servers = resources.catalogue?.sources() ?? [];
    const shared = sharedTools(broker);
    const isFree = shared.tools.length > 0 && servers.every(({ prefix }) => prefix !== shared.prefix);
    const sources = isFree ? [...servers, shared] : servers;
    const listed = sources.map((source) => [source.prefix, listTools(source)]);
    // A file that has been replaced has lost its mount.
    const mounted = launch.settings?.map((path) => !isRewrittenState(path) && inspect(path)?.ino);
    // It loads a workspace's settings only as it starts.
    const { workspaceFiles = [], ignoringWorkspace } = this.#parts.agent;
    const loaded = ignoringWorkspace
      ? []
      : workspaceFiles.map((name) => inspect(join(launch.boundary.workspace, name))?.mtimeMs);
    const key = JSON.stringify([launch, listed, mounted, loaded, await findMasks(launch.boundary)]);
    if (this.#open?.key === key && this.#open.session.alive) {
      if (this.#open.mcp) this.#open.mcp.sources = sources;
      return this.#open.session;
    }
    await this.#open?.session.kill();

    const { process, shell, mcp } = await this.#start(launch, sources, hosts);
    this.#guard.follow(process);
    this.#open = { session: new Session({ ...this.#parts, mcp, process, shell, launch }, broker), mcp, key };
    return this.#open.session;
  }

  /** The process has ended only once its commands have too, and its sign-in is whole. */
  async #start(
    launch: Launch & ShellLaunch,
    sources: ToolSource[],
    hosts: RunHosts,
  ): Promise<Pick<SessionParts, "process" | "shell" | "mcp">> {
    writeGiven(launch);
    const mcp = sources.length > 0 ? await McpRelay.open(launch.given, this.#parts.env) : undefined;
    if (mcp) mcp.sources = sources;
    const signIn = new SignInKeeper(writableSignIn(launch));

    const { process, shell } = await startWithShell(this.#parts, launch, hosts, mcp);
    const ended = process.ended.finally(() => signIn.mend());
    function kill(): void {
      signIn.remember();
      process.kill();
    }
    // One that Belay does not know may start commands past the shell.
    const hasLeftovers = async (): Promise<boolean> =>
      shell.isBusy || (!this.#parts.agent.shell && (await process.hasOwnLeftovers()));
    return { process: { ...process, ended, kill, hasLeftovers }, shell, mcp };
  }
}

/** A sign-in that lies among its read-only settings is changed only by the person, so it is never put back. */
function writableSignIn({ signInFiles, settings = [] }: Launch): string[] {
  const readOnly = settings.filter((path) => !isRewrittenState(path)).map((path) => realPath(path));
  return signInFiles.filter((file) => !readOnly.some((path) => isWithin(path, file)));
}

/** What an earlier process was given goes, since its shell no longer answers. */
function writeGiven({ given, files = {} }: Launch): void {
  rmSync(given, { recursive: true, force: true });
  mkdirSync(given, { recursive: true, mode: 0o700 });
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(given, name)), { recursive: true });
    writeFileSync(join(given, name), content, { mode: 0o700 });
  }
}
