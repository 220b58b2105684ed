import type { ContentBlock, Prompt } from "@modelcontextprotocol/client";
import { BelayError, causeOf } from "../../../protocol/failure.ts";
import type { McpPrompt } from "../../../protocol/mcp.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { shorten } from "../../../protocol/visible-text.ts";
import { readCommand, splitWords } from "../slash-commands.ts";
import type { Caller } from "./call.ts";
import type { Connection } from "./connection.ts";
import type { Lease } from "./instances.ts";
import { nameTools, prefixOf } from "./names.ts";

const MAX_DESCRIPTION_CHARS = 300;
const MAX_PROMPT_CHARS = 1_000_000;

/** By their commands, which are named as tools are. */
function promptsOf({ server, offer }: Connection): [string, Prompt][] {
  const byName = new Map(offer.prompts.map((prompt) => [prompt.name, prompt]));
  return [...nameTools(server.name, [...byName.keys()])].map(([own, name]) => [name, byName.get(own) as Prompt]);
}

export function listPrompts(connection: Connection): McpPrompt[] {
  return promptsOf(connection).map(([name, prompt]) => ({
    name,
    description: shorten(prompt.description ?? prompt.title ?? "", MAX_DESCRIPTION_CHARS),
    argumentHint: hintFor(prompt) || undefined,
  }));
}

function hintFor({ arguments: wanted = [] }: Prompt): string {
  return wanted.map(({ name, required }) => (required ? name : `[${name}]`)).join(" ");
}

/** Turns `/mcp__SERVER__PROMPT ARGUMENTS` into the text that the server gives for it. */
export async function expandPrompt(leases: Lease[], text: string): Promise<string> {
  const { command, typed, attached } = readCommand(text);
  const wanted = command.toLowerCase();
  const lease = leases.find(({ connection }) => wanted.startsWith(prefixOf(connection.server.name).toLowerCase()));
  if (!lease) return text;

  const { connection, user } = lease;
  const server = connection.server.name;
  const [, prompt] = promptsOf(connection).find(([name]) => name.toLowerCase() === wanted) ?? [];
  if (!prompt) throw misuse(say("mcp.noPrompt", { server, command }), say("mcp.listPrompts"));

  const { values, rest } = readArguments(prompt, typed);
  const missing = prompt.arguments?.find(({ name, required }) => required && !Object.hasOwn(values, name));
  if (missing) throw misuse(say("mcp.needsArgument", { name: missing.name }), `/${command} ${hintFor(prompt)}`);

  const ask: Caller["ask"] = (need) => user.hosts.decide(need, say("approvals.mcpServer", { name: server }));
  const caller = { user, args: typed, signal: user.run.signal, print() {}, ask };
  try {
    const params = { name: prompt.name, arguments: values };
    const { messages } = await connection.send((client, options) => client.getPrompt(params, options), caller);

    const isDialogue = messages.some(({ role }) => role !== "user");
    const parts = messages.map(({ role, content }) => `${isDialogue ? `[${role}]\n` : ""}${textOf(content)}`);
    const whole = connection.redact([...parts, rest].join("\n\n").trim());
    if (!whole || whole.length > MAX_PROMPT_CHARS)
      throw new PhrasedError(say(whole ? "mcp.promptTooLong" : "mcp.promptEmpty"));
    return whole.toWellFormed() + attached;
  } catch (error) {
    if (user.run.ending) return text;
    throw new BelayError({
      layer: "tool",
      code: "MCP_PROMPT",
      message: say("system.at", { place: `/${command}`, what: causeOf(error) }),
    });
  }
}

/** `NAME=VALUE` sets one. The other words fill the rest in order, and the last takes all that are left. */
function readArguments(
  { arguments: wanted = [] }: Prompt,
  typed: string,
): { values: Record<string, string>; rest: string } {
  const values = new Map<string, string>();
  const unnamed = typed
    .replace(/(?<=^|\s)([\w-]+)=("(?:\\"|[^"])*"|'[^']*'|\S*)/g, (whole, name: string, value: string) => {
      if (!wanted.some((argument) => argument.name === name)) return whole;
      values.set(name, splitWords(value).join(" "));
      return "";
    })
    .trim();

  const open = wanted.filter(({ name }) => !values.has(name));
  const words = splitWords(unnamed);
  for (const [place, { name }] of open.slice(0, words.length).entries()) {
    // Text for a single argument, such as code, keeps its lines and its quotes.
    const left = open.length === 1 && words.length > 1 ? unnamed : words.slice(place).join(" ");
    values.set(name, place === open.length - 1 ? left : (words[place] as string));
  }
  return { values: Object.fromEntries(values), rest: open.length === 0 ? unnamed : "" };
}

function textOf(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return `[Resource ${block.name}: ${block.uri}]`;
  if (block.type !== "resource") return `[Left out: ${block.mimeType}]`;

  const { resource } = block;
  return `[Resource ${resource.uri}]${"text" in resource ? `\n${resource.text}` : ""}`;
}

function misuse(message: Text, hint: Text): BelayError {
  return new BelayError({ layer: "usage", code: "INVALID_INPUT", message, hint });
}
