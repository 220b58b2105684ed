import { appendFile, mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { AssistantMessage, Message, ToolCall } from "@earendil-works/pi-ai";
import { wireId } from "./dialect.ts";

/** No dialect can take text back. */
export const BEGINS_AGAIN = "\n\n[The reply broke off here, and begins again.]\n\n";

const PLAIN_ID = /^[\w-]{1,64}$/;

interface Original {
  reply: AssistantMessage;
  /** What the agent knows each of its calls by. */
  callIds: string[];
}

/**
 * A conversation's replies as the provider gave them. An agent sends back only what its dialect can hold, and a provider
 * wants its thinking, signatures and ids too, so each reply in a request is swapped for its original.
 */
export class Originals {
  readonly #file: string;
  readonly #byCallId = new Map<string, Original>();
  /** Those without calls. Each list is oldest first. */
  readonly #byText = new Map<string, Original[]>();

  private constructor(file: string) {
    this.#file = file;
  }

  static async load(file: string): Promise<Originals> {
    const originals = new Originals(file);
    const text = await readFile(file, "utf8").catch((error) => (error.code === "ENOENT" ? "" : Promise.reject(error)));

    for (const line of text.split("\n")) {
      try {
        originals.#index(JSON.parse(line));
      } catch {
        // A crash cut this line short, so the agent never got the rest of its reply either.
      }
    }
    return originals;
  }

  /** Gives the reply's calls with ids that every dialect takes, and that no earlier call of the conversation had. */
  async keep(reply: AssistantMessage): Promise<ToolCall[]> {
    const calls = callsOf(reply).map((call) => {
      return PLAIN_ID.test(call.id) && !this.#byCallId.has(call.id) ? call : { ...call, id: wireId("call_") };
    });
    const original = { reply, callIds: calls.map(({ id }) => id) };
    this.#index(original);

    await mkdir(dirname(this.#file), { recursive: true, mode: 0o700 });
    await appendFile(this.#file, `\n${JSON.stringify(original)}`, { mode: 0o600 });
    return calls;
  }

  findCall(callId: string): ToolCall | undefined {
    const original = this.#byCallId.get(callId);
    return original && callsOf(original.reply)[original.callIds.indexOf(callId)];
  }

  /** It goes from the end, since agents drop the start of a history, and two replies may have the same text. */
  restore(messages: Message[]): Message[] {
    const used = new Set<Original>();
    const providerIds = new Map<string, string>();

    const restored = messages.toReversed().map((message) => {
      if (message.role !== "assistant") return message;

      const calls = callsOf(message);
      const original = this.#candidates(message).findLast((candidate) => !used.has(candidate));
      if (!original) return message;

      used.add(original);
      const repeated = calls.map(({ id }) => this.findCall(id));
      for (const [place, { id }] of calls.entries()) providerIds.set(id, repeated[place]?.id ?? id);
      const content = original.reply.content.filter((block) => block.type !== "toolCall" || repeated.includes(block));
      return { ...original.reply, content };
    });

    return restored.reverse().map((message) => {
      if (message.role !== "toolResult") return message;
      return { ...message, toolCallId: providerIds.get(message.toolCallId) ?? message.toolCallId };
    });
  }

  #candidates(message: AssistantMessage): Original[] {
    const calls = callsOf(message);
    if (!calls[0]) return this.#byText.get(textKey(message)) ?? [];

    const original = this.#byCallId.get(calls[0].id);
    return original && calls.every(({ id }) => original.callIds.includes(id)) ? [original] : [];
  }

  #index(original: Original): void {
    for (const id of original.callIds) this.#byCallId.set(id, original);
    if (original.callIds.length > 0) return;

    const key = textKey(original.reply);
    this.#byText.set(key, [...(this.#byText.get(key) ?? []), original]);
  }
}

/** A reply that met the limit on output has none that may run. */
function callsOf({ content, stopReason }: AssistantMessage): ToolCall[] {
  return stopReason === "length" ? [] : content.filter((block) => block.type === "toolCall");
}

/** Agents trim and join the pieces of a text each in their own way. */
function textKey({ content }: AssistantMessage): string {
  const text = content.map((block) => (block.type === "text" ? block.text : "")).join("");
  return (text.split(BEGINS_AGAIN.trim()).at(-1) ?? "").replace(/\s+/g, "");
}
