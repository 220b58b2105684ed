import { mkdirSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { OWN_ROUTE } from "../../../protocol/acp.ts";
import { BelayError, type Failure } from "../../../protocol/failure.ts";
import { absolutePath } from "../../base/paths.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import { type Boundary, drawBoundary } from "../../sandbox/boundary/boundary.ts";
import type { AgentRuntime, AgentTask } from "../driver.ts";
import type { StartProcess } from "../external/driver.ts";
import { bypassProxy, type ModelEndpoint, openEndpoint } from "../external/endpoint.ts";
import type { AgentLaunch } from "../external/process.ts";
import { guardTurn } from "../external/turn.ts";
import { type AcpAgent, type EndpointAccess, missingFailure } from "./agents.ts";
import type { AcpParts } from "./driver.ts";
import { Session } from "./session.ts";
import { checkSettings } from "./workspace.ts";

const MOVABLE_FOLDERS = { "~/.config/": "XDG_CONFIG_HOME", "~/.local/share/": "XDG_DATA_HOME" };

/** One conversation with an ACP agent. Its process is started again whenever what it was started with has changed. */
export class AcpRuntime implements AgentRuntime {
  readonly #agent: AcpAgent;
  readonly #parts: AcpParts;
  readonly #startProcess: StartProcess;
  #endpoint: ModelEndpoint | undefined;
  #open: { session: Session; key: string } | undefined;
  #closed = false;

  constructor(agent: AcpAgent, parts: AcpParts, startProcess: StartProcess) {
    this.#agent = agent;
    this.#parts = parts;
    this.#startProcess = startProcess;
  }

  get usable(): boolean {
    return !this.#closed && this.#open?.session.alive !== false;
  }

  async run(run: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    const { home, store, models, meter } = this.#parts;
    const conversation = run.conversation();
    const boundary = drawBoundary(home, conversation, broker.resources.readable);
    checkSettings(run, this.#agent, boundary);

    const { id: route, useModel } = conversation.extra.model;
    const model = route === OWN_ROUTE ? undefined : await models.resolve(`${route}/${useModel}`);

    if (model) this.#endpoint ??= await openEndpoint(meter);
    using _serving = model && this.#endpoint?.serve(run, model);

    const modelFailure = (): Failure | undefined => model && this.#endpoint?.failure;
    await guardTurn(store, broker, boundary, async () => {
      const session = await this.#session(run, boundary, model);
      await session.run(broker, task, modelFailure);
    });
    return modelFailure();
  }

  close(): void {
    this.#closed = true;
    this.#endpoint?.close();
    void this.#open?.session.kill();
  }

  async #session(run: RunHandle, boundary: Boundary, model: ResolvedModel | undefined): Promise<Session> {
    const parts = this.#parts;
    const access = model && this.#endpoint && describeAccess(this.#endpoint, model);
    const launch = prepareLaunch(this.#agent, boundary, parts.env, access);
    const servers = await parts.mcpServers(run.conversation().extra.workspace);

    const key = JSON.stringify([launch, servers]);
    if (this.#open?.key === key && this.#open.session.alive) return this.#open.session;
    await this.#open?.session.kill();

    const process = await this.#startProcess(launch);
    this.#open = { session: new Session(this.#agent, process, servers, parts), key };
    return this.#open.session;
  }
}

function describeAccess({ baseUrl, token }: ModelEndpoint, { choice, definition }: ResolvedModel): EndpointAccess {
  const { contextWindow, maxTokens, input } = definition;
  return { baseUrl, token, model: choice.useModel, contextWindow, maxTokens, images: input.includes("image") };
}

/** How to start an agent. With `access` its model is Belay's endpoint, and it is given none of the person's keys. */
function prepareLaunch(
  agent: AcpAgent,
  boundary: Boundary,
  host: NodeJS.ProcessEnv,
  access: EndpointAccess | undefined,
): AgentLaunch {
  const { program } = agent;
  if (!program) throw new BelayError(missingFailure(agent));

  const variables: NodeJS.ProcessEnv = {
    ...host,
    BELAY_MODEL_URL: access?.baseUrl ?? "",
    BELAY_MODEL_TOKEN: access?.token ?? "",
    BELAY_MODEL: access?.model ?? "",
  };
  const fill = (text: string): string =>
    text.replace(/\$\{(\w+)\}/g, (_, name: string) => variables[name] ?? refuse(agent, `${name} is not set.`));

  const additions = [agent.asking, agent.ignoringWorkspace, access && agent.endpoint?.(access)];
  const added = additions.flatMap((addition) => Object.entries(addition?.env ?? {}));
  const keys = access ? [] : agent.keys.flatMap((name) => (host[name] ? [[name, host[name]]] : []));
  const configured = Object.entries(agent.env).map(([name, value]) => [name, fill(value)]);

  return {
    program,
    args: [...agent.args.map(fill), ...additions.flatMap((addition) => addition?.args ?? [])],
    env: { ...Object.fromEntries([...keys, ...configured, ...added]), ...bypassProxy(host) },
    boundary,
    state: agent.state.map((typed) => {
      if (!isAbsolute(typed) && !typed.startsWith("~/")) refuse(agent, `the state ${typed} must start with / or ~/.`);
      const path = locateState(typed, boundary.userHome, host);
      if (typed.endsWith("/")) mkdirSync(path, { recursive: true, mode: 0o700 });
      return path;
    }),
  };
}

function locateState(typed: string, userHome: string, host: NodeJS.ProcessEnv): string {
  for (const [usual, variable] of Object.entries(MOVABLE_FOLDERS)) {
    const moved = host[variable];
    if (moved && typed.startsWith(usual)) return join(moved, typed.slice(usual.length));
  }
  return absolutePath(typed, userHome, userHome);
}

function refuse({ id }: AcpAgent, cause: string): never {
  throw new BelayError({ layer: "config", code: "BAD_AGENT", message: `agents.${id} in config.json: ${cause}` });
}
