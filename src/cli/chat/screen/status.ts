import { visibleWidth } from "@earendil-works/pi-tui";
import type { Snapshot } from "../../../protocol/conversations.ts";
import { holdsWork } from "../../../protocol/draft-work.ts";
import { MODE_LABELS, type Mode } from "../../../protocol/permission.ts";
import { countOf } from "../../../protocol/receipt-text.ts";
import { nextInQueue } from "../../../protocol/reducer/conversation.ts";
import type { Status } from "../../../protocol/status.ts";
import { writeMoment } from "../../../protocol/times.ts";
import { describeSize } from "../../drafts/report.ts";
import { formatCost, formatTokens } from "../../terminal/figures.ts";
import { paint, type Style } from "../../terminal/output.ts";
import { exactLine, proseLine, shorten } from "../../terminal/text.ts";
import { clip } from "./rows.ts";

export const TICK_MS = 120;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const LISTED = 4;

const MODE_STYLES: Record<Mode, Style> = {
  default: "reset",
  auto_edit: "green",
  auto: "green",
  plan: "cyan",
  yolo: ["red", "bold"],
};

export interface Surroundings {
  isServer: boolean;
  isStopping: boolean;
  /** What each subagent did last. */
  steps: Map<string, string>;
  /** Absent until the host has told it. */
  host?: Status;
}

/** The lines above the editor: what is going on, the subagents at work, and the queue. */
export function drawStatus(snapshot: Snapshot, around: Surroundings, width: number): string[] {
  const { status, state } = snapshot.conversation;
  const lines = status === "running" ? [describeWork(snapshot, around)] : describeRest(snapshot, around);

  const tasks = (state.tasks ?? []).map(({ subagentId }) => around.steps.get(subagentId) ?? "A subagent is at work");
  lines.push(...listed(tasks).map((task) => paint("dim", `  ↳ ${exactLine(task)}`)));

  const queued = state.queue.map(({ text, steer, editingSince }) => {
    const label = editingSince !== undefined ? "Being edited in the app" : steer ? "Steering" : "Queued";
    return `${label}: ${shorten(text, width)}`;
  });
  lines.push(...listed(queued).map((line) => `  ${proseLine(line)}`));
  if (queued.length > 0) lines.push(paint("dim", `  ${describeEnter(snapshot, around)}↑ takes it back`));
  return lines.map((line) => clip(line, width));
}

function describeEnter({ conversation: { type, status, state } }: Snapshot, { host }: Surroundings): string {
  if (status !== "running") return nextInQueue(state) ? "Enter sends · " : "";

  const { steer, editingSince } = state.queue.at(-1) ?? {};
  const canSteer = host?.agents.find(({ id }) => id === type)?.abilities.includes("steer");
  return canSteer && !steer && editingSince === undefined ? "Enter again steers with it now · " : "";
}

function describeWork({ runs, messages }: Snapshot, { isStopping }: Surroundings): string {
  const now = Date.now();
  const { startedAt = now, retry, kind, id } = runs.at(-1) ?? {};
  const notice = messages.findLast((message) => message.type === "notice" && message.content.plan);
  const plan = notice?.type === "notice" && notice.runId === id ? notice.content.plan : undefined;
  const step = plan?.find(({ status }) => status === "in_progress");

  let work = step ? `Step ${(plan?.indexOf(step) ?? 0) + 1} of ${plan?.length}: ${shorten(step.text, 40)}` : "Working";
  if (kind === "compaction" || kind === "summary") work = "Summarising";
  if (retry?.pending) {
    const seconds = Math.ceil((retry.at + retry.delayMs - now) / 1000);
    if (seconds > 0) work = `Retrying ${retry.retry} of ${retry.maxRetries} in ${seconds} s`;
  }

  const seconds = Math.max(Math.floor((now - startedAt) / 1000), 0);
  const time = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  const sign = paint("cyan", SPINNER.charAt(Math.floor(now / TICK_MS) % SPINNER.length));
  return `${sign} ${isStopping ? "Stopping" : proseLine(work)} ${paint("dim", `· ${time} · Esc stops`)}`;
}

function describeRest({ conversation: { state } }: Snapshot, { isServer }: Surroundings): string[] {
  const { resumesAt, draft } = state;
  const lines: string[] = [];
  if (resumesAt !== undefined && isServer) {
    const when = resumesAt > Date.now() ? ` on ${writeMoment(resumesAt)}` : "";
    lines.push(paint("yellow", `The turn goes on by itself${when}. Esc calls that off.`));
  }
  if (draft && holdsWork(draft)) lines.push(`Draft: ${describeSize(draft)} ${paint("dim", "· /draft reviews it")}`);
  return lines;
}

function listed(items: string[]): string[] {
  return items.length > LISTED ? [...items.slice(0, LISTED - 1), `and ${items.length - LISTED + 1} more`] : items;
}

/** Where there is too little room, the model's name gives way. The mode never does. */
export function drawFooter({ conversation }: Snapshot, { host }: Surroundings, width: number): string[] {
  const { type, extra, state } = conversation;
  const { model, sessionMode, thinking, network, draft } = extra;
  const ref = `${model.id}/${model.useModel}`;
  const window = host?.routes.flatMap(({ models }) => models).find((known) => known.ref === ref)?.contextWindow;

  const { context, usage, unresolved } = state;
  const taken = context && window && `${context.estimated ? "~" : ""}${Math.round((context.tokens / window) * 100)}%`;
  const figures = [
    unresolved > 0 && countOf(unresolved, "unknown call"),
    context && `context ${taken || formatTokens(context.tokens, context.estimated)}`,
    usage.requests > 0 && formatCost(usage),
  ];
  const right = figures.filter(Boolean).join(" · ");

  const switches = [draft && "draft", network && "network on"].flatMap((name) => (name ? ` · ${name}` : []));
  const mode = `  ${paint(MODE_STYLES[sessionMode], MODE_LABELS[sessionMode])}${switches.join("")}`;
  const who = [type !== "builtin" && type, ref, thinking && `thinking ${thinking}`].filter(Boolean).join(" · ");
  const room = width - visibleWidth(mode) - right.length - 3;
  const left = mode + paint("dim", clip(exactLine(` · ${who}`), room));
  return [left + " ".repeat(Math.max(width - visibleWidth(left) - right.length - 2, 1)) + paint("dim", right)];
}
