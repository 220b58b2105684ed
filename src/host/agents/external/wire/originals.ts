import { appendFile, mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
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

/** A message of an agent's history, known as a reply or a piece of one. */
interface Match {
  original: Original;
  /** The provider's own, in the order of the message's. */
  calls: ToolCall[];
}

/**
 * A conversation's replies as the provider gave them. An agent sends back only what its dialect can hold, and a provider
 * wants its thinking, signatures and ids too, so each reply in a request is swapped for its original.
 */
export class Originals {
  readonly #file: string;
  readonly #byCallId = new Map<string, Original>();
  /** Each list is oldest first. */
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

  /** Goose files each call of a batch as a reply of its own. Only the whole is signed, so the pieces are joined. */
  restore(messages: Message[]): Message[] {
    const matches = this.#matchAll(messages);
    const repeated = new Set([...matches.values()].flatMap(({ calls }) => calls));
    // A reply and its results, or any other message by itself.
    const steps = new Map<Original | Message, Message[]>();
    const asked = new Map<string, { step: Message[]; providerId: string }>();

    for (const message of messages) {
      const match = matches.get(message);
      const answered = message.role === "toolResult" && asked.get(message.toolCallId);
      if (answered) answered.step.push({ ...message, toolCallId: answered.providerId });
      else if (!match) steps.set(message, [message]);
      if (message.role !== "assistant") continue;

      // An agent that shortens ids may come to one a second time.
      const ids = callsOf(message).map(({ id }) => id);
      for (const id of ids) asked.delete(id);
      if (!match) continue;

      const { reply } = match.original;
      const content = reply.content.filter((block) => block.type !== "toolCall" || repeated.has(block));
      const step = steps.get(match.original) ?? [{ ...reply, content }];
      steps.set(match.original, step);
      for (const [place, id] of ids.entries()) asked.set(id, { step, providerId: match.calls[place]?.id ?? id });
    }
    return [...steps.values()].flat();
  }

  /** It goes from the end, since agents drop the start of a history, and two replies may say the same. */
  #matchAll(messages: Message[]): Map<Message, Match> {
    const matches = new Map<Message, Match>();
    const used = new Set<Original | ToolCall>();

    for (const message of messages.toReversed()) {
      if (message.role !== "assistant") continue;

      const byIds = this.#matchByIds(message);
      const match = byIds ?? this.#matchByContent(message, used);
      if (!match || match.calls.some((call) => used.has(call))) continue;

      matches.set(message, match);
      for (const part of [match.original, ...match.calls]) used.add(part);
    }
    return matches;
  }

  #matchByIds(message: AssistantMessage): Match | undefined {
    const ids = callsOf(message).map(({ id }) => id);
    const original = this.#byCallId.get(ids[0] ?? "");
    if (!original || !ids.every((id) => original.callIds.includes(id))) return undefined;
    return { original, calls: ids.flatMap((id) => this.findCall(id) ?? []) };
  }

  /** A reply may have no calls, Gemini's dialect needs no ids, and opencode shortens them for Mistral's models. */
  #matchByContent(message: AssistantMessage, used: Set<unknown>): Match | undefined {
    const asks = (reply: AssistantMessage): unknown[] => callsOf(reply).map((call) => [call.name, call.arguments]);
    const original = this.#byText.get(textKey(message))?.findLast((candidate) => {
      return !used.has(candidate) && isDeepStrictEqual(asks(candidate.reply), asks(message));
    });
    return original && { original, calls: callsOf(original.reply) };
  }

  #index(original: Original): void {
    for (const id of original.callIds) this.#byCallId.set(id, original);

    const key = textKey(original.reply);
    const alike = this.#byText.get(key) ?? [];
    alike.push(original);
    this.#byText.set(key, alike);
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
