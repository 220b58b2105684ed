import type { Message } from "@earendil-works/pi-ai";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Attempt } from "../../protocol/usage.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Log } from "../base/log/log.ts";
import { titleFrom } from "../base/title.ts";
import { findOverrun } from "../models/budgets.ts";
import { type Models, UNHEARD } from "../models/models.ts";
import type { Store } from "../store/store.ts";

const INSTRUCTION =
  "Write a title of two to six words for a task that begins with the message below, in the message's language. " +
  "Do not do the task. Answer with the title alone.";
const EXCERPT_CHARS = 1500;
const MAX_TOKENS = 200;
const TIMEOUT_MS = 30_000;

/**
 * Has a model name each conversation that the person did not name. It asks once, and only after the first turn, so that
 * it takes no slot of a local server from the turn. Returns the function that ends it.
 */
export function nameConversations(store: Store, models: Models, settings: Settings, log: Log): () => Promise<void> {
  const closing = new AbortController();
  const pending = new Set<Promise<void>>();

  async function name(id: ConversationId): Promise<void> {
    const { titles, budgets } = settings.current();
    const conversation = store.conversation(id);
    const asked = store.messages.lastFromPerson(id);
    if (!titles.enabled || conversation.extra.tour || conversation.extra.parent || asked?.type !== "text") return;
    if (conversation.name !== titleFrom(asked.content.content)) return;

    const model = await models.resolve(titles.model ?? `${conversation.extra.model.id}/${conversation.model}`);
    if (findOverrun(store, budgets, conversation, model)) return;

    const content = `${INSTRUCTION}\n\n${asked.content.content.slice(0, EXCERPT_CHARS).toWellFormed()}`;
    const messages: Message[] = [{ role: "user", content, timestamp: Date.now() }];
    const signal = AbortSignal.any([closing.signal, AbortSignal.timeout(TIMEOUT_MS)]);
    const attempts: Attempt[] = [];
    const { message } = await models.request(
      { model, messages, maxTokens: MAX_TOKENS, once: true, signal },
      { ...UNHEARD, onAttempt: (attempt) => void attempts.push(attempt) },
    );

    const text = message.content.map((block) => (block.type === "text" ? block.text : "")).join("");
    const title = text.replace(/^[\s"'“‘「#*`]+|[\s"'”’」*`.。]+$/g, "");
    store.transaction(() => {
      const origin = { conversationId: id };
      for (const attempt of attempts) store.append(origin, { type: "llm/request", purpose: "title", attempt });

      const renamed = store.conversation(id).name !== conversation.name;
      if (message.stopReason !== "stop" || !title || renamed) return;
      store.append(origin, { type: "conversation.changed", name: titleFrom(title) });
    });
  }

  const stopListening = store.feed.onEvent((event) => {
    if (event.type !== "run.ended" || event.outcome !== "finished" || event.turn !== 1 || !event.runtimeId) return;

    const naming = name(event.conversationId)
      .catch((error) => log.warn({ err: error, conversationId: event.conversationId }, "could not get a title"))
      .finally(() => pending.delete(naming));
    pending.add(naming);
  });

  return async () => {
    stopListening();
    closing.abort();
    await Promise.all(pending);
  };
}
