import { randomBytes } from "node:crypto";
import { drawAsker, drawCalls, drawQuestion } from "../../../protocol/card-text.ts";
import type { Dialog } from "../../../protocol/extensions.ts";
import type { InboxItem, InboxKind } from "../../../protocol/inbox.ts";
import type { Approval, Question } from "../../../protocol/permission.ts";
import { questionsOn } from "../../../protocol/questions.ts";
import { countOf, describeCheck } from "../../../protocol/receipt-text.ts";
import { writeMoment } from "../../../protocol/times.ts";
import { formatDollars } from "../../../protocol/usage-sums.ts";
import { exact, exactLine, prose, proseLine, shorten } from "../../../protocol/visible-text.ts";
import type { Button, Notice } from "../../store/channels.ts";
import { joinLines } from "./transport.ts";

const BRIEF_CHARS = 300;
const NAME_CHARS = 80;
const LABEL_CHARS = 40;
const MAX_CHOICES = 10;
/** More than any channel carries, and little enough to search for keys at once. */
const READ_CHARS = 100_000;
const CUT = "\n[Cut short. The rest is in Belay.]";

export const ALLOW = "allow";

const TITLES: Record<InboxKind, string> = {
  approval: "Approval needed",
  question: "A question for you",
  unknown: "A call may have happened",
  paused: "Paused",
  interrupted: "Interrupted",
  failed: "Failed",
  problem: "A problem",
  sleeping: "Waiting for the model",
  draft: "A draft is ready",
  finished: "Finished",
};

/** What a notice is written for. */
export interface Medium {
  fits(text: string): boolean;
  hideKeys(text: string): string;
}

export interface Composed {
  notice: Notice;
  buttons: Button[];
}

/** Answers by their labels. */
type Choices = Record<string, string>;

interface Card {
  text: string;
  /** Offered only if the person can read the card to its last character. */
  choices: Choices;
  refusal?: Choices;
  leavesOut?: boolean;
}

/** `said` is the agent's whole last reply. */
export function composeItem(item: InboxItem, said: string | undefined, medium: Medium): Composed {
  const { kind, approval, dialog, effect, failure, receipt, resumesAt } = item;
  const name = oneLine(item.name, NAME_CHARS, medium);
  const brief = oneLine(item.summary, BRIEF_CHARS, medium);
  const about = { title: TITLES[kind], name, brief };

  const questions = approval && questionsOn(approval);
  if (questions) return composeCard(about, cardOfQuestions(questions), medium);
  if (approval) return composeCard(about, cardOfApproval(approval), medium);
  if (dialog) return composeCard(about, cardOfDialog(dialog), medium);
  if (effect) {
    const choices = { "It happened": "done", Partly: "partly", "It did not": "not-done" };
    return composeCard(about, { text: quote(`${effect.tool} ${effect.target}`), choices }, medium);
  }

  // What Belay recorded comes before the agent's words, which may say otherwise.
  const hasFailedCheck = receipt?.checks.some(({ result }) => result === "failed");
  const title = kind === "finished" && hasFailedCheck ? "Finished, but a check failed" : about.title;
  const gist = joinLines(receipt && drawGist(receipt, medium), !!resumesAt && `Goes on at ${writeMoment(resumesAt)}`);
  const words = failure ? joinLines(failure.message, failure.hint) : (said ?? item.summary);
  const { text } = composeReply({ title, text: joinLines(gist && `${gist}\n`, words) }, medium);

  const canGoOn = ["paused", "interrupted", "failed"].includes(kind);
  const buttons = makeButtons(canGoOn ? { Continue: "continue" } : {}, medium);
  return { notice: { title, name, text, brief: joinLines(gist, brief) }, buttons };
}

export function composeReply({ title, name, text = "" }: Notice, medium: Medium): Notice {
  const clean = medium.hideKeys(prose(text.slice(0, READ_CHARS))).trim();
  return { title, name: name && oneLine(name, NAME_CHARS, medium), text: cutToFit(clean, medium) };
}

function composeCard(about: Notice, { text, choices, refusal = {}, leavesOut }: Card, medium: Medium): Composed {
  const shown = medium.hideKeys(text.slice(0, READ_CHARS));
  if (shown === text && medium.fits(text) && !leavesOut) {
    return { notice: { ...about, text }, buttons: makeButtons({ ...choices, ...refusal }, medium) };
  }

  const title = `${about.title}: open it in Belay, since it cannot be shown whole here`;
  return { notice: { ...about, title, text: cutToFit(shown, medium) }, buttons: makeButtons(refusal, medium) };
}

function cardOfApproval({ items, subagent }: Approval): Card {
  const wants = items[0]?.wants;
  return {
    text: joinLines(
      drawAsker({ subagent }),
      wants && `To reach ${exactLine(wants)}, for:`,
      ...drawCalls(items, (_, text) => text, false),
    ),
    choices: { "Allow once": ALLOW },
    refusal: { Deny: "deny" },
    leavesOut: items.some(({ preview }) => preview.kind === "diff" && preview.note),
  };
}

/** A button gives a whole answer, so only a single question has them. */
function cardOfQuestions(questions: Question[]): Card {
  const { options = [] } = (questions.length === 1 && questions[0]) || {};
  const lines = questions.flatMap((question) => drawQuestion(question, (_, text) => text));
  return {
    text: joinLines(...lines, questions.length > 1 && "Give one answer for each, with semicolons between them."),
    choices: Object.fromEntries(options.map((option, place) => [`${place + 1}. ${exactLine(option)}`, option])),
  };
}

function cardOfDialog({ extension, kind, title, text, options }: Dialog): Card {
  const numbered = options.map((option, place) => `${place + 1}. ${exactLine(option)}`);
  const picks = numbered.slice(0, MAX_CHOICES).map((label, place) => [label, String(place + 1)]);
  return {
    text: joinLines(`${exactLine(extension)} asks:`, quote(joinLines(title, text)), ...numbered),
    choices: kind === "confirm" ? { Yes: "yes", No: "no" } : Object.fromEntries(picks),
  };
}

function drawGist(receipt: NonNullable<InboxItem["receipt"]>, medium: Medium): string {
  const { totalFiles, totalCommands, checks, refusals, cost } = receipt;
  const failedFirst = checks.toSorted(
    (one, other) => Number(other.result === "failed") - Number(one.result === "failed"),
  );
  const figures = [
    totalFiles > 0 && `${countOf(totalFiles, "file")} changed`,
    totalCommands > 0 && countOf(totalCommands, "command"),
    totalFiles > 0 && checks.length === 0 && "no check ran",
    refusals > 0 && `${refusals} refused`,
    cost && formatDollars(cost),
  ];
  const lines = failedFirst.slice(0, 3).map((check) => describeCheck(check, oneLine(check.command, 60, medium)));
  return joinLines(...lines, figures.filter(Boolean).join(" · "));
}

function makeButtons(choices: Choices, medium: Medium): Button[] {
  return Object.entries(choices).map(([label, answer]) => {
    return { id: randomBytes(16).toString("base64url"), label: oneLine(label, LABEL_CHARS, medium), answer };
  });
}

function quote(text: string): string {
  return exact(text).replace(/^/gm, "│ ");
}

function oneLine(text: string, length: number, { hideKeys }: Medium): string {
  return shorten(hideKeys(proseLine(text)), length);
}

function cutToFit(text: string, { fits }: Medium): string {
  if (fits(text)) return text;

  let length = text.length;
  while (!fits(text.slice(0, length) + CUT)) length = Math.floor(length * 0.95);
  return text.slice(0, length).toWellFormed() + CUT;
}
