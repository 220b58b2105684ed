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
/** The last message may be under way, so it may be this much longer than the others. */
const FAVOUR = 16;
/** The most that a long first message gives up to the later ones. */
const OTHERS_SHARE = 0.25;
const HEADING_TOKENS = 12;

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

/**
 * The first message sets the task, so it is served first. Of the others the long ones lose their middle, since an
 * instruction is mostly short and a pasted log long. Only then do the oldest go.
 */
export function fitSaid({ messages: [first, ...later], dropped }: Said, tokens: number): Said {
  if (first === undefined) return { messages: [], dropped };

  const lastPlaces = new Map(later.map((text, index) => [text, index]));
  const others = later
    .filter((text, index) => text !== first && lastPlaces.get(text) === index)
    .map((text) => ({ text, size: estimateText(text) }));
  const count = others.length;

  const gap = estimateText(GAP);
  const limitAt = (index: number, level: number): number => (index === others.length - 1 ? level * FAVOUR : level);
  const sizeAt = (level: number): number =>
    others.reduce((sum, { size }, index) => sum + Math.min(size, limitAt(index, level) + gap) + HEADING_TOKENS, 0);

  const opening = clip(first, tokens - Math.min(sizeAt(SHORTEST), tokens * OTHERS_SHARE), GAP);
  const room = tokens - estimateText(opening);

  let level = Math.max(tokens, 1);
  while (sizeAt(level) > room && level > Math.min(SHORTEST, tokens / 100)) level *= 0.9;
  while (sizeAt(level) > room && others.length > 1) others.splice(0, Math.ceil(others.length / 50));

  const kept = others.map(({ text }, index) => clip(text, limitAt(index, level), GAP));
  return { messages: [opening, ...kept], dropped: dropped + count - others.length };
}

export function joinParts({ written, said: { messages, dropped } }: SummaryParts): string {
  if (messages.length === 0) return written;

  const quoted = messages.map((text, index) => `### Message ${index === 0 ? 1 : index + 1 + dropped}\n${text}`);
  if (dropped > 0) quoted.splice(1, 0, `[${dropped} messages no longer fit.]`);
  return [written, HEADING, ...quoted].join("\n\n");
}
