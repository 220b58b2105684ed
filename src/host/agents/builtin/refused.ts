import type { Message, ToolResultMessage, UserMessage } from "@earendil-works/pi-ai";
import type { Failure } from "../../../protocol/failure.ts";

type Input = UserMessage | ToolResultMessage;
type Content = ToolResultMessage["content"];

/** Messages whose content is replaced, by their key. */
export type Edits = Map<string, Content>;

/** Something to leave out, and what the person is told if the provider then answers. */
export interface Trial {
  edits: Edits;
  notice: string;
}

const REFUSALS = ["INVALID_REQUEST", "BLOCKED"];

/** Tells a message from the others, in the model's context and among the stored entries alike. */
export function keyOf(message: Message): string {
  return `${message.role} ${message.timestamp} ${message.role === "toolResult" ? message.toolCallId : ""}`;
}

export function withEdits(context: Message[], edits: Edits): Message[] {
  if (edits.size === 0) return context;
  return context.map((message) => {
    const content = edits.get(keyOf(message));
    return content && isInput(message) ? { ...message, content } : message;
  });
}

/**
 * A provider that refuses some content would refuse every later request too, since each carries the history. These are
 * the suspects, the cheapest loss first. Text is given up only once the person has moved on from the turn that it ended.
 */
export function findTrials(context: Message[], { code }: Failure, turnBefore: Failure | undefined): Trial[] {
  const answered = context.findLastIndex(
    (message) => message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted",
  );
  const fresh = context.slice(answered + 1).filter(isInput);
  const trials: Trial[] = [];

  if (REFUSALS.includes(code)) {
    const newest = withoutImages(fresh);
    const all = withoutImages(context.filter(isInput));
    const notice = "The provider refused an image, so the model goes on without it.";
    if (newest.size > 0) trials.push({ edits: newest, notice });
    if (all.size > newest.size) {
      trials.push({ edits: all, notice: "The provider refused the images, so the model goes on without them." });
    }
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
      notice: "The provider still refused what ended the last turn, so the model goes on without it.",
    });
  }
  return trials;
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
