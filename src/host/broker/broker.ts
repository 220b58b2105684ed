import { hash } from "node:crypto";
import { z } from "zod";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Decision } from "../../protocol/permission.ts";
import type { ToolSpec } from "../../protocol/pipe/worker.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Home } from "../base/home.ts";
import type { Log } from "../base/log/log.ts";
import type { Approvals } from "../run/approvals/approvals.ts";
import type { RunScope } from "../run/scope.ts";
import { type Boundary, drawBoundary } from "../sandbox/boundary/boundary.ts";
import { type Need, type Plan, type Tool, ToolError } from "../tools/tool.ts";
import { Capabilities, type Claim } from "./capabilities.ts";
import type { Checkpoints } from "./checkpoints/checkpoints.ts";
import { decide } from "./policy/decide.ts";
import { deny, type Grant, type Ruling } from "./policy/ruling.ts";

/** A call as the model made it. Nothing in it has been checked. */
export interface CallRequest {
  id: string;
  name: string;
  args: unknown;
  /** For a call of a tool that is not on offer to a model, such as another agent's own. */
  tool?: Tool;
}

/** A valid call, what it would touch at this moment, and what the policy says to that. */
export interface Proposal {
  tool: Tool;
  plan: Plan;
  ruling: Ruling;
  claim: Claim;
  boundary: Boundary;
}

const TYPED: Decision = { allowed: true, by: "person", detail: "typed" };

/** Every run lists the tools, and converting their schemas would be the slowest part of its start. */
const jsonSchemas = new WeakMap<z.ZodType, z.core.JSONSchema.BaseSchema>();

interface BrokerParts {
  home: Home;
  settings: Settings;
  approvals: Approvals;
  checkpoints: Checkpoints;
  tools: Tool[];
  log: Log;
  /** Whether a conversation may use a tool at all. */
  permits?(id: ConversationId, tool: string): boolean;
}

/** What every call has in common: the tools, the policy, and the "always" answers. `Batch` takes calls through it. */
export class Broker {
  readonly capabilities = new Capabilities();
  readonly approvals: Approvals;
  readonly log: Log;
  readonly checkpoints: Checkpoints;
  readonly #home: Home;
  readonly #settings: Settings;
  readonly #permits: NonNullable<BrokerParts["permits"]>;
  readonly #tools: Map<string, Tool>;
  /** In memory only, on purpose: a lasting permission is a rule in the settings. */
  readonly #granted = new Map<ConversationId, Set<string>>();

  constructor({ home, settings, approvals, checkpoints, tools, log, permits = () => true }: BrokerParts) {
    this.#permits = permits;
    this.checkpoints = checkpoints;
    this.#home = home;
    this.#settings = settings;
    this.approvals = approvals;
    this.log = log;
    this.#tools = new Map(tools.map((tool) => [tool.name, tool]));
  }

  /** Only reads may run side by side: a batch with any other call runs in the order in which the model wrote it. */
  toolSpecs({ outfit, conversationId }: RunScope): ToolSpec[] {
    const allSequential = this.#settings.current().toolExecution === "sequential";
    const tools = [...this.#tools.values(), ...outfit.tools].filter(({ name }) => this.#permits(conversationId, name));
    return tools.map(({ name, description, parameters, schema, category }) => {
      const { $schema, ...rest } = schema ?? toJsonSchema(parameters);
      return { name, description, parameters: rest, sequential: allSequential || category !== "info" };
    });
  }

  canChange(scope: RunScope, call: CallRequest): boolean {
    const category = this.#find(scope, call)?.category;
    return category !== undefined && category !== "info";
  }

  describe(scope: RunScope, call: CallRequest): string {
    const tool = this.#find(scope, call);
    const parsed = tool?.parameters.safeParse(call.args);
    return tool && parsed?.success ? tool.describe(parsed.data) : "";
  }

  /** Validates a call, and says what it would touch. Throws a `ToolError` for one that makes no sense. */
  plan(
    scope: RunScope,
    call: CallRequest,
    images: boolean,
  ): Pick<Proposal, "tool" | "plan" | "boundary"> & { args: unknown } {
    const tool = this.#find(scope, call);
    if (!tool) throw new ToolError(`There is no tool named ${call.name}.`);

    const parsed = tool.parameters.safeParse(call.args);
    if (!parsed.success) throw new ToolError(`Bad arguments for ${tool.name}:\n${z.prettifyError(parsed.error)}`);

    const conversation = scope.conversation();
    const boundary = drawBoundary(this.#home, conversation, scope.outfit.readable);
    const allows = async (need: Need): Promise<boolean> =>
      (await this.#rule(scope, tool, [need], boundary)).kind === "allow";
    const context = { conversationId: conversation.id, boundary, network: conversation.extra.network, images, allows };
    return { tool, boundary, args: parsed.data, plan: tool.plan(parsed.data, context) };
  }

  /** Plans a call, and decides on it. */
  async propose(scope: RunScope, call: CallRequest, images: boolean): Promise<Proposal> {
    const { tool, plan, boundary, args } = this.plan(scope, call, images);
    const ruling = await this.#rule(scope, tool, plan.needs, boundary);

    const argsHash = hash("sha256", JSON.stringify([args, plan.needs]));
    const claim = {
      toolCallId: call.id,
      conversationId: scope.conversationId,
      action: tool.name,
      canonicalTarget: plan.target,
      argsHash,
    };
    return { tool, plan, ruling, claim, boundary };
  }

  grant(id: ConversationId, grants: Grant[]): void {
    const keys = this.#granted.get(id) ?? new Set();
    for (const { key } of grants) keys.add(key);
    this.#granted.set(id, keys);
  }

  forget(id: ConversationId): void {
    this.#granted.delete(id);
  }

  async #rule(scope: RunScope, tool: Tool, needs: Need[], boundary: Boundary): Promise<Ruling> {
    if (!this.#permits(scope.conversationId, tool.name)) return deny("boundary", `${tool.name} is not allowed here.`);
    if (scope.blocked && tool.category !== "info") return deny("boundary", scope.blocked);

    const { id, extra, state } = scope.conversation();
    const config = this.#settings.current();
    const typed = scope.kind === "shell";
    const ruling = await decide(tool, needs, {
      mode: typed ? "yolo" : extra.sessionMode,
      boundary,
      network: extra.network,
      config: { ...config, rules: [...config.rules, ...scope.outfit.rules] },
      granted: this.#granted.get(id) ?? new Set(),
      unresolved: state.unresolved > 0,
    });
    return typed && ruling.kind === "allow" ? { ...ruling, decision: TYPED } : ruling;
  }

  #find({ outfit }: RunScope, { name, tool }: CallRequest): Tool | undefined {
    return tool ?? this.#tools.get(name) ?? outfit.tools.find((added) => added.name === name);
  }
}

function toJsonSchema(parameters: z.ZodType): z.core.JSONSchema.BaseSchema {
  const schema = jsonSchemas.get(parameters) ?? z.toJSONSchema(parameters, { io: "input" });
  jsonSchemas.set(parameters, schema);
  return schema;
}
