import type { Run, Snapshot } from "../../protocol/conversations.ts";
import { holdsWork } from "../../protocol/draft-work.ts";
import { describeFailure } from "../../protocol/failure.ts";
import { shortId } from "../conversations/find.ts";
import { describeSize } from "../drafts/report.ts";
import { EXIT, exitCodeOf } from "../exit.ts";
import { formatTokens } from "../terminal/figures.ts";
import { paint, printNotice, printProblem } from "../terminal/output.ts";
import type { TurnStart } from "./begin.ts";
import { budgetHolding } from "./budget.ts";
import { describeCost, drawReceipt, hasEffects } from "./receipt.ts";

/** Says how the turn ended, unless all went well, and returns the exit code. */
export function reportOutcome(snapshot: Snapshot | undefined, start: TurnStart, goOnWith: string): number {
  const run = runsSince(start, snapshot).at(-1);
  const howToGoOn = `To go on: ${goOnWith}`;

  if (snapshot?.conversation.state.waiting) {
    const wanted = snapshot.approvals.length > 0 ? "approval" : "answer";
    printNotice(`The turn waits for your ${wanted}. To answer: belay attach ${start.id}`);
    return EXIT.denied;
  }
  if (!snapshot || !run?.outcome) {
    printProblem("The turn ended with no outcome recorded. Its conversation may have been deleted.");
    return EXIT.failed;
  }

  const { unresolved, resumesAt } = snapshot.conversation.state;
  if (unresolved > 0 && run.outcome === "interrupted") {
    const then = resumesAt === undefined ? howToGoOn : "A server then goes on with the turn.";
    printProblem(
      `The turn was cut short, and a call may have happened. Check, and answer it in "belay inbox". ${then}`,
    );
    return EXIT.failed;
  }

  const cause = run.failure && describeFailure(run.failure);
  const wasStoppedAsleep = run.outcome === "paused" && run.failure?.retryAt && resumesAt === undefined;
  switch (wasStoppedAsleep ? "stopped" : run.outcome) {
    case "finished":
      if (run.unattendedDenials === 0) return EXIT.finished;
      printProblem(describeDenials(snapshot, run));
      return EXIT.denied;
    case "failed":
      printProblem(`${cause ?? "The turn failed."}${run.kind === "reply" ? ` To retry: ${goOnWith}` : ""}`);
      return run.failure ? exitCodeOf(run.failure) : EXIT.failed;
    case "stopped":
      printNotice(`Stopped. ${howToGoOn}`);
      return EXIT.interrupted;
    case "paused":
      printProblem(`${cause ?? "The turn is paused."} ${howToGoOn}${budgetHolding(run) ? " (in a terminal)" : ""}`);
      return EXIT.failed;
    case "interrupted":
      printProblem(`${cause ?? "The turn was interrupted."} ${howToGoOn}`);
      return EXIT.failed;
  }
}

/** A turn that only talked gets one line on what it took, and only in a terminal. */
export function reportReceipt(snapshot: Snapshot | undefined, start: TurnStart): void {
  const run = runsSince(start, snapshot).at(-1);
  const context = process.stderr.isTTY ? snapshot?.conversation.state.context : undefined;
  const taken = context ? ` · context ${formatTokens(context.tokens, context.estimated)}` : "";

  if (run?.receipt && run.kind === "reply" && hasEffects(run.receipt)) {
    const isAmiss = run.receipt.checks.some(({ result }) => result === "failed");
    const drawn = drawReceipt(run.receipt, "brief").trimEnd() + taken;
    process.stderr.write(`${paint(isAmiss ? "yellow" : "dim", drawn)}\n`);
    return;
  }
  if (!run || run.usage.requests === 0 || !process.stderr.isTTY) return;

  const { usage, startedAt, endedAt, receipt } = run;
  const cost = describeCost(receipt ?? { usage, durationMs: (endedAt ?? Date.now()) - startedAt });
  process.stderr.write(`${paint("dim", cost + taken)}\n`);
}

export function reportDraft(snapshot: Snapshot | undefined): void {
  const draft = snapshot?.conversation.state.draft;
  if (!draft) return;

  const id = shortId(snapshot.conversation.id);
  const next = `Your folder is unchanged. To go on: belay draft diff|apply|discard ${id}`;
  printNotice(holdsWork(draft) ? `Draft ${id}: ${describeSize(draft)}. ${next}` : "The draft has no changes to apply.");
}

function runsSince({ before, joined }: TurnStart, now: Snapshot | undefined): Run[] {
  if (joined) return now?.runs.filter(({ turn }) => turn >= joined.conversation.state.turn) ?? [];
  return now?.runs.filter((run) => !before?.runs.some(({ id, outcome }) => id === run.id && outcome)) ?? [];
}

function describeDenials({ messages }: Snapshot, run: Run): string {
  const denied = messages
    .flatMap((message) => (message.type === "tool_group" && message.runId === run.id ? message.content : []))
    .flatMap((call) => [call, ...(call.further ?? [])].map(({ decision }) => ({ name: call.name, ...decision })))
    .filter(({ by }) => by === "unattended");

  const count = run.unattendedDenials === 1 ? "1 call was" : `${run.unattendedDenials} calls were`;
  const ofSubagents = denied.length < run.unattendedDenials ? ["in a subagent"] : [];
  const tools = [...new Set(denied.map(({ name }) => name)), ...ofSubagents].join(", ");
  const flags = new Set(denied.flatMap(({ detail }) => detail?.split(/ (?=--)/) ?? []));
  if (flags.has("--mode yolo")) flags.delete("--mode auto");
  if (flags.has("--mode yolo") || flags.has("--mode auto")) flags.delete("--mode auto_edit");

  const ways = flags.size > 0 ? `, or use ${[...flags].join(" ")}` : "";
  const flagless = denied.filter(({ detail }) => !detail).length;
  const rest = ways && flagless > 0 ? ` That leaves ${flagless} that only a person can allow.` : "";
  return `${count} denied (${tools}) because nobody could approve. Run Belay in a terminal${ways}.${rest}`;
}
