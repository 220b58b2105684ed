import { contentText } from "@earendil-works/pi-ai/utils/text";
import type { ConversationId } from "../../../protocol/ids.ts";
import { clip, estimateText } from "../../models/token-estimate.ts";
import type { Store } from "../../store/store.ts";
import type { Context } from "./context.ts";
import { callsIn, type EntryBody, messageIn } from "./history.ts";

const HEADING =
  "## What the person said\nWord for word, the oldest first. It still holds, unless it is done or they changed it later.";
const GAP = "[The middle of this message no longer fits the context. Ask the person if you need it.]";
/** In tokens. A message is dropped sooner than cut below this. */
const SHORTEST = 100;
/** The first message sets the task and the last may be under way, so they may be this much longer than the others. */
const FAVOUR = 16;

/** The person's own words, which go from one summary to the next without passing through a model. */
export interface Said {
  messages: string[];
  /** How many of the oldest, after the first, had to go. */
  dropped: number;
}

/** Belay's part of a compaction's entry. Its `summary` is these two together. */
export interface SummaryParts {
  written: string;
  said: Said;
}

export function partsOf({ projection }: Context): SummaryParts | undefined {
  const first = projection.entries[0]?.sourceEntry as { type: string; parts?: SummaryParts } | undefined;
  return first?.type === "compaction" && Array.isArray(first.parts?.said?.messages) ? first.parts : undefined;
}

/** All that the person said before an entry, with the reasons that they gave for denials. */
export function saidBefore(store: Store, id: ConversationId, context: Context, firstKeptId: string): Said {
  const { entries } = context.projection;
  const [first, second] = entries;

  function reasonsFor(entry: EntryBody): string[] {
    const groupId = callsIn(messageIn(entry)).length > 0 && store.entries.get(id, String(entry.id))?.messageId;
    const group = groupId ? store.messages.get(groupId) : undefined;
    return (group?.type === "tool_group" ? group.content : []).flatMap(({ name, decision }) =>
      decision?.by === "person" && !decision.allowed && decision.detail
        ? `(Denying a ${name} call:) ${decision.detail}`
        : [],
    );
  }

  function wordsIn(entry: EntryBody): string[] {
    const message = messageIn(entry);
    return message?.role === "user" ? [contentText(message.content ?? "")] : reasonsFor(entry);
  }

  // A summary that Pi or an older Belay made has no such part, but the entries that it stands for are still stored.
  const carried = partsOf(context)?.said;
  const lost = !carried && first?.sourceEntry.type === "compaction";
  const older = lost ? [...store.entries.upFrom(id, second?.sourceEntry.parentId ?? null)].reverse() : [];

  const keptFrom = entries.findIndex(({ sourceEntry }) => sourceEntry.id === firstKeptId);
  // As the model saw them, so that what a provider refused stays out.
  const newer = entries
    .slice(0, keptFrom === -1 ? undefined : keptFrom)
    .map(({ sourceEntry, messages }) => ({ ...sourceEntry, message: messages[0] }));

  const messages = [...(carried?.messages ?? []), ...[...older.map(({ entry }) => entry), ...newer].flatMap(wordsIn)];
  return { messages: messages.filter((text) => text.trim() !== ""), dropped: carried?.dropped ?? 0 };
}

/** Long messages lose their middle first, since an instruction is mostly short and a pasted log long. */
export function fitSaid(said: Said, tokens: number): Said {
  const [first] = said.messages;
  const lastPlaces = new Map(said.messages.map((text, index) => [text, index]));
  const all = said.messages
    .filter((text, index) => index === 0 || (text !== first && lastPlaces.get(text) === index))
    .map((text) => ({ text, size: estimateText(text) }));

  const extra = estimateText(GAP);
  const limitAt = (index: number, level: number): number =>
    index === 0 || index === all.length - 1 ? Math.min(level * FAVOUR, tokens * 0.9) : level;
  const sizeAt = (level: number): number =>
    all.reduce((sum, { size }, index) => sum + Math.min(size, limitAt(index, level) + extra) + 10, 0);

  let level = Math.max(tokens, 1);
  while (sizeAt(level) > tokens && level > (all.length > 2 ? Math.min(SHORTEST, tokens / 40) : 1)) level *= 0.9;

  let { dropped } = said;
  while (sizeAt(level) > tokens && all.length > 2) dropped += all.splice(1, Math.ceil(all.length / 50)).length;
  return { messages: all.map(({ text }, index) => clip(text, limitAt(index, level), GAP)), dropped };
}

export function joinParts({ written, said: { messages, dropped } }: SummaryParts): string {
  if (messages.length === 0) return written;

  const quoted = messages.map((text, index) => `### Message ${index === 0 ? 1 : index + 1 + dropped}\n${text}`);
  if (dropped > 0) quoted.splice(1, 0, `[${dropped} messages no longer fit.]`);
  return [written, HEADING, ...quoted].join("\n\n");
}
