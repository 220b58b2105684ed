import type { Api, AssistantMessage, ImageContent, Model, TextContent } from "@earendil-works/pi-ai";
import { z } from "zod";
import type { ThinkingLevel } from "../conversations.ts";
import type { Versions } from "./version.ts";

/** One of Pi's session entries. The host reads the few fields that it needs, and stores the rest as it comes. */
export const Entry = z.looseObject({ type: z.string(), id: z.string(), parentId: z.string().nullable() });
export type Entry = z.infer<typeof Entry>;

/** The type of the entry that stands for a message of the person's which an extension took, so that no model saw it. */
export const HANDLED = "belay.handled";

/** The entries that the host does not have yet. They ride along with every request, and are stored before it runs. */
export const Progress = z.object({
  session: z.string(),
  entries: z.array(Entry),
  leafId: z.string().nullable(),
  compaction: z.object({ tokensBefore: z.number(), tokensAfter: z.number() }).optional(),
});
export type Progress = z.infer<typeof Progress>;

/** `refusal`: why Pi would not do what was asked, such as compact a conversation that is too short. */
export const RunResult = Progress.extend({ refusal: z.string().optional() });
export type RunResult = z.infer<typeof RunResult>;

export const ModelCall = Progress.extend({
  purpose: z.enum(["reply", "compaction", "summary"]),
  /** The context is the first `keep` messages of the session's previous call, then `messages`. */
  keep: z.int().min(0),
  messages: z.array(z.looseObject({ role: z.string() })),
  reasoning: z.enum(["minimal", "low", "medium", "high", "xhigh", "max"]).optional(),
  maxTokens: z.number().optional(),
});
export type ModelCall = z.infer<typeof ModelCall>;

/** A call is known by its assistant entry and its place among that entry's calls. */
export const ToolSubmission = Progress.extend({ entryId: z.string(), index: z.int().min(0), args: z.unknown() });
export type ToolSubmission = z.infer<typeof ToolSubmission>;

export interface ToolReply {
  content: (TextContent | ImageContent)[];
  isError: boolean;
}

export interface ToolSpec {
  name: string;
  description: string;
  /** JSON Schema. */
  parameters: Record<string, unknown>;
  sequential: boolean;
}

/** All that shapes a session besides its history. When any of it changes, the host opens the session again. */
export interface SessionSetup {
  sessionId: string;
  cwd: string;
  model: Model<Api>;
  thinking: ThinkingLevel;
  systemPrompt: string;
  instructions: { path: string; content: string }[];
  tools: ToolSpec[];
}

export type RunInput =
  | { kind: "message"; text: string; images?: ImageContent[] }
  | { kind: "continue" }
  | { kind: "compact"; instructions?: string }
  | { kind: "summarise"; from: string };

export type WorkerMethods = {
  hello: { params: null; result: Versions };
  /** A long history comes in several parts, ahead of `open`. */
  load: { params: { session: string; entries: Entry[] }; result: null };
  open: { params: { session: string; setup: SessionSetup; leafId: string | null }; result: null };
  /** Answers when the agent has settled. */
  run: { params: { session: string; input: RunInput }; result: RunResult };
  /** Also ends a run that is going. */
  close: { params: { session: string }; result: null };
};

export type HostMethods = {
  model: { params: ModelCall; result: AssistantMessage };
  tool: { params: ToolSubmission; result: ToolReply };
};
