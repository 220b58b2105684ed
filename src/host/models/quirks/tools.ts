import { hash } from "node:crypto";
import type { AssistantMessage, Message, Tool, ToolCall } from "@earendil-works/pi-ai";
import { getCurrentTools } from "@earendil-works/pi-ai/utils/transcript";
import type { Phrase, Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { type Dialect, translateSchema } from "./tool-schemas.ts";

/** What a provider has made of the tools so far. Each is given by `identify`. */
export interface RefusedTools {
  plainTools?: string[];
  omittedTools?: string[];
  areAllPlain?: boolean;
}

interface Offer {
  messages: Message[];
  /** What the person should know of it. */
  notices: Text[];
  /** Gives a reply's calls the names that the tools really have. */
  restoreNames(reply: AssistantMessage): AssistantMessage;
}

/** Old names to new ones. */
type Renames = [string, string][];

interface Translation {
  parameters: object;
  /** To go after the tool's description. */
  note: string;
  renamed: Renames;
}

const LONGEST_NAME = 64;
const translations = new WeakMap<object, Partial<Record<Dialect, Translation>>>();

/** A tool whose schema has changed gets a new chance. */
export function identify({ name, parameters }: Tool): string {
  return JSON.stringify([name, parameters]);
}

/** OpenAI's and Anthropic's letters, with the first one that Gemini wants. */
export function safeName(name: string): string {
  return /^[a-z_][\w-]{0,63}$/i.test(name) ? name : rename(name);
}

function rename(name: string): string {
  const letters = name.replace(/[^\w-]/g, "_").replace(/^(?=[\d-])/, "_");
  return `${letters.slice(0, LONGEST_NAME - 7)}_${hash("sha256", name).slice(0, 6)}`;
}

/** The transcript with its tools in a form, and a number, that the provider accepts. */
export function offerTools(messages: Message[], dialect: Dialect, mostTools: number, refused: RefusedTools): Offer {
  const { plainTools, omittedTools, areAllPlain } = refused;
  const current = getCurrentTools(messages);
  const omitted = current.filter((tool) => omittedTools?.includes(identify(tool)));
  const surplus = current.filter((tool) => !omitted.includes(tool)).slice(mostTools);
  const isPlain = (tool: Tool): boolean => Boolean(areAllPlain || plainTools?.includes(identify(tool)));
  const leftOut = new Set([...omitted, ...surplus].map(({ name }) => name));
  const renamed = new Map<string, Renames>();

  function offer(tool: Tool): Tool {
    const name = safeName(tool.name);
    const translation = translate(tool.parameters, isPlain(tool) ? "plain" : dialect);
    if (name !== tool.name || translation.renamed.length > 0) renamed.set(tool.name, translation.renamed);
    return {
      ...tool,
      name,
      description: (tool.description ?? "") + translation.note,
      parameters: translation.parameters,
    };
  }

  function offerIn(message: Message): Message {
    if (message.role === "system") {
      const toolsAdded = message.toolsAdded?.filter(({ name }) => !leftOut.has(name)).map(offer);
      return {
        ...message,
        toolsAdded,
        toolsRemoved: message.toolsRemoved?.map(({ name }) => ({ name: safeName(name) })),
      };
    }
    if (renamed.size === 0 || message.role === "user") return message;
    if (message.role === "toolResult") return { ...message, toolName: safeName(message.toolName) };
    return mapCalls(message, (call) => renameCall(call, safeName(call.name), renamed.get(call.name) ?? []));
  }

  function restoreCall(call: ToolCall): ToolCall {
    const [name, renames] = [...renamed].find(([real]) => safeName(real) === call.name) ?? [call.name, []];
    return renameCall(
      call,
      name,
      renames.map(([real, sent]) => [sent, real]),
    );
  }

  const list = (tools: Tool[]): string => tools.map(({ name }) => name).join(", ");
  const plain = areAllPlain
    ? say("models.theTools")
    : list(current.filter((tool) => isPlain(tool) && !leftOut.has(tool.name)));
  const notices = [
    plain && say("models.schemaRefused", { tools: plain }),
    omitted.length > 0 && say("models.toolsRefused", { tools: list(omitted) }),
    surplus.length > 0 && say("models.tooManyTools", { limit: String(mostTools), count: surplus.length }),
  ];
  return {
    messages: messages.map(offerIn),
    notices: notices.filter((notice): notice is Phrase => Boolean(notice)),
    restoreNames: (reply) => (renamed.size > 0 ? mapCalls(reply, restoreCall) : reply),
  };
}

function translate(original: object, dialect: Dialect): Translation {
  const key = Object(original);
  const known = translations.get(key) ?? {};
  translations.set(key, known);
  known[dialect] ??= renameParameters(translateSchema(original, dialect));
  return known[dialect];
}

/** Anthropic refuses names such as `$filter` and `ids[]`. */
function renameParameters({ schema, note }: ReturnType<typeof translateSchema>): Translation {
  const odd = Object.keys(schema.properties).filter((name) => !/^[\w.-]{1,64}$/.test(name));
  const renamed: Renames = odd.map((name) => [name, rename(name)]);
  const required = schema.required?.map((name) => (odd.includes(name) ? rename(name) : name));
  return { parameters: { ...schema, properties: renameKeys(schema.properties, renamed), required }, note, renamed };
}

function renameKeys<Value>(fields: Record<string, Value>, renames: Renames): Record<string, Value> {
  const names = new Map(renames);
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [names.get(name) ?? name, value]));
}

function renameCall(call: ToolCall, name: string, renames: Renames): ToolCall {
  return { ...call, name, arguments: renameKeys(call.arguments, renames) };
}

function mapCalls(message: AssistantMessage, change: (call: ToolCall) => ToolCall): AssistantMessage {
  return { ...message, content: message.content.map((block) => (block.type === "toolCall" ? change(block) : block)) };
}
