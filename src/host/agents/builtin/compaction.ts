import type { AgentMessage, StreamFn } from "@earendil-works/pi-agent-core";
import type { Api, Model, ToolResultMessage } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import { getCurrentSystemMessage } from "@earendil-works/pi-ai/utils/transcript";
import type { Entry } from "../../../protocol/entries.ts";
import { BelayError, type Failure, messageOf } from "../../../protocol/failure.ts";
import { asStream } from "../../../protocol/reply.ts";
import type { ExtensionHooks } from "../../addons/extensions/hooks.ts";
import type { ModelReply } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Question } from "../../run/meter.ts";
import type { Store } from "../../store/store.ts";
import type { Context } from "./context.ts";
import type { EntryBody } from "./history.ts";
import {
  type CompactionPreparation,
  type CompactionResult,
  compact,
  convertToLlm,
  estimateTokens,
  generateBranchSummary,
  generateSummary,
  prepareCompaction,
  type SessionEntry,
  serializeConversation,
} from "./pi-internals.ts";

const MOST_RESERVED_TOKENS = 16_384;
const MOST_KEPT_TOKENS = 20_000;
/** The words round a conversation in the request for its summary. */
const SUMMARY_PROMPT_TOKENS = 600;
/** Fewer than most text has, so that what is cut to size does fit. */
const CHARS_PER_TOKEN = 3;
const SHORTEST_RESULT_CHARS = 200;
const CUT = "\n[The rest was left out, to fit the model's context. Ask again for the part that you need.]";

/** The part of a run that summaries need. */
export interface SummarisedRun {
  run: RunHandle;
  store: Store;
  context: Context;
  hooks: ExtensionHooks | undefined;
  model(): Model<Api>;
  thinking(): NonNullable<Question["reasoning"]> | "off";
  ask(question: Omit<Question, "model">): Promise<ModelReply>;
  add(bodies: EntryBody[]): Entry[];
  /** A summary has failed in this run. Only an overflow is worth another try. */
  hasFailed: boolean;
}

/** A summary was not made. The run may well go on without it. */
export class NoSummary extends BelayError {}

/** Summarises the history's older part once it nears the window, and cuts long results if that is not enough. */
export async function fitContext(parts: SummarisedRun): Promise<void> {
  const { contextWindow } = parts.model();
  const reserved = reservedIn(contextWindow);
  if (parts.context.tokens <= contextWindow - reserved) return;

  const fixed = estimate(parts.context.messages.filter(({ role }) => role === "system"));
  if (fixed > contextWindow - reserved) {
    const message = `The instructions and tools take about ${fixed} of this model's ${contextWindow} tokens.`;
    const hint = "Switch off MCP servers, skills or extensions that it does not need, or give it a larger window.";
    parts.run.warn({ layer: "config", code: "WINDOW_TOO_SMALL", message, hint });
  }

  await compactOrWarn(parts, "threshold", contextWindow);
  if (isFull(parts.model(), parts.context.tokens)) cutResults(parts, contextWindow - reserved, "seen");
}

/** After a reply. The summary is then ready for the person's next message. */
export async function compactIfFull(parts: SummarisedRun): Promise<void> {
  const { contextWindow } = parts.model();
  if (parts.context.tokens > contextWindow - reservedIn(contextWindow)) {
    await compactOrWarn(parts, "threshold", contextWindow);
  }
}

/** After an overflow, which proves the window or the estimate wrong. Says whether the context is smaller now. */
export async function shrinkContext(parts: SummarisedRun): Promise<boolean> {
  const window = Math.min(parts.model().contextWindow, estimate(parts.context.messages));

  const compacted = await compactOrWarn(parts, "overflow", window);
  const cut = (["seen", "all"] as const).map((which) => cutResults(parts, window - reservedIn(window), which));
  return compacted || cut.includes(true);
}

/** After a second overflow. Digits and Chinese take several times the tokens that an estimate gives them. */
export function halveResults(parts: SummarisedRun): boolean {
  const { messages } = parts.context;
  const results = messages.filter(({ role }) => role === "toolResult");
  return cutResults(parts, estimate(messages) - estimate(results) / 2, "all");
}

export function isFull({ contextWindow }: Model<Api>, tokens: number): boolean {
  return tokens > contextWindow - reservedIn(contextWindow) / 2;
}

/** As the person or an extension asks for it. Throws `NoSummary`. */
export function compactNow(parts: SummarisedRun, instructions?: string): Promise<Entry> {
  const { contextWindow } = parts.model();
  const preparation = prepare(parts, contextWindow);
  if (preparation)
    return summariseEarlier(parts, preparation, { reason: "manual", window: contextWindow, instructions });

  const isCompacted = parts.context.entries.at(-1)?.type === "compaction";
  throw refusal(isCompacted ? "it is summarised already" : "the conversation is still short enough to keep whole");
}

/** Tells the current branch what happened on the one that ended at `from`. Throws `NoSummary`. */
export async function summariseBranch(parts: SummarisedRun, from: string): Promise<void> {
  const { store, run, hooks } = parts;
  const leafId = store.entries.leaf(run.conversationId);
  const shared = new Set(Array.from(store.entries.upFromLeaf(run.conversationId), ({ entry }) => entry.id));

  const left: SessionEntry[] = [];
  for (const { entry } of store.entries.upFrom(run.conversationId, from)) {
    if (shared.has(entry.id)) break;
    left.push(entry as unknown as SessionEntry);
  }
  if (left.length === 0) return;
  left.reverse();

  const places = { targetId: leafId, oldLeafId: from, commonAncestorId: left[0]?.parentId };
  const preparation = { ...places, entriesToSummarize: left, userWantsSummary: true };
  const {
    cancel,
    summary: own,
    ...instructions
  } = (await hooks?.summary({ type: "session_before_tree", preparation })) ?? {};
  if (cancel) throw refusal("an extension cancelled it");

  async function generate(): Promise<{ summary?: string; details: unknown; usage: unknown }> {
    const model = parts.model();
    const reserveTokens = model.contextWindow - inputRoom(model.contextWindow);
    const options = { ...instructions, model, reserveTokens, signal: run.signal, thinkingLevel: parts.thinking() };

    return asking(parts, "summary", async (streamFn) => {
      const {
        error,
        summary,
        usage,
        readFiles = [],
        modifiedFiles = [],
      } = await generateBranchSummary(left, {
        ...options,
        streamFn,
      });
      if (error) throw new Error(error);
      return { summary, usage, details: { readFiles, modifiedFiles } };
    });
  }

  const made = own ?? (await generate());
  const fromExtension = own !== undefined;
  const [summaryEntry] = parts.add([{ type: "branch_summary", fromId: from, ...made, fromHook: fromExtension }]);
  await hooks?.summary({
    type: "session_tree",
    newLeafId: summaryEntry?.id,
    oldLeafId: from,
    summaryEntry,
    fromExtension,
  });
}

/** Pi's own margins are larger than a small local model's whole window. */
function reservedIn(window: number): number {
  return Math.min(MOST_RESERVED_TOKENS, Math.floor(window / 4));
}

/** How much conversation one request for a summary can carry. */
function inputRoom(window: number, earlierSummary = ""): number {
  const room = window - reservedIn(window) - SUMMARY_PROMPT_TOKENS - earlierSummary.length / CHARS_PER_TOKEN;
  return Math.floor(Math.max(room, window / 8));
}

/** By their length alone. Of the system messages, only what still holds is sent. */
export function estimate(messages: AgentMessage[]): number {
  const sent = [getCurrentSystemMessage(messages) ?? [], messages.filter(({ role }) => role !== "system")].flat();
  return sent.reduce((sum, message) => sum + estimateTokens(message), 0);
}

/** Pi keeps whole the message that crosses its limit. Where that would fill the window, less is kept. */
function prepare({ context }: SummarisedRun, window: number): CompactionPreparation | undefined {
  const { entries } = context.projection;
  const settings = { enabled: true, reserveTokens: reservedIn(window) };

  for (let keepRecentTokens = Math.min(MOST_KEPT_TOKENS, window / 4); ; keepRecentTokens /= 4) {
    const preparation = prepareCompaction(context.entries, { ...settings, keepRecentTokens });
    const keptFrom = entries.findIndex(({ sourceEntry }) => sourceEntry.id === preparation?.firstKeptEntryId);
    const kept = entries.slice(Math.max(keptFrom, 0)).flatMap(({ messages }) => messages);

    if (keepRecentTokens < 1 || estimate(kept.filter(({ role }) => role !== "system")) <= window / 2)
      return preparation;
  }
}

async function compactOrWarn(parts: SummarisedRun, reason: "threshold" | "overflow", window: number): Promise<boolean> {
  const preparation = parts.hasFailed && reason === "threshold" ? undefined : prepare(parts, window);
  if (!preparation) return false;

  try {
    await summariseEarlier(parts, preparation, { reason, window: parts.model().contextWindow });
    return true;
  } catch (error) {
    if (!(error instanceof NoSummary)) throw error;
    parts.hasFailed = true;
    parts.run.noticeOnce("warning", `The conversation could not be summarised. ${error.message}`);
    return false;
  }
}

interface Occasion {
  reason: "manual" | "threshold" | "overflow";
  window: number;
  instructions?: string;
}

async function summariseEarlier(
  parts: SummarisedRun,
  preparation: CompactionPreparation,
  occasion: Occasion,
): Promise<Entry> {
  const { hooks, context } = parts;
  const facts = { reason: occasion.reason, willRetry: occasion.reason === "overflow" };

  try {
    const fileOps = Object.fromEntries(Object.entries(preparation.fileOps).map(([kind, paths]) => [kind, [...paths]]));
    const before = { ...facts, preparation: { ...preparation, fileOps }, customInstructions: occasion.instructions };
    const { cancel, compaction: own } = (await hooks?.summary({ type: "session_before_compact", ...before })) ?? {};
    if (cancel) throw refusal("an extension cancelled it");

    const made = own ?? (await summariseToFit(parts, preparation, occasion));
    const system = getCurrentSystemMessage(context.messages);
    const systemMessage = system && { ...system, timestamp: Date.now() };
    const fromExtension = own !== undefined;
    const { tokensBefore } = preparation;
    const [compactionEntry] = parts.add([
      { type: "compaction", tokensBefore, ...made, fromHook: fromExtension, systemMessage },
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

/** A request for a summary can overflow too, and is then made again in smaller pieces. */
async function summariseToFit(
  parts: SummarisedRun,
  preparation: CompactionPreparation,
  occasion: Occasion,
): Promise<CompactionResult> {
  const within = (window: number): Promise<CompactionResult> =>
    asking(parts, "compaction", (streamFn) => summarise(parts, preparation, { ...occasion, window }, streamFn));

  return within(occasion.window).catch((error) => {
    if (!(error instanceof NoSummary) || error.failure.code !== "CONTEXT_WINDOW_EXCEEDED") throw error;
    return within(Math.floor(occasion.window / 2.5));
  });
}

/** More than one request can carry, as after a change to a smaller model, is summarised piece by piece. */
async function summarise(
  parts: SummarisedRun,
  preparation: CompactionPreparation,
  { window, instructions }: Occasion,
  streamFn: StreamFn,
): Promise<CompactionResult> {
  const { signal } = parts.run;
  const [model, thinking] = [parts.model(), parts.thinking()];
  const none = undefined;
  const finish = (last: CompactionPreparation): Promise<CompactionResult> =>
    compact(last, model, none, none, instructions, signal, thinking, streamFn);

  let { previousSummary } = preparation;
  const roomInChars = (): number => inputRoom(window, previousSummary) * CHARS_PER_TOKEN;
  let rest = serializeConversation(
    convertToLlm([...preparation.messagesToSummarize, ...preparation.turnPrefixMessages]),
  );
  if (rest.length <= roomInChars() * 1.33) return finish(preparation);

  function takePiece(): AgentMessage[] {
    const content = rest.slice(0, roomInChars());
    rest = rest.slice(content.length);
    return [{ role: "user", content: content.toWellFormed(), timestamp: 0 }];
  }

  while (rest.length > roomInChars()) {
    const earlier = previousSummary;
    previousSummary = await generateSummary(
      takePiece(),
      model,
      0,
      none,
      none,
      signal,
      instructions,
      earlier,
      thinking,
      streamFn,
    );
  }
  return finish({ ...preparation, messagesToSummarize: takePiece(), isSplitTurn: false, previousSummary });
}

/** Lends Pi's summarisers the model. They throw only words, so the failure behind them is kept here. */
async function asking<Result>(
  { run, ask }: SummarisedRun,
  purpose: "compaction" | "summary",
  work: (streamFn: StreamFn) => Promise<Result>,
): Promise<Result> {
  let failure: Failure | undefined;

  try {
    return await work(async (_model, { messages }, options) => {
      const reply = await ask({ purpose, messages, reasoning: options?.reasoning });
      run.signal.throwIfAborted();
      failure = reply.failure;
      return asStream(reply.message);
    });
  } catch (error) {
    if (run.ending || error instanceof BelayError) throw error;
    throw failure ? new NoSummary(failure) : refusal(messageOf(error));
  }
}

function refusal(reason: string): NoSummary {
  return new NoSummary({ layer: "agent", code: "NO_SUMMARY", message: `No summary was made: ${reason}.` });
}

/**
 * Cuts the results of calls, the longest first, until the context is about this size. Those that the model has not seen
 * yet go only after a refusal. Says whether it cut any.
 */
function cutResults({ context, run, add }: SummarisedRun, tokens: number, which: "seen" | "all"): boolean {
  const { entries } = context.projection;
  const lastReply = entries.findLastIndex(({ messages }) => messages.some(({ role }) => role === "assistant"));
  const results = (which === "all" ? entries : entries.slice(0, lastReply + 1)).flatMap(({ sourceEntry, messages }) =>
    messages
      .filter((message): message is ToolResultMessage => message.role === "toolResult")
      .map((message) => ({ targetId: sourceEntry.id, message, text: contentText(message.content) })),
  );

  const others = estimate(context.messages) - estimate(results.map(({ message }) => message));
  const roomInChars = (tokens - others) * CHARS_PER_TOKEN;
  const sizeWhenCutAt = (chars: number): number =>
    results.reduce((sum, { text }) => sum + Math.min(text.length, chars + CUT.length), 0);

  let chars = Math.floor(roomInChars);
  while (chars > SHORTEST_RESULT_CHARS && sizeWhenCutAt(chars) > roomInChars) chars = Math.floor(chars * 0.9);
  chars = Math.max(chars, SHORTEST_RESULT_CHARS);

  const edits = results
    .filter(({ text }) => text.length > chars + CUT.length)
    .map(({ targetId, text }) => {
      const content = [{ type: "text", text: text.slice(0, chars).toWellFormed() + CUT }];
      return { type: "context_edit", targetId, replacement: { content } };
    });
  if (edits.length === 0) return false;

  add(edits);
  run.noticeOnce("info", "Long results of earlier calls were cut, to fit the model's context.");
  return true;
}
