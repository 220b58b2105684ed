import type { Conversation } from "../../protocol/conversations.ts";
import { readDialogAnswer } from "../../protocol/dialog-answers.ts";
import { holdsWork } from "../../protocol/draft-work.ts";
import { conflict, notFound, usageError } from "../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../protocol/ids.ts";
import { type InboxItem, InboxKind } from "../../protocol/inbox.ts";
import { type Answer, type Approval, MAX_REPLY_CHARS } from "../../protocol/permission.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { english, mapText, say, sentences, textIn, type Unworded, worded } from "../../protocol/phrases/say.ts";
import { questionsOn, readReplies } from "../../protocol/questions.ts";
import { isUnread } from "../../protocol/reducer/conversation.ts";
import { exactLine, shorten } from "../../protocol/visible-text.ts";
import type { Effects } from "../broker/effects.ts";
import type { Conversations } from "../conversations/conversations.ts";
import type { Waits } from "../run/waits.ts";
import type { Store } from "../store/store.ts";

const MOST_FINISHED = 200;
const SUMMARY_CHARS = 300;
const REASON_CHARS = 4000;

const CHOICES = new Map<string, Answer["choice"]>([
  ...["allow", "once", "yes", "y"].map((word) => [word, "once"] as const),
  ...["deny", "no", "n"].map((word) => [word, "deny"] as const),
  ["always", "always"],
]);

function wordOf(text: string): string {
  return text.toLowerCase().replace(/[.!]+$/, "");
}

/** What these words mean to an approval, unless they are a reason to deny it. */
export function choiceIn(typed: string): Answer["choice"] | undefined {
  return CHOICES.get(wordOf(typed.trim()));
}

interface InboxParts {
  store: Store;
  waits: Waits;
  effects: Effects;
  conversations: Conversations;
  isServer: boolean;
}

/** All that needs or concerns the person. It is read from the record each time, so it cannot fall out of step. */
export class Inbox {
  readonly #parts: InboxParts;

  constructor(parts: InboxParts) {
    this.#parts = parts;
  }

  /** With a time, it leaves out the conversations that have not changed since. */
  list(changedSince?: number): InboxItem[] {
    return this.#itemsIn(this.#parts.store.conversations.withNews(changedSince));
  }

  /** What a person is shown. The turns that finished earlier come up as the later ones are dismissed. */
  listLatest(): InboxItem[] {
    let finished = 0;
    const isOld = ({ state }: Conversation): boolean =>
      state.lastOutcome === "finished" && state.unresolved === 0 && ++finished > MOST_FINISHED;
    return this.#itemsIn(this.#parts.store.conversations.withNews().filter((conversation) => !isOld(conversation)));
  }

  #itemsIn(conversations: Conversation[]): InboxItem[] {
    const { store } = this.#parts;
    const items = conversations.flatMap((conversation) => this.itemsOf(conversation));
    const rank = ({ kind }: InboxItem): number => InboxKind.options.indexOf(kind);
    return [...items, ...store.problems.list()].sort((one, other) => rank(one) - rank(other) || other.at - one.at);
  }

  /** Schedules can leave thousands of ended turns, so one of those is found by its run. */
  find(id: string): InboxItem | undefined {
    const { store } = this.#parts;
    const run = store.runs.get(id as RunId);
    const conversations = run
      ? [store.conversation(run.conversationId)]
      : store.conversations.withNews().filter(({ state }) => state.waiting + state.unresolved > 0);

    const items = conversations.flatMap((conversation) => this.itemsOf(conversation));
    return [...items, ...store.problems.list()].find((item) => item.id === id);
  }

  itemsOf(conversation: Conversation): InboxItem[] {
    const { store, effects } = this.#parts;
    const { id: conversationId, name, state, updatedAt: at } = conversation;
    const about = { conversationId, name, at };
    const items: Unworded<InboxItem, "summary">[] = [];

    for (const approval of state.waiting > 0 ? store.approvals.waiting(conversationId) : []) {
      items.push({
        ...about,
        id: approval.id,
        kind: questionsOn(approval) ? "question" : "approval",
        summary: describeApproval(approval),
        approval,
      });
    }
    if (state.dialog) {
      const { dialog } = state;
      const summary = say("away.asks", { extension: dialog.extension, title: dialog.title });
      items.push({ ...about, id: dialog.id, kind: "question", summary, dialog });
    }
    for (const effect of state.unresolved > 0 ? effects.list({ conversationId, state: "indeterminate" }) : []) {
      const summary = say("away.didItHappen", { tool: effect.tool, target: effect.target });
      items.push({ ...about, id: effect.operationId, kind: "unknown", summary, effect });
    }

    const ending = this.#endingOf(conversation);
    if (ending) items.push({ ...about, ...ending });
    return items.map((item) => worded({ ...item, summary: toSummary(item.summary) }));
  }

  /** Takes an answer in words, and says how it was understood. */
  async answer(id: string, typed: string): Promise<string> {
    const { waits, effects } = this.#parts;
    const item = this.find(id);
    if (!item) throw notFound(say("away.notInInbox"));

    const { conversationId, approval, dialog, effect } = item;
    const text = typed.trim();
    const word = wordOf(text);
    if (!text && !dialog) throw usageError("INVALID_INPUT", say("away.emptyAnswer"));

    const questions = approval && questionsOn(approval);
    if (approval && questions) {
      if (text.length > MAX_REPLY_CHARS)
        throw usageError("INVALID_INPUT", say("away.answerTooLong", { limit: MAX_REPLY_CHARS }));
      waits.answer(approval.conversationId, "approval", id, { choice: "once", replies: readReplies(questions, text) });
      return "Answered.";
    }

    if (approval) {
      const choice = CHOICES.get(word);
      const answer = choice ? { choice } : { choice: "deny" as const, reason: text.slice(0, REASON_CHARS) };
      waits.answer(approval.conversationId, "approval", id, answer);
      if (!choice) return "Denied, with your words as the reason.";
      return { once: "Allowed once.", always: "Allowed, and from now on in this conversation.", deny: "Denied." }[
        choice
      ];
    }

    if (dialog && conversationId) {
      const answer = readDialogAnswer(dialog, text);
      const choices = dialog.kind === "confirm" ? ["yes", "no"] : dialog.options;
      if (answer === undefined)
        throw usageError("INVALID_INPUT", say("away.answerWith", { choices: choices.join(", ") }));
      waits.answer(conversationId, "dialog", id, answer);
      return answer === null ? "Declined." : "Answered.";
    }

    if (effect) {
      if (word === "partly") {
        effects.resolve(effect.operationId, { done: "partly" });
        return "Recorded that it happened in part.";
      }

      const isDone = ["done", "yes"].includes(word);
      if (!isDone && !/^(?:not[ -]done|no)$/.test(word)) {
        throw usageError("INVALID_INPUT", say("away.answerEffect"));
      }
      effects.resolve(effect.operationId, { done: isDone });
      return isDone ? "Recorded that it happened." : "Recorded that it did not happen.";
    }

    if (word === "dismiss") {
      this.dismiss([id]);
      return "Dismissed.";
    }
    // Such a word was meant for a card, and must not start a turn.
    if (!conversationId || CHOICES.has(word)) {
      const ways = conversationId ? say("away.answerWays") : "dismiss";
      throw usageError("INVALID_INPUT", say("away.noApproval", { ways }));
    }
    return this.#goOn(conversationId, ["continue", "retry"].includes(word) ? undefined : text);
  }

  dismiss(ids: string[]): void {
    const { store } = this.#parts;

    store.transaction(() => {
      for (const { id, kind, conversationId } of [...new Set(ids)].flatMap((id) => this.find(id) ?? [])) {
        if (kind === "problem") store.problems.remove(id);
        else if (["approval", "question", "unknown"].includes(kind)) throw conflict(say("away.needsAnswer"));
        else if (conversationId) store.append({ conversationId }, { type: "inbox.dismissed" });
      }
    });
  }

  async #goOn(id: ConversationId, text: string | undefined): Promise<string> {
    const { conversations, isServer } = this.#parts;
    if (!isServer) throw conflict(say("away.noServer"), say("away.toGoOn", { id }));

    await (text ? conversations.send(id, { text }) : conversations.resume(id));
    return text ? "Sent as a new message." : "The turn goes on.";
  }

  #endingOf(
    conversation: Conversation,
  ): Omit<Unworded<InboxItem, "summary">, "conversationId" | "name" | "at"> | undefined {
    const { store } = this.#parts;
    const { id, state } = conversation;
    const { lastOutcome, resumesAt, unresolved } = state;
    if (!isUnread(conversation) || !lastOutcome || lastOutcome === "stopped") return undefined;
    // The card or the unknown call stands for the turn, and a queued message follows at once.
    if (resumesAt !== undefined && (state.waiting + unresolved > 0 || lastOutcome === "finished")) return undefined;

    const run = store.runs.ofTurn(id, state.turn).at(-1);
    if (!run) return undefined;

    const { failure, receipt } = run;
    const reply = store.messages.lastReply(id, run.id);
    const said = reply?.type === "text" ? withoutMarkup(reply.content.content) : "";
    return {
      id: run.id,
      kind:
        resumesAt !== undefined
          ? "sleeping"
          : lastOutcome === "finished" && holdsWork(state.draft)
            ? "draft"
            : lastOutcome,
      summary: failure ? textIn(failure, "message") : lastOutcome === "paused" ? say("away.approvalLapsed") : said,
      failure,
      resumesAt,
      receipt: receipt && {
        ...{ totalFiles: receipt.totalFiles, totalCommands: receipt.totalCommands },
        ...{ checks: receipt.checks, cost: receipt.cost, refusals: receipt.refusals.length },
      },
    };
  }
}

function describeApproval({ items, subagent }: Approval): Text {
  const calls = items.map((item) => {
    const { tool, target, wants, preview } = item;
    const description = textIn(item, "description");
    if (preview.kind === "questions") return description;
    if (wants) return say("away.reach", { wants, target });
    return say("approvals.words", { parts: [tool, preview.kind === "memory" ? description : target] });
  });
  return sentences(
    subagent && say("away.subagentAsks", { subagent: exactLine(JSON.stringify(subagent)) }),
    say("system.clauses", { parts: calls }),
  );
}

/** The commonest marks of Markdown, which only clutter one line of plain text. */
function withoutMarkup(text: string): string {
  return text
    .slice(0, 4 * SUMMARY_CHARS)
    .replace(/^ *(?:```.*|[-|: ]{3,})$/gm, "")
    .replace(/^#{1,6} +(.*?)[.:]?$/gm, "$1:")
    .replace(/^ *[-*+] /gm, "• ")
    .replace(/\[([^[\]]+)\]\([^()\s]+\)/g, "$1")
    .replace(/`([^`\n]+)`|\*\*([^*\n]+)\*\*/g, "$1$2");
}

/** A phrase is kept if it can be made to fit on the line by cutting one of its values. */
function toSummary(text: Text): Text {
  if (typeof text === "string") return oneLine(text);

  const flat = mapText(text, flatten);
  let excess = english(flat).length - SUMMARY_CHARS;
  const fitted = mapText(flat, (words) => {
    const room = words.length - excess;
    if (excess <= 0 || room < SUMMARY_CHARS / 2) return words;
    excess = 0;
    return shorten(words, room);
  });
  return oneLine(english(fitted)) === english(fitted) ? fitted : oneLine(english(text));
}

function oneLine(text: string): string {
  return shorten(flatten(text).trim(), SUMMARY_CHARS);
}

function flatten(text: string): string {
  return text.slice(0, 4 * SUMMARY_CHARS).replace(/\s+/g, " ");
}
