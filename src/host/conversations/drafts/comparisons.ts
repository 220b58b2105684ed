import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { basename } from "node:path";
import type { NewComparison } from "../../../protocol/comparisons.ts";
import type { Conversation } from "../../../protocol/conversations.ts";
import { type ConversationId, newId } from "../../../protocol/ids.ts";
import { titleFrom } from "../../base/title.ts";
import type { Conversations } from "../conversations.ts";
import type { Uploads } from "../uploads.ts";

/** Starts one task as several drafts. A refusal starts none, and the same id again starts only what is missing. */
export async function startComparison(
  { conversations, uploads }: { conversations: Conversations; uploads: Uploads },
  { id = newId<ConversationId>(), contenders, message, ...shared }: NewComparison,
): Promise<Conversation[]> {
  const task = titleFrom(message.text);
  const inputs = [];
  for (const [index, contender] of contenders.entries()) {
    const input = { ...shared, ...contender, draft: true };
    const { model } = await conversations.foresee(input);
    const who = [contender.agent !== "builtin" && contender.agent, model.useModel].filter(Boolean).join(", ");
    const comparison = { id, place: index + 1, task };
    inputs.push({ ...input, id: index === 0 ? id : idAt(id, index), name: `${task} (${who})`, comparison });
  }

  // The first comes last and with the message, as that checks the message before any agent is at work.
  const others: Conversation[] = [];
  try {
    for (const input of inputs.slice(1)) others.push(await conversations.create(input));
    await conversations.create({ ...inputs[0], message });
  } catch (error) {
    for (const other of others) if (other.state.turn === 0) await conversations.remove(other.id);
    throw error;
  }

  for (const other of others.filter(({ state }) => state.turn === 0)) {
    const files = [];
    for (const file of message.files ?? []) {
      files.push((await uploads.add(other.id, { name: basename(file), stream: createReadStream(file) })).path);
    }
    await conversations.send(other.id, { ...message, id: other.id, files });
  }
  return inputs.map((input) => conversations.get(input.id));
}

/** A UUID of the version for self-made ones. */
function idAt(first: ConversationId, index: number): ConversationId {
  const hex = createHash("sha256").update(`${first} ${index}`).digest("hex");
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5") as ConversationId;
}
