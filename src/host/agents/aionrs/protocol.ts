import { z } from "zod";
import type { Mode } from "../../../protocol/permission.ts";

const Call = z.object({ call_id: z.string() });
const Delta = z.object({ text: z.string() });

/** What Belay reads of aionrs's events. It asks for no field on which the specification and the program disagree. */
export const AgentEvent = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("ready"),
    session_id: z.string().nullish(),
    capabilities: z.object({ modes: z.array(z.string()).optional() }).optional(),
  }),
  Delta.extend({ type: z.literal(["text_delta", "thinking"]) }),
  Call.extend({
    type: z.literal("tool_request"),
    tool: z.object({ name: z.string(), category: z.string().optional(), args: z.unknown().optional() }),
  }),
  Call.extend({ type: z.literal("tool_running"), tool_name: z.string() }),
  Call.extend({
    type: z.literal("tool_result"),
    tool_name: z.string(),
    status: z.string(),
    output: z.string().default(""),
    output_type: z.string().optional(),
  }),
  Call.extend({ type: z.literal("tool_cancelled"), reason: z.string().default("") }),
  z.object({
    type: z.literal("stream_end"),
    msg_id: z.string(),
    usage: z.object({ input_tokens: z.number(), output_tokens: z.number() }).nullish(),
  }),
  z.object({ type: z.literal("error"), error: z.object({ message: z.string() }) }),
  z.object({ type: z.literal("info"), message: z.string() }),
  z.object({ type: z.literal(["stream_start", "config_changed", "mcp_ready", "pong"]) }),
]);
export type AgentEvent = z.infer<typeof AgentEvent>;
export type EventOf<Type> = Extract<AgentEvent, { type: Type }>;

export type AgentCommand =
  | { type: "message"; msg_id: string; content: string }
  | { type: "tool_approve"; call_id: string; scope: "once" }
  | { type: "tool_deny"; call_id: string; reason: string }
  | { type: "set_mode"; mode: Mode }
  | { type: "set_config"; model: string; image_input: "supported" | "unsupported" }
  | { type: "ping" | "stop" };
