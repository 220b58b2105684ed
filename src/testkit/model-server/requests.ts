import type { IncomingHttpHeaders } from "node:http";

export type WireFormat = "openai" | "anthropic";

/** A message in the same shape for both wire formats. Each tool result is a message of its own. */
export interface LoggedMessage {
  role: "user" | "assistant" | "tool";
  text: string;
  /** The media type of each image. */
  images: string[];
  calls: { id: string; name: string; args: unknown }[];
  /** The call that a tool message answers. */
  callId?: string;
}

export interface LoggedRequest {
  format: WireFormat;
  path: string;
  model: string;
  key: string | undefined;
  system: string;
  /** All but the briefings. */
  messages: LoggedMessage[];
  /** What Belay says of the date, the mode and the like, in order. */
  briefings: string[];
  /** The names of the tools on offer. */
  tools: string[];
  /** The text of every tool result in the history, in order. */
  toolResults: string[];
  body: Record<string, unknown>;
  headers: IncomingHttpHeaders;
  /** Whether the client closed the socket before the answer ended. */
  closedEarly: boolean;
  /** Resolves when the answer has ended, either way. */
  closed: Promise<void>;
}

interface WireBlock {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: WireContent;
  image_url?: { url: string };
  source?: { media_type: string };
}

type WireContent = string | WireBlock[] | null | undefined;

interface WireMessage {
  role: string;
  content: WireContent;
  tool_call_id?: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
}

interface WireBody {
  model?: string;
  system?: WireContent;
  messages?: WireMessage[];
  tools?: { name?: string; function?: { name: string } }[];
}

export function readBody(
  body: WireBody,
): Pick<LoggedRequest, "model" | "system" | "messages" | "briefings" | "tools" | "toolResults"> {
  const isSystem = ({ role }: WireMessage): boolean => role === "system" || role === "developer";
  const all = body.messages ?? [];
  const instructions = [body.system, ...all.filter(isSystem).map((message) => message.content)];
  const isBriefing = ({ role, text }: LoggedMessage): boolean =>
    role === "user" && text.startsWith("<environment>\nDate: ");
  const said = all.filter((message) => !isSystem(message)).flatMap(readMessage);
  const messages = said.filter((message) => !isBriefing(message));

  return {
    model: body.model ?? "",
    system: instructions.map(textOf).filter(Boolean).join("\n"),
    messages,
    briefings: said.filter(isBriefing).map(({ text }) => text),
    tools: (body.tools ?? []).map((tool) => tool.function?.name ?? tool.name ?? ""),
    toolResults: messages.filter((message) => message.role === "tool").map((message) => message.text),
  };
}

/** Providers refuse a history in which a call is not followed at once by exactly one result. */
export function findUnpairedCall(messages: LoggedMessage[]): string | undefined {
  let waiting: string[] = [];
  for (const message of messages) {
    if (message.role === "tool") {
      const index = waiting.indexOf(message.callId ?? "");
      if (index < 0) return `The tool result ${message.callId} answers no tool call.`;
      waiting.splice(index, 1);
    } else if (waiting.length > 0) {
      break;
    } else {
      waiting = message.calls.map((call) => call.id);
    }
  }
  return waiting.length > 0 ? `The tool call ${waiting[0]} has no tool result.` : undefined;
}

function readMessage(message: WireMessage): LoggedMessage[] {
  const blocks = blocksOf(message.content);
  const results = blocks
    .filter((block) => block.type === "tool_result")
    .flatMap((block) => readMessage({ role: "tool", content: block.content, tool_call_id: block.tool_use_id }));
  if (results.length > 0 && results.length === blocks.length) return results;

  const images = blocks.flatMap((block) => block.source?.media_type ?? block.image_url?.url.split(/[:;]/)[1] ?? []);
  const anthropicCalls = blocks
    .filter((block) => block.type === "tool_use")
    .map((block) => ({ id: block.id ?? "", name: block.name ?? "", args: block.input }));
  const openaiCalls = (message.tool_calls ?? []).map((call) => ({
    id: call.id,
    name: call.function.name,
    args: JSON.parse(call.function.arguments),
  }));

  const own: LoggedMessage = {
    role: message.role as LoggedMessage["role"],
    text: textOf(message.content),
    images,
    calls: [...anthropicCalls, ...openaiCalls],
    callId: message.tool_call_id,
  };
  return [...results, own];
}

function blocksOf(content: WireContent): WireBlock[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
}

function textOf(content: WireContent): string {
  return blocksOf(content)
    .flatMap((block) => block.text ?? [])
    .join("\n");
}
