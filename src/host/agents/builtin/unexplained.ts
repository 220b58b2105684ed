import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Api, Model } from "@earendil-works/pi-ai";
import { say } from "../../../protocol/phrases/say.ts";
import type { ModelReply } from "../../models/models.ts";
import { isAnswer } from "../../models/requester.ts";
import { shrinkContext } from "./compaction.ts";
import { type Context, estimate } from "./context.ts";
import { convertToLlm } from "./pi-internals.ts";
import { withPromptFirst } from "./prompt.ts";
import type { StreamedReply } from "./reply.ts";
import type { SummarisedRun } from "./summaries.ts";

// Some servers and proxies answer a request that is too long with a bare 400 or 500, or hang up. The same words may
// mean an outage or a wrong setting, for which no history should be given up. So the cause is found by trying.

/** What a conversation must have grown by, in estimated tokens, for its size to be suspected. */
const LEAST_GROWTH = 1500;
/** A provider that is busy serves one request and not the next, whatever their size. */
const BUSY = [503, 529];
/** Two refusals are at about the same size if the smaller is this share of the larger. */
const ALIKE = 0.6;
/** Of the likely window, tried in turn. */
const SHARES = [1, 0.5, 0.25, 0.1];

/** If a short request is answered and the whole one still is not, shrinks the context until it is. */
export async function askSmaller(
  parts: SummarisedRun,
  refused: StreamedReply,
  ask: (trial?: boolean) => Promise<StreamedReply>,
): Promise<StreamedReply> {
  const { context, run } = parts;
  const opening = mayBeOverflow(refused) && openingOf(context.messages);
  if (!opening) return refused;

  const thinking = parts.thinking();
  const trial = { purpose: "reply", trial: true, reasoning: thinking === "off" ? undefined : thinking } as const;
  const short = await parts.ask({ ...trial, messages: convertToLlm(withPromptFirst(opening)) });
  run.signal.throwIfAborted();
  if (short.failure) return refused;

  // An outage may have ended just now.
  let reply = refused.failure?.code === "INVALID_REQUEST" ? refused : await ask(true);
  const [model, likely] = [parts.model(), likelyWindow(context)];

  for (const share of SHARES) {
    if (!mayBeOverflow(reply)) break;
    run.noticeOnce("warning", say("agents.shortened"));

    const contextWindow = Math.floor(likely * share);
    if (!(await shrinkContext({ ...parts, model: () => ({ ...model, contextWindow }) }))) continue;
    reply = await ask();
    if (!reply.failure) noteRefusal(context, model, contextWindow);
  }
  return reply;
}

function mayBeOverflow({ failure, message }: ModelReply): boolean {
  if (!failure || failure.retryAt || message.content.length > 0) return false;

  const { code, status = 400 } = failure;
  if (code === "INVALID_REQUEST") return status === 400 || status === 422;
  return (code === "SERVER" && !BUSY.includes(status)) || code === "TRANSPORT";
}

/** The conversation's first request, with today's prompt and tools. Nothing if it has hardly grown since. */
function openingOf(messages: AgentMessage[]): AgentMessage[] | undefined {
  const firstReply = messages.findIndex(({ role }) => role === "assistant");
  const opening = messages.filter(({ role }, index) => role === "system" || index < firstReply);
  return messages.some(isAnswer) && estimate(messages) - estimate(opening) > LEAST_GROWTH ? opening : undefined;
}

/** The window to assume after a refusal: the size that was last answered, unless the context has leapt since. */
function likelyWindow({ messages, tokens, density }: Context): number {
  const answered = estimate(messages.slice(0, messages.findLastIndex(isAnswer))) * density;
  return Math.floor(Math.max(Math.min(answered, tokens), tokens / 2));
}

function noteRefusal(context: Context, model: Model<Api>, window: number): void {
  context.refusedAt.set(keyOf(model), [window, ...(context.refusedAt.get(keyOf(model)) ?? [])].slice(0, 2));
}

/** One refusal may have been for some content that is now summarised. A second at about that size shows the window. */
export function withLearntWindow({ refusedAt }: Context, model: Model<Api>): Model<Api> {
  const sizes = refusedAt.get(keyOf(model)) ?? [];
  const isLearnt = sizes.length > 1 && Math.min(...sizes) >= ALIKE * Math.max(...sizes);
  return isLearnt ? { ...model, contextWindow: Math.min(model.contextWindow, ...sizes) } : model;
}

function keyOf({ provider, id }: Model<Api>): string {
  return `${provider}/${id}`;
}
