import type { StreamFn } from "@earendil-works/pi-agent-core";
import type { Api, Model } from "@earendil-works/pi-ai";
import type { Entry } from "../../../protocol/entries.ts";
import { BelayError, causeOf, type Failure } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { asStream } from "../../../protocol/reply.ts";
import type { ExtensionHooks } from "../../addons/extensions/hooks.ts";
import type { ModelReply } from "../../models/models.ts";
import { clip, estimateText, lengthWithin } from "../../models/token-estimate.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Question } from "../../run/meter.ts";
import type { Store } from "../../store/store.ts";
import { type Context, reservedIn } from "./context.ts";
import type { EntryBody } from "./history.ts";
import {
  convertToLlm,
  generateBranchSummary,
  generateSummary,
  type SessionEntry,
  serializeConversation,
  sessionEntryToContextMessages,
} from "./pi-internals.ts";

/** The words round a conversation in the request for its summary. */
const SUMMARY_PROMPT_TOKENS = 700;
/** What Pi takes a token to hold. */
const PIS_CHARS_PER_TOKEN = 4;
export const SUMMARY_GAP = "[Part of the summary was left out, to fit the context.]";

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
  /** A summary has failed in this run. Only a context that would not fit is worth another try. */
  hasFailed: boolean;
}

/** A summary was not made. The run may well go on without it. */
export class NoSummary extends BelayError {}

interface Material {
  /** The conversation, as text. */
  text: string;
  /** The summary of what came before it. */
  earlier: string | undefined;
  instructions: string | undefined;
  /** What the summary may take. */
  tokens: number;
}

/** A request for a summary can overflow too, and is then made again in smaller pieces. Throws `NoSummary`. */
export function writeSummary(parts: SummarisedRun, material: Material): Promise<string> {
  const within = (share: number): Promise<string> =>
    asking(parts, "compaction", (streamFn) => summarise(parts, material, share, streamFn));

  return within(1).catch((error) => {
    if (!(error instanceof NoSummary) || error.failure.code !== "CONTEXT_WINDOW_EXCEEDED") throw error;
    return within(0.4);
  });
}

/** More than one request can carry, as after a change to a smaller model, is summarised piece by piece. */
async function summarise(parts: SummarisedRun, material: Material, share: number, streamFn: StreamFn): Promise<string> {
  const { text, instructions, tokens } = material;
  const [model, thinking, { signal }, none] = [parts.model(), parts.thinking(), parts.run, undefined];
  const focus = [instructions, `Write at most ${Math.ceil(tokens / 2)} words.`].filter(Boolean).join("\n");
  let summary = material.earlier;
  let rest = text;

  do {
    // An earlier summary may have been written for a larger window.
    const earlier = summary && clip(summary, tokens, SUMMARY_GAP);
    const content = rest.slice(0, lengthWithin(rest, inputRoom(parts, `${earlier}${focus}`) * share) || 1);
    rest = rest.slice(content.length);

    const piece = [{ role: "user" as const, content: content.toWellFormed(), timestamp: 0 }];
    summary = await generateSummary(piece, model, 0, none, none, signal, focus, earlier, thinking, streamFn);
    if (summary.trim() === "") throw new PhrasedError(say("agents.noneWritten"));
  } while (rest !== "");

  return clip(summary, tokens, SUMMARY_GAP);
}

/** How much conversation one request for a summary can carry, beside this other text. */
function inputRoom({ model, context }: SummarisedRun, other = ""): number {
  const window = model().contextWindow / context.density;
  return Math.floor(Math.max(window - reservedIn(window) - SUMMARY_PROMPT_TOKENS - estimateText(other), window / 8));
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
  if (cancel) throw refusal(say("agents.summaryCancelled"));

  async function generate(): Promise<{ summary?: string; details: unknown; usage: unknown }> {
    const model = parts.model();
    const text = serializeConversation(convertToLlm(left.flatMap(sessionEntryToContextMessages)));
    const roomAsPiCounts = (inputRoom(parts) * (text.length + 1)) / (estimateText(text) + 1) / PIS_CHARS_PER_TOKEN;
    const reserveTokens = model.contextWindow - Math.floor(roomAsPiCounts);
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
      // Pi would throw away a summary that reached the output limit, but most of one is better than none.
      return asStream(reply.message.stopReason === "length" ? { ...reply.message, stopReason: "stop" } : reply.message);
    });
  } catch (error) {
    if (run.ending || error instanceof BelayError) throw error;
    throw failure ? new NoSummary(failure) : refusal(causeOf(error));
  }
}

export function refusal(reason: Text): NoSummary {
  return new NoSummary({ layer: "agent", code: "NO_SUMMARY", message: say("agents.noSummary", { reason }) });
}
