import type { ImageContent, TextContent } from "@earendil-works/pi-ai";
import { z } from "zod";
import type { PlanStep } from "../../protocol/acp.ts";
import type { Evidence } from "../../protocol/effects.ts";
import type { Contact } from "../../protocol/hosts.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { MemoryTarget } from "../../protocol/memory.ts";
import type { Alert } from "../../protocol/messages.ts";
import type { Category, Decision, Preview } from "../../protocol/permission.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { PhrasedError } from "../../protocol/phrases/say.ts";
import type { Source } from "../../protocol/web-search.ts";
import type { Boundary } from "../sandbox/boundary/boundary.ts";
import type { HostRequest } from "../sandbox/network/route.ts";
import type { Documents } from "./documents/documents.ts";

/** In tokens. Up to this, the full descriptions and schemas would take too much of the window. */
export const SMALL_WINDOW = 16_384;
const SHORT_DESCRIPTION_CHARS = 200;

/**
 * A tool goes through three steps, so that the broker can stand between them: `plan` says what the call needs and opens
 * no file; `prepare` may read, to build the preview and the evidence, and changes nothing; `run` does it. The broker
 * plans and prepares again after an approval. A tool decides nothing about permission.
 */
export interface Tool<Args = unknown> {
  name: string;
  category: Category;
  /** For the model. */
  description: string;
  parameters: z.ZodType<Args>;
  /** What the model is shown, for a tool that comes with a JSON Schema. By default it is made from `parameters`. */
  schema?: Record<string, unknown>;
  /** Parameters, at any depth, that no model is offered. They work all the same, and a result's note names one when it is needed. */
  rare?: string[];
  /**
   * What a model with a small window is offered instead: a description, and the parameters worth their room. Without
   * it, the description is cut short and the parameters stay.
   */
  short?: { description: string; parameters: string[] } | "omitted";
  /** Its calls may run beside others of their reply, as reads do. */
  sideBySide?: boolean;
  /** For a tool that needs setting up. By default it is offered. */
  isOffered?(): boolean;
  /** One line for the tool's card. */
  describe(args: Args): Text;
  plan(args: Args, context: ToolContext): Plan;
}

export interface ToolContext {
  conversationId: ConversationId;
  boundary: Boundary;
  /** The conversation's network switch. */
  network: boolean;
  /** Whether the model can see images. */
  images: boolean;
  documents: Documents;
  /** Whether the policy lets this tool have one more need without asking, such as the host that a redirect leads to. */
  allows(need: Need): Promise<boolean>;
  hosts: Hosts;
}

/** What the broker does for a process's connections. It goes on working after the call, and after the run. */
export interface Hosts {
  /** The services of this machine that rules and grants name, such as `localhost:5432`. */
  services(): string[];
  /** If a run is going on and there is an `asker`, the person is asked on a card that names it. Never rejects. */
  decide(need: HostNeed, asker?: Text): Promise<Decision>;
  /** Adds to the conversation's record. */
  record(contacts: Contact[]): void;
}

export interface Plan {
  /** The real path, the command or the URL. An approval is for this target alone. */
  target: string;
  needs: Need[];
  prepare(): Promise<Prepared>;
}

export type Need =
  /** `neverAsks` is for another agent's tool that people know to run unasked. What denies a read still does. */
  | { kind: "read"; path: string; neverAsks?: boolean }
  | { kind: "write"; path: string }
  | { kind: "command"; command: string; confined: boolean }
  | { kind: "network"; why?: string }
  /** One more path for a command. */
  | { kind: "mount"; path: string; access: "read" | "write"; why?: string }
  /** The command runs outside the sandbox, with the person's own files, logins and network. */
  | { kind: "outside"; why?: string }
  | HostNeed
  /** A call of an MCP tool. The rules and "always" go by the tool's name. `writable` is what its entry lends it. */
  | { kind: "mcp"; args: unknown; hints?: McpHints; writable?: string[] }
  /** Another agent's call that does not say what it touches, so that the rules for these tools cannot be applied. */
  | { kind: "untold"; tools: string[]; command?: string }
  /** Starts work that goes on when the turn is over, such as a schedule. It asks in every mode. */
  | { kind: "later"; why: Text }
  /** Wants an answer from the person, and no permission. It has a card of its own in every mode. */
  | { kind: "question" }
  /** Changes what later conversations are told. It asks in every mode, unless a rule allows it. */
  | { kind: "memory"; target: MemoryTarget }
  /** Sends a query to the search service that the person has set up. */
  | { kind: "search"; host: string }
  /** Touches only what the conversation itself started, such as its background jobs, or what the person has granted ahead. */
  | { kind: "own"; host?: string };

export interface HostNeed extends HostRequest {
  kind: "host";
  /** Set where a process wants it, and not the tool itself. It is empty for another agent. */
  command?: string;
  /** It was allowed with the call, so only a deny rule can stop it. */
  approved?: boolean;
  why?: string;
}

/** What an MCP server says of its own tool. */
export interface McpHints {
  readOnlyHint?: boolean;
  destructiveHint?: boolean;
}

export interface Prepared {
  preview: Preview;
  evidence?: Evidence;
  /** What the preview rests on, such as the hash of a file to be replaced. If it changes, the person is asked again. */
  basis?: string;
  run(execution: Execution): Promise<Outcome>;
}

export interface Execution {
  /** When it fires, `run` ends what it started, waits for that, and returns. */
  signal: AbortSignal;
  /** Unique to this call, and safe as a file name. */
  id: string;
  /** The most text that the model may get from this call, if that is less than the usual limit. */
  maxBytes?: number;
  /** The answer to a `question`. Absent if nobody could be asked. */
  replies?: string[];
  /** Shows output while the call runs. */
  print(text: string): void;
  /**
   * Puts a need that shows only while the call runs, such as a host, to the policy and if need be to the person. An
   * answer holds for the rest of the call. It never rejects, and a question still open when the call ends is withdrawn.
   */
  ask(need: Need): Promise<Decision>;
}

export interface Outcome {
  state: "completed" | "failed" | "canceled";
  /** For the model, within the limits of `output.ts`. The card shows its start and end. */
  text: string;
  images?: { mimeType: string; data: string }[];
  /** The files of images that the call has made. The conversation shows them. */
  pictures?: string[];
  /** Where the whole output is, when `text` was cut. */
  outputFile?: string;
  /** Of a command that ran to its end. */
  exitCode?: number;
  alert?: Alert;
  /** Called in the transaction that settles the call. */
  alongside?(): void;
  sources?: Source[];
  /** The checklist that the conversation shows from now on. */
  steps?: PlanStep[];
}

/**
 * Thrown from any step when the call cannot be done, before anything has changed. The model gets the message. A
 * `BelayError` as its cause names the layer at fault.
 */
export class ToolError extends PhrasedError {}

/** A tool as a model is offered it. */
export interface ToolSpec {
  name: string;
  description: string;
  /** JSON Schema. */
  parameters: Record<string, unknown>;
  /** A batch with any such call runs in the order in which the model wrote it. */
  sequential: boolean;
}

/** What a model gets back from a call. */
export interface ToolReply {
  content: (TextContent | ImageContent)[];
  isError: boolean;
}

type Schema = z.core.JSONSchema.BaseSchema;

/** Every run lists the tools, and converting their schemas would be the slowest part of its start. */
const converted = new WeakMap<object, Schema>();
const offered = new WeakMap<object, Schema>();

/** The tools as a model with this window is offered them. Only reads may run side by side. */
export function toolSpecs(tools: Tool[], contextWindow: number): ToolSpec[] {
  return tools.flatMap((tool) => {
    const { name, description, short } = tool;
    const isSmall = contextWindow <= SMALL_WINDOW;
    if ((isSmall && short === "omitted") || tool.isOffered?.() === false) return [];

    const parameters = offeredSchemaOf(tool);
    const full = { name, description, parameters, sequential: tool.category !== "info" && !tool.sideBySide };
    if (!isSmall) return full;

    if (typeof short !== "object") {
      const start = description.slice(0, SHORT_DESCRIPTION_CHARS).toWellFormed();
      return { ...full, description: start === description ? start : `${start}…` };
    }

    const kept = Object.entries(parameters.properties ?? {}).filter(([key]) => short.parameters.includes(key));
    const shape = shapeOf({ ...parameters, properties: Object.fromEntries(kept) });
    return { ...full, description: short.description, parameters: shape };
  });
}

export function schemaOf({ schema, parameters }: Tool): Schema {
  const known = converted.get(schema ?? parameters);
  if (known) return known;

  const { $schema, ...rest } = schema ?? z.toJSONSchema(parameters, { io: "input" });
  converted.set(schema ?? parameters, rest);
  return rest;
}

/** Belay's own tools go without their limits, which the broker checks and a refusal names. */
function offeredSchemaOf(tool: Tool): Schema {
  const whole = schemaOf(tool);
  if (tool.schema) return whole;

  const known = offered.get(whole);
  if (known) return known;

  const shape = shapeOf(whole, true, tool.rare);
  offered.set(whole, shape);
  return shape;
}

/** Names and types alone. It forbids nothing, so a parameter that a result's note names can still be passed. */
function shapeOf(schema: Schema, isDescribed = false, rare: string[] = []): Schema {
  const { type, enum: choices, properties, required, items, description } = schema;
  const shape = (part: unknown): Schema => shapeOf(part as Schema, isDescribed, rare);
  if (!type) return schema;

  const shapes = Object.entries(properties ?? {})
    .filter(([name]) => !rare.includes(name))
    .map(([name, property]) => [name, shape(property)]);
  return {
    type,
    ...(choices && { enum: choices }),
    ...(isDescribed && description && { description }),
    ...(properties && { properties: Object.fromEntries(shapes) }),
    ...(required && { required }),
    ...(items && { items: shape(items) }),
  };
}
