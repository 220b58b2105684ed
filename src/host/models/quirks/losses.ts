import type { Api, AssistantMessage, Message, Model } from "@earendil-works/pi-ai";
import type { ModelRequest } from "../models.ts";

/** What the model cannot take, which Pi's adapters leave out in silence. Each loss is told when it is new. */
export function findLosses(model: Model<Api>, { messages, reasoning }: ModelRequest): string[] {
  const answered = messages.findLastIndex(isAnswer);
  const previous = messages[answered] as AssistantMessage | undefined;
  const isNewModel = previous?.provider !== model.provider || previous.model !== model.id;
  const unseen = isNewModel ? messages : messages.slice(answered + 1);
  const name = `${model.provider}/${model.id}`;
  const losses: string[] = [];

  if (!model.input.includes("image") && unseen.some((message) => has(message, "image"))) {
    losses.push(`${name} cannot see images, so it is only told where they were.`);
  }
  if (!model.reasoning && isNewModel && (reasoning || (previous && has(previous, "thinking")))) {
    losses.push(`${name} is not set up for thinking, so it goes on without it and without any earlier thinking.`);
  }
  return losses;
}

function isAnswer(message: Message): boolean {
  return message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted";
}

function has({ content }: Message, type: string): boolean {
  return Array.isArray(content) && content.some((block) => block.type === type);
}
