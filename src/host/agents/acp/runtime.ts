import { OWN_ROUTE } from "../../../protocol/acp.ts";
import type { Failure } from "../../../protocol/failure.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import { type Boundary, drawBoundary } from "../../sandbox/boundary/boundary.ts";
import type { AgentRuntime, AgentTask } from "../driver.ts";
import type { Lease } from "../endpoint/endpoint.ts";
import { startAgentProcess } from "../external/process.ts";
import { guardTurn } from "../external/turn-guard.ts";
import type { AcpAgent } from "./agents.ts";
import type { AcpParts } from "./driver.ts";
import type { EndpointAccess } from "./known.ts";
import { prepareLaunch } from "./launch.ts";
import type { Session } from "./session.ts";
import { checkSettings } from "./workspace.ts";

/** One conversation with an ACP agent. Its process is started again whenever what it was started with has changed. */
export class AcpRuntime implements AgentRuntime {
  readonly #agent: AcpAgent;
  readonly #parts: AcpParts;
  readonly #track: (ended: Promise<unknown>) => void;
  #lease: Lease | undefined;
  #open: { session: Session; key: string } | undefined;
  #closed = false;

  constructor(agent: AcpAgent, parts: AcpParts, track: (ended: Promise<unknown>) => void) {
    this.#agent = agent;
    this.#parts = parts;
    this.#track = track;
  }

  get usable(): boolean {
    return !this.#closed && this.#open?.session.alive !== false;
  }

  async run(scope: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    const { home, store, models, endpoint } = this.#parts;
    const conversation = scope.conversation();
    const boundary = drawBoundary(home, conversation, broker.resources.readable);
    checkSettings(scope, this.#agent, boundary);

    const { id: route, useModel } = conversation.extra.model;
    const model = route === OWN_ROUTE ? undefined : await models.resolve(`${route}/${useModel}`);

    if (model) this.#lease ??= await endpoint.lease();
    using _serving = model && this.#lease?.serve(scope, model);

    const modelFailure = (): Failure | undefined => model && this.#lease?.failure;
    await guardTurn(store, broker, boundary, async () => {
      const session = await this.#session(scope, boundary, model);
      await session.run(broker, task, modelFailure);
    });
    return modelFailure();
  }

  close(): void {
    this.#closed = true;
    this.#lease?.close();
    void this.#open?.session.kill();
  }

  async #session(scope: RunHandle, boundary: Boundary, model: ResolvedModel | undefined): Promise<Session> {
    const parts = this.#parts;
    const access = model && this.#lease && describeAccess(this.#lease, model);
    const launch = prepareLaunch(this.#agent, boundary, parts.env, access);
    const servers = await parts.mcpServers(scope.conversation().extra.workspace);

    const key = JSON.stringify([launch, servers]);
    if (this.#open?.key === key && this.#open.session.alive) return this.#open.session;
    await this.#open?.session.kill();

    const { Session } = await import("./session.ts");
    const process = await startAgentProcess(parts.sandbox, launch);
    this.#track(process.ended);

    const about = { agent: this.#agent.id, conversationId: scope.conversationId };
    void process.ended.then((code) => {
      parts.log.info({ ...about, code, stderr: process.stderrTail() }, "an agent's process ended");
    });
    this.#open = { session: new Session(this.#agent, process, servers, parts), key };
    return this.#open.session;
  }
}

function describeAccess({ baseUrl, token }: Lease, { choice, definition }: ResolvedModel): EndpointAccess {
  const { contextWindow, maxTokens, input } = definition;
  return { baseUrl, token, model: choice.useModel, contextWindow, maxTokens, images: input.includes("image") };
}
