import type { Host } from "../../host/host.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { shortId } from "../conversations/find.ts";
import { describeUndone } from "../drafts/report.ts";
import { EXIT } from "../exit.ts";
import { findRefusal } from "../terminal/confirm.ts";
import { printNotice } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";
import { chooseConversation, chooseFiles, chooseGoal, type RewindFlags } from "./goal.ts";
import { describePreview, describeResult, describeRewinds, leftBy } from "./report.ts";

/** Previews, asks and rewinds. Gives the exit code. */
export async function rewind(host: Host, flags: RewindFlags): Promise<number> {
  const conversation = chooseConversation(host, flags);
  const conversationId = conversation.id;
  const past = host.rewinds.list(conversationId);
  if (flags.list) {
    process.stdout.write(flags.json ? jsonLine(past) : describeRewinds(past));
    return EXIT.finished;
  }

  const unfinished = conversation.state.lastRewind?.unfinished;
  if (unfinished) printNotice(`The latest ${unfinished} was cut short.`);

  const goal = chooseGoal(conversation, flags, past);
  const appliedInTurn = conversation.state.draft?.appliedInTurn;
  const passesApply = "turn" in goal && goal.what !== "conversation" && !goal.only && goal.turn <= (appliedInTurn ?? 0);
  if (passesApply && !unfinished) return undoApply(host, conversationId, flags);

  const preview = await host.rewinds.preview(conversationId, goal);
  const choice = chooseFiles(conversation, preview, flags);
  (flags.json ? process.stderr : process.stdout).write(describePreview(goal, preview, choice));

  // On record, it would be what the next `--undo` takes back.
  const isIdle = "turn" in goal && goal.only && !unfinished && preview.files.every(leftBy(choice));
  if (isIdle) printNotice("Nothing was taken back.");

  const refusal = isIdle ? EXIT.finished : flags.yes ? undefined : await findRefusal();
  if (refusal !== undefined) {
    if (flags.json) process.stdout.write(jsonLine({ conversationId, goal, preview, result: null }));
    return refusal;
  }

  const result = await host.rewinds.rewind(conversationId, {
    goal,
    fingerprint: preview.fingerprint,
    asOf: preview.asOf,
    ...choice,
  });
  process.stdout.write(flags.json ? jsonLine({ conversationId, goal, preview, result }) : describeResult(goal, result));
  return result.failed.length > 0 ? EXIT.failed : EXIT.finished;
}

/** An apply came after the turn, and is what changed the person's files, so it is taken back first. */
async function undoApply(host: Host, conversationId: ConversationId, { yes, json }: RewindFlags): Promise<number> {
  printNotice(
    `The draft ${shortId(conversationId)} was applied since. This takes that apply out of your folder, and keeps the turns.`,
  );
  const refusal = yes ? undefined : await findRefusal();
  if (refusal !== undefined) return refusal;

  const result = await (await host.drafts()).undo(conversationId);
  process.stdout.write(json ? jsonLine({ conversationId, result }) : describeUndone(result));
  return result.left.length > 0 ? EXIT.failed : EXIT.finished;
}
