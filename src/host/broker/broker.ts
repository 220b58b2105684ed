import type { Api, Model } from "@earendil-works/pi-ai";
import { z } from "zod";
import type { Rule } from "../../protocol/config.ts";
import type { Conversation } from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Answer, Decision, Mode } from "../../protocol/permission.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Home } from "../base/home.ts";
import type { Log } from "../base/log/log.ts";
import { inView } from "../base/view.ts";
import { limitsOf } from "../models/vendors.ts";
import type { RunHandle } from "../run/handle.ts";
import type { Meter } from "../run/meter.ts";
import type { Waits } from "../run/waits.ts";
import { type Boundary, drawBoundary } from "../sandbox/boundary/boundary.ts";
import { type Copied, findCopies, withCopiedDenials } from "../sandbox/boundary/draft-copies.ts";
import type { Store } from "../store/store.ts";
import type { Documents } from "../tools/documents/documents.ts";
import { type Hosts, type Need, type Plan, type Tool, ToolError, type ToolSpec, toolSpecs } from "../tools/tool.ts";
import type { Catalogue } from "./catalogue.ts";
import { Stopwatch } from "./checkpoint-guard.ts";
import type { Checkpoints } from "./checkpoints/checkpoints.ts";
import { RunHosts } from "./hosts.ts";
import { decide } from "./policy/decide.ts";
import { deny, type Grant, grantedTerms, type Ruling, type Situation } from "./policy/rules.ts";
import { hasTool, refuseBeyondPatterns, ruleReadOnly } from "./subagent-limits.ts";

const TYPED: Decision = worded({ allowed: true, by: "person", detail: say("approvals.typed") });

/** A call as the model made it. Nothing in it has been checked. */
export interface CallRequest {
  id: string;
  name: string;
  args: unknown;
  /** For a call of a tool that is not on offer to a model, such as another agent's own. */
  tool?: Tool;
}

/** A valid call, and what it would touch at this moment. */
interface Planned {
  tool: Tool;
  args: unknown;
  plan: Plan;
  boundary: Boundary;
}

/** A planned call, and what the policy says to it. */
export interface Proposal extends Planned {
  ruling: Ruling;
  /** Differs if the arguments or the needs do. */
  fingerprint: string;
}

export interface BrokerParts {
  home: Home;
  store: Store;
  settings: Settings;
  waits: Waits;
  checkpoints: Checkpoints;
  meter: Pick<Meter, "noteCall">;
  tools: Tool[];
  documents: Documents;
  log: Log;
  /** Whether a conversation may use a tool at all. */
  permits?(id: ConversationId, tool: string): boolean;
}

export class Broker {
  readonly #parts: BrokerParts;
  readonly #liveHosts = new Map<ConversationId, RunHosts>();

  constructor(parts: BrokerParts) {
    this.#parts = parts;
  }

  /** Call it once for each run, and hand the result to all that make calls in that run. */
  forRun(run: RunHandle): RunBroker {
    return new RunBroker(this.#parts, run, this.#liveHosts);
  }
}

/** What the calls of one run have in common: its tools, and the policy. `Batch` takes calls through it. */
export class RunBroker {
  readonly run: RunHandle;
  readonly parts: BrokerParts;
  readonly hosts: RunHosts;
  readonly stopwatch = new Stopwatch();
  /**
   * Set for an agent that runs its own tools, to the boundary that its sandbox has for the whole run. One checkpoint
   * then spans the run, and commands take none.
   */
  spanned: Boundary | undefined;
  /**
   * Set while extensions may write. It closes the checkpoint round their code, so that a call can have one of its own,
   * and gives what opens it again.
   */
  makeWayForCall: (() => Promise<() => Promise<void>>) | undefined;
  #resources = combineResources([]);

  constructor(parts: BrokerParts, run: RunHandle, liveHosts: Map<ConversationId, RunHosts>) {
    this.parts = parts;
    this.run = run;
    this.hosts = new RunHosts(this, liveHosts);
  }

  get resources(): Readonly<RunResources> {
    return this.#resources;
  }

  async gather(sources: ResourceSource[]): Promise<void> {
    this.#resources = combineResources(await Promise.all(sources.map((source) => source(this.run, this.hosts, this))));
  }

  /** For the rest of the run, every call that can change something is refused, with this as the cause. */
  block(cause: Text): void {
    this.#resources.blocked = cause;
  }

  /** The run's tools, as a model with this window is offered them. */
  toolSpecs(contextWindow: number): ToolSpec[] {
    const tools = [...this.parts.tools, ...this.#resources.tools].filter(({ name }) => this.#offers(name));
    const specs = toolSpecs(tools, contextWindow);

    const allSequential = this.parts.settings.current().toolExecution === "sequential";
    return allSequential ? specs.map((spec) => ({ ...spec, sequential: true })) : specs;
  }

  /** These tools, with the catalogue's as they stand now, as far as the model's provider takes more. */
  withCatalogue<Spec extends ToolSpec>(tools: Spec[], model: Model<Api>): (Spec | ToolSpec)[] {
    const { catalogue } = this.#resources;
    if (!catalogue) return tools;

    const others = tools.filter(({ name }) => !catalogue.hasOffered(name));
    const offered = catalogue.offer(model.contextWindow, limitsOf(model).tools - others.length);
    return [...others, ...offered.filter(({ name }) => this.#offers(name))];
  }

  /** What the run may touch at this moment. */
  boundary(): Boundary {
    return inView(this.run.view, () => this.#drawBoundary());
  }

  #drawBoundary(): Boundary {
    const rules = this.rules();
    const { home } = this.parts;
    const conversation = this.run.conversation();
    const { workspace, attachedDirs = [] } = conversation.extra;
    return drawBoundary(home, conversation, {
      resources: this.#resources.readable,
      programs: this.#resources.programs,
      ...grantedTerms(this.granted(), rules, { folders: [workspace, ...attachedDirs], userHome: home.userHome }),
      rules,
      readOnly: this.#mode() === "plan" || conversation.extra.parent?.readOnly,
      uncopied: (outlasts) =>
        this.#mode() === "yolo" ? [] : this.parts.checkpoints.uncopied(conversation.id, outlasts),
    });
  }

  canChange(call: CallRequest): boolean {
    const category = this.#find(call)?.category;
    return category !== undefined && category !== "info";
  }

  describe(call: CallRequest): Text {
    const tool = this.#find(call);
    const parsed = tool?.parameters.safeParse(call.args);
    return tool && parsed?.success ? tool.describe(parsed.data) : "";
  }

  /** The keys of the grants in force. Another process may add or revoke one at any moment. */
  granted(): ReadonlySet<string> {
    const { id, extra } = this.#lead();
    return this.parts.store.grants.keys(id, extra.workspace);
  }

  /** Validates a call, and says what it would touch. Throws a `ToolError` for one that makes no sense. */
  plan(call: CallRequest, images: boolean): Planned {
    const tool = this.#find(call);
    if (!tool) throw new ToolError(`There is no tool named ${call.name}.`);

    const parsed = tool.parameters.safeParse(call.args);
    if (!parsed.success) throw new ToolError(`Bad arguments for ${tool.name}:\n${z.prettifyError(parsed.error)}`);

    const conversation = this.run.conversation();
    const boundary = this.boundary();
    const allows = async (need: Need): Promise<boolean> => (await this.#rule(tool, [need], boundary)).kind === "allow";
    const { id: conversationId, extra } = conversation;
    const { documents } = this.parts;
    const context = { conversationId, boundary, network: extra.network, images, documents, allows, hosts: this.hosts };
    return { tool, boundary, args: parsed.data, plan: tool.plan(parsed.data, context) };
  }

  /** Plans a call, and decides on it. */
  async propose(call: CallRequest, images: boolean): Promise<Proposal> {
    const planned = this.plan(call, images);
    const { tool, args, plan, boundary } = planned;
    const ruling = this.#offers(tool.name) ? await this.#rule(tool, plan.needs, boundary) : notAllowed(tool.name);
    return { ...planned, ruling, fingerprint: JSON.stringify([args, plan.needs]) };
  }

  /** Decides on one more need of a call that is running, and so has been allowed in spite of any unknown outcome. */
  ruleOnFurther(call: CallRequest, need: Need): Promise<Ruling> {
    return this.#rule({ name: call.name, category: "info" }, [need], this.boundary());
  }

  /** A folder that Belay made has no other conversation, and its grants go when it does. */
  grant(grants: Grant[], holder: Answer["for"]): void {
    const { store } = this.parts;
    const { id, extra } = this.#lead();
    const given = holder === "folder" && !extra.ownWorkspace ? { folder: extra.workspace } : { conversationId: id };
    store.transaction(() => {
      for (const { key, scope } of grants) store.grants.add(given, key, scope);
    });
  }

  /** A command that the person typed needs no approval, and is no part of a plan. */
  #mode(): Mode {
    return this.run.kind === "shell" ? "yolo" : this.run.conversation().extra.sessionMode;
  }

  /** The person's, the workspace's and those of this run alone. */
  rules(): Rule[] {
    const rules = [...this.parts.settings.current().rules, ...this.#resources.rules, ...this.#resources.allowed];
    return withCopiedDenials(rules, this.copied(), this.parts.home.userHome);
  }

  /** Nothing unless it works in a copy of the folder at another path. */
  copied(): Copied | undefined {
    return findCopies(this.#lead().extra, this.run.conversation().extra);
  }

  #permits(tool: string): boolean {
    return this.parts.permits?.(this.#lead().id, tool) ?? true;
  }

  #offers(tool: string): boolean {
    const { parent } = this.run.conversation().extra;
    return this.#permits(tool) && (!parent || hasTool(parent, tool));
  }

  #lead(): Conversation {
    return this.parts.store.leadOf(this.run.conversation());
  }

  async #rule(tool: Pick<Tool, "name" | "category">, needs: Need[], boundary: Boundary): Promise<Ruling> {
    if (!this.#permits(tool.name)) return notAllowed(tool.name);
    if (this.#resources.blocked && tool.category !== "info") return deny("boundary", this.#resources.blocked);

    const { settings, store } = this.parts;
    const { id, extra } = this.run.conversation();
    const beyond = extra.parent?.patterns && (await refuseBeyondPatterns(extra.parent, tool.name, needs, boundary));
    if (beyond) return beyond;

    const typed = this.run.kind === "shell";
    const situation: Situation = {
      mode: this.#mode(),
      boundary,
      // A subagent's own draft is merged unasked, so only its parent's spares it the questions.
      draft: this.#lead().extra.draft && (extra.draft?.copy ?? extra.draft?.folder ?? extra.workspace),
      original: findCopies(this.#lead().extra)?.folder,
      network: extra.network,
      config: { ...settings.current(), rules: this.rules() },
      granted: this.granted(),
      unresolved: this.#lead().state.unresolved > 0,
      unattended: !this.run.rights.attended,
      staysWritable: this.spanned?.readOnly === false,
      created: (path) => store.ledger.hasCreated(id, path),
    };
    const ruling = await decide(tool, needs, situation);
    if (extra.parent?.readOnly) return ruleReadOnly(ruling, await decide(tool, needs, { ...situation, mode: "plan" }));
    return typed && ruling.kind === "allow" ? { ...ruling, decision: TYPED } : ruling;
  }

  #find({ name, tool }: CallRequest): Tool | undefined {
    const { tools, catalogue } = this.#resources;
    return tool ?? [...this.parts.tools, ...tools].find((offered) => offered.name === name) ?? catalogue?.find(name);
  }
}

function notAllowed(tool: string): Ruling {
  return deny("boundary", say("approvals.notHere", { tool }));
}

/** The tasks that a run's agent has handed to subagents, beyond those that a call is waiting for. */
export interface Delegated {
  /** Before each step: tells the model the results that are due. `tell` is called in the transaction that records it. */
  collect(contextWindow: number, tell: (text: string) => void): Promise<void>;
  /** When the agent has nothing left to do: waits until a subagent ends. False if the run should end instead. */
  awaitNews(): Promise<boolean>;
}

/** What a run has beyond Belay's own: it is gathered afresh as each run starts. */
export interface RunResources {
  tools: Tool[];
  catalogue?: Catalogue;
  delegation?: Delegated;
  /** Real paths of folders that can be read but not written, such as those of loaded skills. */
  readable: string[];
  /** Folders in those, which commands find at the end of PATH. */
  programs: string[];
  /** Paragraphs for the agent's system prompt. */
  instructions: string[];
  /** Added to the person's rules. Only those that deny count. */
  rules: Rule[];
  /** Allow rules that the person gave on the command line. */
  allowed: Rule[];
  /** Each may turn the person's message into another, as a prompt template does. */
  expanders: ((text: string) => string | Promise<string>)[];
  /** The skills and templates among those. A template that `yields` gives its name up to an extension's command. */
  commands: { kind: "skill" | "template"; name: string; description: string; file: string; yields: boolean }[];
  /** Whether the person has refused to trust the workspace. Its instruction files then reach no model. */
  declined: boolean;
  /** The same for any other folder. */
  declines(folder: string): boolean;
  /** If set, every call that can change something is refused, with this as the cause. */
  blocked?: Text;
}

/** Tells of what is broken with `run.warn`, and gives the rest. If it rejects, the run fails. */
export type ResourceSource = (run: RunHandle, hosts: Hosts, broker: RunBroker) => Promise<Partial<RunResources>>;

export function combineResources(parts: Partial<RunResources>[]): RunResources {
  return {
    tools: parts.flatMap(({ tools = [] }) => tools),
    catalogue: parts.find(({ catalogue }) => catalogue)?.catalogue,
    delegation: parts.find(({ delegation }) => delegation)?.delegation,
    readable: parts.flatMap(({ readable = [] }) => readable),
    programs: parts.flatMap(({ programs = [] }) => programs),
    instructions: parts.flatMap(({ instructions = [] }) => instructions),
    rules: parts.flatMap(({ rules = [] }) => rules).filter(({ decision }) => decision === "deny"),
    allowed: parts.flatMap(({ allowed = [] }) => allowed),
    expanders: parts.flatMap(({ expanders = [] }) => expanders),
    commands: parts.flatMap(({ commands = [] }) => commands),
    declined: parts.some(({ declined }) => declined),
    declines: (folder) => parts.some(({ declines }) => declines?.(folder)),
    blocked: parts.find(({ blocked }) => blocked)?.blocked,
  };
}

export async function expand({ expanders }: RunResources, text: string): Promise<string> {
  for (const expander of expanders) {
    const expanded = await expander(text);
    if (expanded !== text) return expanded;
  }
  return text;
}
