import { isAbsolute } from "node:path";
import { OWN_ROUTE } from "../../../protocol/acp.ts";
import { BelayError, type Failure } from "../../../protocol/failure.ts";
import { namedHosts, namedPaths } from "../../addons/mcp/boundary.ts";
import type { ResolvedServer } from "../../addons/mcp/config.ts";
import { hideInError } from "../../addons/mcp/secrets.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import { findMasks } from "../../sandbox/access.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { exactPattern } from "../../sandbox/boundary/hosts.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { isRewrittenState } from "../../sandbox/protected-files/agent-settings.ts";
import type { AgentRuntime, AgentTask } from "../driver.ts";
import type { RuntimeContext } from "../external/driver.ts";
import { bypassProxy, ModelEndpoint } from "../external/endpoint.ts";
import { AgentGuard } from "../external/guard.ts";
import { type AgentLaunch, startAgent } from "../external/process.ts";
import { agentBoundary } from "../external/turn.ts";
import type { AcpAgent, AcpParts } from "./agents.ts";
import { Session } from "./session.ts";
import { prepareState } from "./state.ts";
import { checkSettings, withoutKeys } from "./workspace-settings.ts";

type RuntimeParts = AcpParts & RuntimeContext & { agent: AcpAgent; missing: Failure };
type Launch = Omit<AgentLaunch, "services">;
/** Belay's endpoint, and the model behind it. */
type Route = { endpoint: ModelEndpoint; model: ResolvedModel };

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
    const servers = keepsSecrets ? configured : withoutKeys(run, configured);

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

  async #session(prepared: Launch, servers: ResolvedServer[], { hosts }: RunBroker): Promise<Session> {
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

    const process = await startAgent(this.#parts, launch, hosts);
    this.#guard.follow(process);
    this.#open = { session: new Session({ ...this.#parts, servers, process }), key };
    return this.#open.session;
  }
}

/** How to start an agent. With a `route` its model is Belay's endpoint, and it is given none of the person's keys. */
function prepareLaunch(parts: RuntimeParts, boundary: Boundary, route: Route | undefined): Launch {
  const { agent, missing, env: host } = parts;
  const { program } = agent;
  if (!program) throw new BelayError(missing);

  const variables: NodeJS.ProcessEnv = {
    ...host,
    BELAY_MODEL_URL: route?.endpoint.baseUrl ?? "",
    BELAY_MODEL_TOKEN: route?.endpoint.token ?? "",
    BELAY_MODEL: route?.model.choice.useModel ?? "",
  };
  const fill = (text: string): string =>
    text.replace(/\$\{(\w+)\}/g, (_, name: string) => variables[name] ?? refuse(agent, `${name} is not set.`));

  const stray = [...agent.state, ...agent.settings].find((typed) => !isAbsolute(typed) && !typed.startsWith("~/"));
  if (stray) refuse(agent, `the state ${stray} must start with / or ~/.`);

  const additions = [agent.asking, agent.ignoringWorkspace, route && agent.endpoint?.(route.endpoint, route.model)];
  const added = additions.flatMap((addition) => Object.entries(addition?.env ?? {}));
  const keys = route ? [] : agent.keys.flatMap((name) => (host[name] ? [[name, host[name]]] : []));
  const configured = Object.entries(agent.env).map(([name, value]) => [name, fill(value)]);

  return {
    program,
    args: [...agent.args.map(fill), ...additions.flatMap((addition) => addition?.args ?? [])],
    env: { ...Object.fromEntries([...keys, ...configured, ...added]), ...bypassProxy(host) },
    boundary,
    gateway: route?.endpoint.baseUrl,
    hosts: [...agent.hosts, ...hostsIn([...agent.args, ...Object.values(agent.env)].map(fill))],
    ...prepareState(agent, boundary.userHome, host),
  };
}

/** Of those texts that are a web address, or an option set to one. */
function hostsIn(texts: string[]): string[] {
  const addresses = texts.flatMap((text) => URL.parse(/^(?:--?[\w-]+=)?(https?:.*)/.exec(text)?.[1] ?? "") ?? []);
  return addresses.map(({ host }) => exactPattern(host));
}

function refuse({ id }: AcpAgent, cause: string): never {
  throw new BelayError({ layer: "config", code: "BAD_AGENT", message: `agents.${id} in config.json: ${cause}` });
}
