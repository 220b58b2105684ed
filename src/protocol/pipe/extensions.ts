import type { AgentEvent, AgentMessage, AgentToolResult } from "@earendil-works/pi-agent-core";
import type { Api, AssistantMessage, ImageContent, Model, ToolCall } from "@earendil-works/pi-ai";
import { z } from "zod";
import { Entry } from "../entries.ts";
import { Dialog, type DialogAnswer, type Flags, Offer } from "../extensions.ts";
import { mapText } from "../phrases/say.ts";
import type { Versions } from "./version.ts";

export interface ExtensionSpec {
  key: string;
  name: string;
  /** The modules whose default exports are its factories. */
  entries: string[];
  /** The versions of Pi that its package.json asks for. */
  piRange?: string;
  critical: boolean;
  flags: Flags;
  /** Settings that it needs in Belay, by the JSON file in Pi's folder that holds them. */
  defaults?: Record<string, object>;
}

/** The person's settings. Each file's stamp, by its path from the folder, changes when the file does. */
export interface SettingsFiles {
  folder: string;
  stamps: Record<string, string>;
}

export interface Loading {
  extensions: ExtensionSpec[];
  cwd: string;
  compiledFolder: string;
  templatesFolder: string;
  settings?: SettingsFiles;
}

export type OfferedModel = Pick<
  Model<Api>,
  "provider" | "id" | "name" | "api" | "contextWindow" | "reasoning" | "input"
>;

/** What extensions can learn of the person's setup. */
export interface Surroundings {
  models: OfferedModel[];
  skills: { name: string; description: string; file: string }[];
  trusted: boolean;
}

/** What Belay's code in the process has to say of an extension, or else the extension's own error. */
const Told = z.union([
  z.string(),
  z
    .object({ code: z.string().startsWith("extensions."), values: z.record(z.string(), z.string()).optional() })
    .transform((phrase) => mapText(phrase, (words) => words)),
]);

/** Something that an extension has registered, and that Belay does not run. */
const Unsupported = z.object({ kind: z.enum(["hook", "route", "model", "server"]), name: z.string() });
export type Unsupported = z.infer<typeof Unsupported>;

/** One extension as it loaded, before any conflict is settled. `routes` are as it gave them, less functions. */
export const Loaded = Offer.extend({
  key: z.string(),
  routes: z.array(z.object({ name: z.string(), config: z.record(z.string(), z.unknown()) })),
  error: Told.optional(),
  unsupported: z.array(Unsupported),
});
export type Loaded = z.infer<typeof Loaded>;

const Thinking = z.enum(["off", "minimal", "low", "medium", "high", "xhigh", "max"]);
const Messages = z.array(z.looseObject({ role: z.string() }));
const Content = z.array(z.looseObject({ type: z.string() }));

const OfferedTool = z.object({
  name: z.string(),
  description: z.string().default(""),
  parameters: z.record(z.string(), z.unknown()).default({ type: "object", properties: {} }),
  sequential: z.boolean(),
  /** Whether it reshapes a call's arguments before they are checked. */
  prepares: z.boolean().optional(),
});

/** What the loop's next step starts with. Extensions may change each of these between two steps. */
const Step = z.object({ messages: Messages, tools: z.array(OfferedTool), thinking: Thinking });
export type Step = z.infer<typeof Step>;

/** All that shapes a session besides its history. When any of it changes, the extensions start afresh. */
export interface SessionSetup extends Omit<Step, "messages"> {
  sessionId: string;
  cwd: string;
  model: Model<Api>;
  systemPrompt: string;
  instructions: { path: string; content: string }[];
}

/** A message of the person's, or one of Belay's that only the model sees. */
export type Input = { text: string; images?: ImageContent[]; customType?: string };

/** A compaction or a branch summary, in the form of Pi's events. */
export type SummaryEvent = { type: string; [field: string]: unknown };

const Result = z.looseObject({
  content: Content.optional(),
  isError: z.boolean().optional(),
  terminate: z.boolean().optional(),
});

const Summary = z.object({ summary: z.string(), details: z.unknown().optional(), usage: z.unknown().optional() });

/** The extensions' process is not trusted. These are its answers, as the host parses them. */
export const REPLIES = {
  load: z.array(Loaded),
  history: z.null(),
  open: z.null(),
  begin: z.null(),
  prompt: z.null(),
  settle: z.null(),
  close: z.null(),
  event: z.null(),
  message: z.null(),
  endStep: z.boolean(),
  nextStep: Step,
  queued: Messages,
  context: Messages.nullable(),
  prepare: z.unknown(),
  beforeCall: z.object({
    args: z.record(z.string(), z.unknown()),
    block: z.boolean().optional(),
    reason: z.string().optional(),
    terminate: z.boolean().optional(),
  }),
  afterCall: Result.nullable(),
  execute: Result,
  summary: z.object({
    cancel: z.boolean().optional(),
    compaction: Summary.extend({ firstKeptEntryId: z.string(), tokensBefore: z.number().optional() }).optional(),
    summary: Summary.optional(),
    customInstructions: z.string().optional(),
    replaceInstructions: z.boolean().optional(),
  }),
};

/** What the host asks of the process, which serves one session in its life. */
interface Asked {
  load: Loading;
  /** Ahead of `open`, the stored entries, in several parts. After it, those that the host adds. */
  history: Entry[];
  open: { setup: SessionSetup; surroundings: Surroundings; leafId: string | null };
  /** Extensions can start a turn only between `begin` and `settle`, which waits for all that they have set off. */
  begin: null;
  prompt: Input;
  settle: null;
  close: null;

  // The rest are the hooks of the host's loop.
  event: AgentEvent;
  /** The entry that it makes of the message comes back through `record`. */
  message: AgentMessage;
  /** Answers whether the loop is to go on, though the model has finished. */
  endStep: null;
  nextStep: null;
  queued: "steering" | "followUp";
  /** Answers null if no extension changes the context. */
  context: null;
  prepare: ToolCall;
  beforeCall: { toolCall: ToolCall; args: unknown };
  afterCall: { toolCall: ToolCall; args: unknown; result: AgentToolResult<unknown>; isError: boolean };
  /** Runs an extension's tool, for a call that the broker has cleared. */
  execute: Call;
  summary: SummaryEvent;
}

export type ProcessMethods = { hello: { params: null; result: Versions } } & {
  [Name in keyof Asked]: { params: Asked[Name]; result: z.infer<(typeof REPLIES)[Name]> };
};

const Call = z.object({ id: z.string(), name: z.string(), args: z.unknown() });
export type Call = z.infer<typeof Call>;

/** What the process may ask of the host, as the host parses it. */
export const REQUESTS = {
  /** An extension's code is about to run. The host's answer lets it, so that even code that spins is known by name. */
  enter: z.object({ id: z.int(), key: z.string(), what: z.string() }),
  leave: z.int(),
  /** An extension has registered something after it loaded. */
  report: z.array(Loaded),
  remark: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("notice"), level: z.enum(["info", "warning"]), text: z.string() }),
    z.object({ kind: z.literal("fault"), text: Told }),
    z.object({ kind: z.literal("stop") }),
    z.object({ kind: z.literal("reload") }),
  ]),
  ask: Dialog.omit({ fromServer: true, phrases: true }).extend({ timeoutMs: z.number().positive().optional() }),
  withdraw: z.string(),
  /** A call of a tool that comes from an extension's code, not from the model. */
  call: Call,
  /** `ROUTE/MODEL`, for the rest of the conversation. */
  switchModel: z.string(),
  complete: z.object({
    model: z.string(),
    messages: Messages,
    reasoning: Thinking.exclude(["off"]).optional(),
    maxTokens: z.number().optional(),
  }),
  /** New entries. They come ahead of whatever follows from them. */
  record: z.array(Entry),
  /** Runs the loop until the model has finished. */
  loop: Step,
  compact: z.object({ instructions: z.string().optional() }),
};

interface Answered {
  ask: DialogAnswer;
  /** `printed` is a command's output with nothing added. */
  call: { result: AgentToolResult<unknown>; printed: string };
  switchModel: Model<Api>;
  complete: AssistantMessage;
  compact: Entry;
}

export type Request<Name extends keyof typeof REQUESTS> = z.infer<(typeof REQUESTS)[Name]>;

export type HostMethods = {
  [Name in keyof typeof REQUESTS]: {
    params: Request<Name>;
    result: Name extends keyof Answered ? Answered[Name] : null;
  };
};

/** Tools of Belay's whose names extensions commonly use. Where one does, the extension's is used. */
export const REPLACEABLE_TOOLS = ["ask", "memory", "search_history", "task", "update_plan", "web_search"];
