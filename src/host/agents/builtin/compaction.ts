import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Api, Model } from "@earendil-works/pi-ai";
import { getCurrentSystemMessage } from "@earendil-works/pi-ai/utils/transcript";
import type { Entry } from "../../../protocol/entries.ts";
import { causeOf } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { clip, estimateText } from "../../models/token-estimate.ts";
import { estimate, reservedIn } from "./context.ts";
import {
  type CompactionPreparation,
  type CompactionResult,
  computeFileLists,
  convertToLlm,
  formatFileOperations,
  prepareCompaction,
  type SessionEntry,
  serializeConversation,
} from "./pi-internals.ts";
import { fitSaid, joinParts, partsOf, saidBefore } from "./said.ts";
import { NoSummary, refusal, SUMMARY_GAP, type SummarisedRun, writeSummary } from "./summaries.ts";

/** What each part may take after a compaction, of the room that the prompt and the tools leave. */
const SHARES = { said: 0.4, summary: 0.15, files: 0.03, kept: 0.3 };
const MOST_TOKENS_A_PART = 20_000;
const SHORTEST_CUT_TOKENS = 60;
const CUT = "[Part of this was left out, to fit the model's context. Ask again for the part that you need.]";
const UNSUMMARISED = "[Later steps could not be summarised, and were left out. Look at the files to see what is done.]";
/** Waiting would not help with these, as it may with an outage or a spent quota. */
const LASTING_FAILURES = ["NO_SUMMARY", "EMPTY_RESPONSE", "BLOCKED", "INVALID_REQUEST", "CONTEXT_WINDOW_EXCEEDED"];

export const NOTHING_TO_COMPACT = "NOTHING_TO_COMPACT";

interface Occasion {
  reason: "manual" | "threshold" | "overflow";
  /** In estimated tokens. */
  window: number;
  instructions?: string;
  /** Nothing else is left to try, so the older part goes even if the model will not summarise it. */
  isLastResort?: boolean;
}

/**
 * Summarises the history's older part once it nears the window, and cuts long results if that is not enough. `coming`
 * is what the caller has yet to add.
 */
export async function fitContext(parts: SummarisedRun, coming = 0): Promise<void> {
  const { context } = parts;
  const { contextWindow } = parts.model();
  const usable = contextWindow - reservedIn(contextWindow);
  if (context.tokens + coming <= usable) return;

  const fixed = fixedTokens(parts);
  if (fixed > usable) {
    const message = say("agents.windowTooSmall", { fixed, contextWindow });
    const hint = say("agents.freeWindow");
    parts.run.warn({ layer: "config", code: "WINDOW_TOO_SMALL", message, hint });
  }

  const occasion = { reason: "threshold", window: contextWindow / context.density } as const;
  const isStillFull = (): boolean => isFull(parts.model(), context.tokens + coming);
  const target = (usable - coming) / context.density;

  if (!parts.hasFailed) await compactOrWarn(parts, occasion);
  if (isStillFull()) cutMessages(parts, target, "seen");
  // With no room to win, the provider's own count had better decide.
  if (fixed > usable) return;

  if (isStillFull() && parts.hasFailed) await compactOrWarn(parts, { ...occasion, isLastResort: true });
  if (isStillFull()) cutMessages(parts, target, "all");
}

/** After a reply. The summary is then ready for the person's next message. */
export async function compactIfFull(parts: SummarisedRun): Promise<void> {
  const { contextWindow } = parts.model();
  if (!parts.hasFailed && parts.context.tokens > contextWindow - reservedIn(contextWindow)) {
    await compactOrWarn(parts, { reason: "threshold", window: contextWindow / parts.context.density });
  }
}

/** After an overflow, which proves the window or the estimate wrong. Says whether the context is smaller now. */
export async function shrinkContext(parts: SummarisedRun): Promise<boolean> {
  const window = Math.min(parts.model().contextWindow / parts.context.density, estimate(parts.context.messages));

  const compacted = await compactOrWarn(parts, { reason: "overflow", window });
  const cut = (["seen", "all"] as const).map((which) => cutMessages(parts, window - reservedIn(window), which));
  return compacted || cut.includes(true);
}

/** After a second overflow. */
export function halveResults(parts: SummarisedRun): boolean {
  const { messages } = parts.context;
  const results = messages.filter(({ role }) => role === "toolResult");
  return results.length > 0 && cutMessages(parts, estimate(messages) - estimate(results) / 2, "all");
}

export function isFull({ contextWindow }: Model<Api>, tokens: number): boolean {
  return tokens > contextWindow - reservedIn(contextWindow) / 2;
}

/** As the person or an extension asks for it. Throws `NoSummary`. */
export function compactNow(parts: SummarisedRun, instructions?: string): Promise<Entry> {
  const window = parts.model().contextWindow / parts.context.density;
  const preparation = prepare(parts, window);
  if (preparation) return summariseEarlier(parts, preparation, { reason: "manual", window, instructions });

  const isCompacted = parts.context.entries.at(-1)?.type === "compaction";
  const message = say("agents.noSummary", {
    reason: say(isCompacted ? "agents.summarisedAlready" : "agents.stillShort"),
  });
  throw new NoSummary({ layer: "agent", code: NOTHING_TO_COMPACT, message });
}

function fixedTokens({ context }: SummarisedRun): number {
  return estimate(context.messages.filter(({ role }) => role === "system"));
}

function roomFor(part: keyof typeof SHARES, parts: SummarisedRun, window: number): number {
  const room = Math.max(window - reservedIn(window) - fixedTokens(parts), window / 4);
  return Math.min(Math.floor(room * SHARES[part]), MOST_TOKENS_A_PART);
}

/** Pi counts four characters a token, and keeps whole the message that crosses its limit. So the limit is searched for. */
function prepare(parts: SummarisedRun, window: number): CompactionPreparation | undefined {
  const { context } = parts;
  const { entries } = context.projection;
  const settings = { enabled: true, reserveTokens: reservedIn(window) };
  const room = roomFor("kept", parts, window);
  const cuttable = withoutLastNotes(context.entries);

  for (let keepRecentTokens = room; ; keepRecentTokens /= 2) {
    const preparation = prepareCompaction(cuttable, { ...settings, keepRecentTokens });
    const keptFrom = entries.findIndex(({ sourceEntry }) => sourceEntry.id === preparation?.firstKeptEntryId);
    const kept = entries.slice(Math.max(keptFrom, 0)).flatMap(({ messages }) => messages);

    if (keepRecentTokens < 1 || estimate(kept.filter(({ role }) => role !== "system")) <= room) return preparation;
  }
}

/** Pi may cut at any note. At one that follows the newest results, the model would lose those unseen. */
function withoutLastNotes(entries: SessionEntry[]): SessionEntry[] {
  const last = entries.findLastIndex((entry) => entry.type === "message" && entry.message.role !== "system");
  const latest = entries[last];
  const endsInResult = latest?.type === "message" && latest.message.role === "toolResult";
  const firstNote = entries.findIndex(({ type }, index) => index > last && type === "custom_message");
  return endsInResult && firstNote > 0 ? entries.slice(0, firstNote) : entries;
}

async function compactOrWarn(parts: SummarisedRun, occasion: Occasion): Promise<boolean> {
  const preparation = prepare(parts, occasion.window);
  if (!preparation) return false;

  try {
    await summariseEarlier(parts, preparation, occasion);
    parts.hasFailed = false;
    return true;
  } catch (error) {
    if (!(error instanceof NoSummary)) throw error;
    parts.hasFailed = true;
    parts.run.noticeOnce("warning", say("agents.notSummarised", { message: causeOf(error) }));
    return false;
  }
}

async function summariseEarlier(
  parts: SummarisedRun,
  preparation: CompactionPreparation,
  occasion: Occasion,
): Promise<Entry> {
  const { hooks, context, store, run } = parts;
  const facts = { reason: occasion.reason, willRetry: occasion.reason === "overflow" };

  try {
    const fileOps = Object.fromEntries(Object.entries(preparation.fileOps).map(([kind, paths]) => [kind, [...paths]]));
    const before = { ...facts, preparation: { ...preparation, fileOps }, customInstructions: occasion.instructions };
    const { cancel, compaction: own } = (await hooks?.summary({ type: "session_before_compact", ...before })) ?? {};
    if (cancel) throw refusal(say("agents.summaryCancelled"));

    const made = own ?? (await summarise(parts, preparation, occasion));
    const allSaid = saidBefore(store, run.conversationId, context, made.firstKeptEntryId);
    const both = { written: made.summary, said: fitSaid(allSaid, roomFor("said", parts, occasion.window)) };

    const system = getCurrentSystemMessage(context.messages);
    const fromExtension = own !== undefined;
    const [compactionEntry] = parts.add([
      {
        ...{ type: "compaction", tokensBefore: context.tokens, ...made, summary: joinParts(both), parts: both },
        fromHook: fromExtension,
        systemMessage: system && { ...system, timestamp: Date.now() },
      },
    ]);

    await hooks?.summary({ type: "session_compact", ...facts, compactionEntry, fromExtension });
    return compactionEntry as Entry;
  } catch (error) {
    if (error instanceof NoSummary) {
      await hooks?.summary({ type: "session_compact_failed", ...facts, errorMessage: error.message, aborted: false });
    }
    throw error;
  }
}

/** Pi's own `compact` appends to the earlier summary within one turn, which in a long task fills the window. */
async function summarise(
  parts: SummarisedRun,
  { firstKeptEntryId, messagesToSummarize, turnPrefixMessages, previousSummary, fileOps }: CompactionPreparation,
  { window, instructions, isLastResort }: Occasion,
): Promise<Omit<CompactionResult, "tokensBefore">> {
  const text = serializeConversation(convertToLlm([...messagesToSummarize, ...turnPrefixMessages]));
  const earlier = partsOf(parts.context)?.written ?? previousSummary;
  const tokens = roomFor("summary", parts, window);

  const written = await writeSummary(parts, { text, earlier, instructions, tokens }).catch((error) => {
    if (!isLastResort || !(error instanceof NoSummary) || !LASTING_FAILURES.includes(error.failure.code)) throw error;

    parts.run.noticeOnce("warning", say("agents.withoutSummary"));
    const [lastWritten = ""] = (earlier ?? "").split(UNSUMMARISED);
    return `${clip(lastWritten.trim(), tokens, SUMMARY_GAP)}\n\n${UNSUMMARISED}`.trim();
  });

  const details = computeFileLists(fileOps);
  const files = formatFileOperations(details.readFiles, details.modifiedFiles);
  return { summary: written + clip(files, roomFor("files", parts, window), "…"), firstKeptEntryId, details };
}

/**
 * Cuts the middle out of results, and of what the model wrote, the longest first, until the context is about this size.
 * With `seen`, the newest results stay whole. Says whether it cut any.
 */
function cutMessages({ context, run, add }: SummarisedRun, tokens: number, which: "seen" | "all"): boolean {
  const { entries } = context.projection;
  const lastReply = entries.findLastIndex(({ messages }) => messages.some(({ role }) => role === "assistant"));
  const open = which === "all" ? entries : entries.slice(0, lastReply + 1);

  const sizes: number[] = [];
  for (const message of open.flatMap(({ messages }) => messages)) {
    changeTexts(message, (text) => {
      sizes.push(estimateText(text));
      return text;
    });
  }

  const excess = estimate(context.messages) - tokens;
  const noteTokens = estimateText(CUT);
  const savedAt = (limit: number): number =>
    sizes.reduce((sum, size) => sum + Math.max(size - limit - noteTokens, 0), 0);
  let limit = sizes.reduce((most, size) => Math.max(most, size), SHORTEST_CUT_TOKENS);
  while (limit > SHORTEST_CUT_TOKENS && savedAt(limit) < excess) limit *= 0.9;

  const edits = open.flatMap(({ sourceEntry, messages: [message] }) => {
    const content = message && changeTexts(message, (text) => clip(text, limit, CUT));
    return content ? { type: "context_edit", targetId: sourceEntry.id, replacement: { content } } : [];
  });
  if (edits.length === 0) return false;

  add(edits);
  run.noticeOnce("info", say("agents.resultsCut"));
  return true;
}

/** The content of a reply or a result, if `change` alters any text in it. Thinking is signed, and stays as it is. */
function changeTexts(message: AgentMessage, change: (text: string) => string): unknown[] | undefined {
  if (message.role !== "assistant" && message.role !== "toolResult") return undefined;

  const changeIn = (value: unknown): unknown =>
    JSON.parse(JSON.stringify(value), (_, part) => (typeof part === "string" ? change(part) : part));
  const content = message.content.map((block) => {
    if (block.type === "text") return { ...block, text: change(block.text) };
    return block.type === "toolCall" ? { ...block, arguments: changeIn(block.arguments) } : block;
  });
  return JSON.stringify(content) === JSON.stringify(message.content) ? undefined : content;
}
