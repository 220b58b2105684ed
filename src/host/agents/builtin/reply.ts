import type { Message, ToolResultMessage, UserMessage } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import type { Failure } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, sentences, textIn } from "../../../protocol/phrases/say.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import type { ModelReply, ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Meter, Question } from "../../run/meter.ts";
import type { Store } from "../../store/store.ts";
import { ReplyStream } from "../reply-stream.ts";
import type { Context } from "./context.ts";
import type { EntryBody } from "./history.ts";
import { convertToLlm } from "./pi-internals.ts";

export interface StreamedReply extends ModelReply {
  streamId: string;
  /** The one that answered, which may be a fallback. */
  model: ResolvedModel;
}

interface ReplyParts {
  store: Store;
  meter: Meter;
  context: Context;
}

type Input = UserMessage | ToolResultMessage;
type Content = ToolResultMessage["content"];

/** Messages whose content is replaced, by their key. */
type Edits = Map<string, Content>;

/** Something to leave out, and what the person is told if the provider then answers. */
interface Trial {
  edits: Edits;
  notice: Text;
}

const REFUSALS = ["INVALID_REQUEST", "BLOCKED"];
/** New results that are longer than this in all may have overflowed a window that nobody has named. */
const SUSPECT_CHARACTERS = 16_000;
const KEPT_CHARACTERS = 4000;

/** Gets the model's next reply. If that takes leaving out content that the provider refuses, `keep` hears of it. */
export async function askForReply(
  parts: ReplyParts,
  run: RunHandle,
  question: Omit<Question, "purpose">,
  keep: (edits: EntryBody[]) => void,
): Promise<StreamedReply> {
  const first = await streamReply(parts, run, question);
  if (!first.failure) return first;

  const turnBefore = parts.store.runs.ofTurn(run.conversationId, run.origin.turn - 1).at(-1)?.failure;
  for (const { edits, notice } of findTrials(question.messages, first.failure, turnBefore)) {
    const messages = withEdits(question.messages, edits);
    const reply = await streamReply(parts, run, { ...question, model: first.model, messages, trial: true });
    if (run.ending) return reply;
    if (reply.failure) continue;

    keep(asEntries(parts.context, edits));
    run.notice("warning", sentences(notice, textIn(first.failure, "message")));
    return reply;
  }
  return first;
}

/** The entries that the edits replace stay as they are. */
function asEntries({ projection }: Context, edits: Edits): EntryBody[] {
  return projection.entries.flatMap(({ sourceEntry, messages }) => {
    const [message] = convertToLlm(messages);
    const content = message && edits.get(keyOf(message));
    return content ? [{ type: "context_edit", targetId: sourceEntry.id, replacement: { content } }] : [];
  });
}

/** Asks for a reply and shows it in the conversation. One that breaks off stays there, marked, beside its repeat. */
async function streamReply(
  { store, meter }: ReplyParts,
  run: RunHandle,
  question: Omit<Question, "purpose">,
): Promise<StreamedReply> {
  let { model } = question;
  let stream = new ReplyStream(store, run, model.choice);

  const { message, failure } = await meter.ask(
    run,
    { ...question, purpose: "reply" },
    {
      onDelta: (kind, block, text) => stream.add(kind, block, text),
      restart(fallback) {
        stream.end("error");
        model = fallback ?? model;
        stream = new ReplyStream(store, run, model.choice);
      },
    },
  );

  await yieldToEventLoop();
  for (const [index, block] of message.content.entries()) {
    if (block.type === "text") stream.complete("text", index, block.text);
    if (block.type === "thinking") stream.complete("thinking", index, block.thinking);
  }

  const { stopReason } = message;
  stream.end(stopReason === "aborted" ? "canceled" : failure ? "error" : "finish");
  return { message, failure, streamId: stream.id, model };
}

/** Tells a message from the others, in what is sent and among the stored entries alike. */
function keyOf(message: { role: string; timestamp: number; toolCallId?: string }): string {
  return `${message.role} ${message.timestamp} ${message.toolCallId ?? ""}`;
}

function withEdits(context: Message[], edits: Edits): Message[] {
  return context.map((message) => {
    const content = edits.get(keyOf(message));
    return content && isInput(message) ? { ...message, content } : message;
  });
}

/**
 * A provider that refuses some content would refuse every later request too, since each carries the history. These are
 * the suspects, the cheapest loss first. Text is given up only once the person has moved on from the turn that it ended.
 */
function findTrials(context: Message[], { code, status }: Failure, turnBefore: Failure | undefined): Trial[] {
  const answered = context.findLastIndex(
    (message) => message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted",
  );
  const fresh = context.slice(answered + 1).filter(isInput);
  const trials: Trial[] = [];

  if (REFUSALS.includes(code)) {
    const newest = withoutImages(fresh);
    const all = withoutImages(context.filter(isInput));
    const notice = say("agents.imageRefused");
    if (newest.size > 0) trials.push({ edits: newest, notice });
    if (all.size > newest.size) {
      trials.push({ edits: all, notice: say("agents.imagesRefused") });
    }
  }

  const shortened = code === "INVALID_REQUEST" && [400, 422].includes(status ?? 0) && withResultsCut(fresh);
  if (shortened) {
    trials.push({ edits: shortened, notice: say("agents.resultsRefused") });
  }

  const leftOver = fresh.slice(
    0,
    Math.max(
      0,
      fresh.findLastIndex(({ role }) => role === "user"),
    ),
  );
  if (turnBefore?.code === code && leftOver.length > 0 && [...REFUSALS, "CONTEXT_WINDOW_EXCEEDED"].includes(code)) {
    const content: Content = [{ type: "text", text: "[Left out: the provider refused this content.]" }];
    trials.push({
      edits: new Map(leftOver.map((message) => [keyOf(message), content])),
      notice: say("agents.stillRefused"),
    });
  }
  return trials;
}

function withResultsCut(messages: Input[]): Edits | undefined {
  const results = messages.filter(({ role }) => role === "toolResult");
  const texts = results.map(({ content }) => contentText(content));
  if (texts.join("").length < SUSPECT_CHARACTERS) return undefined;

  const share = Math.floor(KEPT_CHARACTERS / results.length);
  const edits: Edits = new Map();
  for (const [index, message] of results.entries()) {
    const whole = texts[index] ?? "";
    const text = `${whole.slice(0, share).toWellFormed()}\n[Cut: the provider refused so much. Ask for less at a time.]`;
    if (whole.length > text.length) edits.set(keyOf(message), [{ type: "text", text }]);
  }
  return edits;
}

function withoutImages(messages: Input[]): Edits {
  const edits: Edits = new Map();
  for (const message of messages) {
    const { content } = message;
    if (typeof content === "string" || content.every(({ type }) => type !== "image")) continue;

    const standIn = { type: "text", text: "[Left out: the provider refused this image.]" } as const;
    edits.set(
      keyOf(message),
      content.map((block) => (block.type === "image" ? standIn : block)),
    );
  }
  return edits;
}

function isInput(message: Message): message is Input {
  return message.role === "user" || message.role === "toolResult";
}
