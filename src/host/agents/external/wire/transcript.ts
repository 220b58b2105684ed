import type { Api, ImageContent, Message, Model, TextContent, Tool, ToolCall } from "@earendil-works/pi-ai";
import { z } from "zod";
import { emptyReply } from "../../../../protocol/reply.ts";

export type Block = TextContent | ImageContent;
type Said = { role: "assistant"; content: (TextContent | ToolCall)[] };

export const Fields = z.record(z.string(), z.unknown());

export const FunctionTool = z.object({
  name: z.string(),
  description: z.string().nullish(),
  parameters: Fields.nullish(),
});

/** Gathers an agent's request, of whichever dialect, as Pi's transcript. */
export class Transcript {
  readonly #prompt: TextContent[] = [];
  readonly #tools = new Map<string, Tool>();
  readonly #messages: (Exclude<Message, { role: "assistant" }> | Said)[] = [];
  readonly #toolNames = new Map<string, string>();

  get hasTools(): boolean {
    return this.#tools.size > 0;
  }

  addTool({ name, description, parameters }: z.infer<typeof FunctionTool>): void {
    const schema = parameters ?? { type: "object", properties: {} };
    this.#tools.set(name, { name, description: description ?? "", parameters: schema });
  }

  removeTool(name: string): void {
    this.#tools.delete(name);
  }

  /** Instructions that come later keep their place, so the cached start of the request stays as it was. */
  addInstructions(blocks: Block[]): void {
    const content = blocks.filter((block) => block.type === "text");
    if (this.#messages.length === 0) this.#prompt.push(...content);
    else if (content.length > 0) this.#messages.push({ role: "system", content, timestamp: 0 });
  }

  /** Not every route can be held to a schema, so the model is asked in words. */
  askForJson(schema: unknown): void {
    const shape = schema ? ` It must fit this schema: ${JSON.stringify(schema)}` : "";
    this.#prompt.push(...textBlocks(`Answer with JSON alone, with no code fence.${shape}`));
  }

  addUser(content: Block[]): void {
    if (content.length > 0) this.#messages.push({ role: "user", content, timestamp: 0 });
  }

  /** Some dialects send one reply in several pieces. */
  addReply(blocks: (Block | ToolCall)[]): void {
    const content = blocks.filter((block) => block.type !== "image");
    for (const block of content) if (block.type === "toolCall") this.#toolNames.set(block.id, block.name);

    const last = this.#messages.at(-1);
    if (last?.role === "assistant") last.content.push(...content);
    else if (content.length > 0) this.#messages.push({ role: "assistant", content });
  }

  addResult(toolCallId: string, content: Block[], isError = false): void {
    const toolName = this.#toolNames.get(toolCallId) ?? "";
    this.#messages.push({ role: "toolResult", toolCallId, toolName, content, isError, timestamp: 0 });
  }

  toMessages(model: Model<Api>): Message[] {
    const toolsAdded = this.hasTools ? [...this.#tools.values()] : undefined;
    const rest = this.#messages.map((message): Message => {
      if (message.role !== "assistant") return message;

      const hasCalls = message.content.some((block) => block.type === "toolCall");
      return { ...emptyReply(model, hasCalls ? "toolUse" : "stop"), ...message };
    });
    return [{ role: "system", content: this.#prompt, toolsAdded, timestamp: 0 }, ...rest];
  }
}

export function textBlocks(text: string | null | undefined): TextContent[] {
  return text ? [{ type: "text", text }] : [];
}

export function dataBlocks(mimeType: string, data: string): Block[] {
  if (mimeType.startsWith("image/")) return [{ type: "image", mimeType, data }];
  if (mimeType.startsWith("text/")) return textBlocks(Buffer.from(data, "base64").toString());
  return leftOut(mimeType);
}

/** A file that is only an address stays text: Belay fetches nothing for an agent. */
export function urlBlocks(url: string): Block[] {
  const [, mimeType, data] = /^data:([\w.+/-]+)(?:;[\w-]+=[\w.-]+)*;base64,(.*)$/s.exec(url) ?? [];
  return mimeType && data ? dataBlocks(mimeType, data) : textBlocks(url);
}

/** The model is told, so that it does not answer as if it had seen the thing. */
export function leftOut(kind: string): TextContent[] {
  return textBlocks(`[Content of the type ${kind} was left out here. Only text and images can be passed on.]`);
}

export function toolCall(id: string, name: string, args: unknown): ToolCall {
  return { type: "toolCall", id, name, arguments: (Fields.safeParse(args).data ?? {}) as ToolCall["arguments"] };
}

/** A history may hold a call whose arguments were broken, and the conversation must still go on. */
export function parseArguments(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return {};
  }
}
