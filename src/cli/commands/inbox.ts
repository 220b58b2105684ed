import type { Command } from "commander";
import type { InboxItem } from "../../protocol/inbox.ts";
import { questionsOn } from "../../protocol/questions.ts";
import { describeCheck } from "../../protocol/receipt-text.ts";
import { writeMoment } from "../../protocol/times.ts";
import { drawCard } from "../approvals/card.ts";
import { drawQuestions } from "../approvals/questions.ts";
import { type Client, withClient } from "../client/client.ts";
import { type Build, usageError } from "../command.ts";
import { shortId } from "../conversations/find.ts";
import { type JsonFlag, printList } from "../routes/shared.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, jsonLine, shorten } from "../terminal/text.ts";

const ID = "as the list shows it";

export function define(command: Command, build: Build): void {
  const run = (work: (client: Client, items: InboxItem[]) => unknown): Promise<void> =>
    withClient(build, { attended: false }, async (client) => void (await work(client, await client.api.listInbox({}))));

  command.description("see what needs you, what failed and what finished, and answer it");

  command
    .command("list", { isDefault: true })
    .description("list the items, with what needs you first")
    .option("--json", "print one JSON list")
    .action((flags: JsonFlag) => run((_, items) => list(items, flags)));

  command
    .command("show")
    .description("show one item in full, such as an approval's diff")
    .argument("<id>", ID)
    .option("--json", "print one JSON object")
    .action((typed: string, flags: JsonFlag) => run((_, items) => show(pick(items, typed), flags)));

  command
    .command("answer")
    .description("answer one item")
    .argument("<id>", ID)
    .argument("<answer...>", "allow, always or deny; done or not-done; continue; or your own words")
    .addHelpText(
      "after",
      "\nYour own words deny an approval with that reason, answer a question, or follow up on a turn.\nFor several questions, put semicolons between the answers.",
    )
    .action((typed: string, words: string[]) =>
      run((client, items) => answer(client, pick(items, typed), words.join(" "))),
    );

  command
    .command("dismiss")
    .description("take ended turns out of the inbox")
    .argument("[id...]", `${ID} (default: all that finished)`)
    .action((typed: string[]) =>
      run(({ api }, items) => {
        const chosen =
          typed.length > 0 ? typed.map((id) => pick(items, id)) : items.filter(({ kind }) => kind === "finished");
        return api.dismissInbox({ body: { ids: chosen.map(({ id }) => id) } });
      }),
    );
}

function list(items: InboxItem[], flags: JsonFlag): void {
  printList(items, flags, "Nothing needs you.", {
    ID: ({ id }) => shortId(id),
    KIND: ({ kind }) => kind,
    CONVERSATION: ({ name }) => shorten(name, 30),
    SUMMARY: (item) => shorten([...remarksOn(item), item.summary].join(" "), 140),
  });
  if (!flags.json && items.some(({ kind }) => kind === "approval")) {
    printNotice("To see a card whole: belay inbox show ID. To answer it: belay inbox answer ID allow|deny");
  }
  const draft = flags.json ? undefined : items.find(({ kind }) => kind === "draft");
  if (draft) printNotice(describeDraftSteps(draft));
}

/** A draft goes by its conversation's id, which is not the item's. */
function describeDraftSteps({ conversationId }: InboxItem): string {
  return `A draft's changes are not in your folder yet. To go on: belay draft diff|apply|discard ${shortId(conversationId ?? "")}`;
}

/** They come before the agent's own words, which may say otherwise. */
function remarksOn({ receipt, resumesAt }: InboxItem): string[] {
  const failed = receipt?.checks.filter(({ result }) => result === "failed") ?? [];
  const remarks = failed.map((check) => describeCheck(check, shorten(check.command, 40)));
  if (receipt?.refusals) remarks.push(`${receipt.refusals} refused`);
  if (resumesAt && resumesAt > Date.now()) remarks.push(`goes on at ${writeMoment(resumesAt)}`);
  return remarks.map((remark) => `[${remark}]`);
}

function show(item: InboxItem, { json }: JsonFlag): void {
  const { name, conversationId, summary, approval, dialog, effect, failure } = item;
  if (json) return void process.stdout.write(jsonLine(item));

  const heading = conversationId ? `${name} (conversation ${shortId(conversationId)})` : name;
  const options = dialog?.options.map((option, index) => `  ${index + 1}. ${option}`) ?? [];
  const lines = approval
    ? [heading]
    : [
        heading,
        ...remarksOn(item),
        summary,
        effect?.target,
        ...(effect?.output?.split("\n") ?? []),
        dialog?.text,
        ...options,
        failure?.hint,
        item.kind === "draft" ? describeDraftSteps(item) : undefined,
      ];
  process.stdout.write(lines.flatMap((line) => (line ? `${exactLine(line)}\n` : [])).join(""));
  const questions = approval && questionsOn(approval);
  if (approval) process.stdout.write(questions ? drawQuestions(questions) : drawCard(approval, false));
}

async function answer(client: Client, { id, kind, approval, conversationId }: InboxItem, text: string): Promise<void> {
  printNotice((await client.api.answerInbox({ params: { itemId: id }, body: { text } })).taken);
  if (client.isServer || !conversationId || (!approval && kind !== "unknown")) return;

  const isUnowned = await client.take(conversationId).then(
    () => true,
    () => false,
  );
  if (isUnowned)
    printNotice(`No server is running. To go on: belay serve, or belay run --conversation ${shortId(conversationId)}`);
}

function pick(items: InboxItem[], typed: string): InboxItem {
  const start = typed.trim().toLowerCase();
  const startsSo = (id: string | null): boolean => start !== "" && id?.toLowerCase().startsWith(start) === true;
  const [match, ...others] = items.filter(({ id }) => startsSo(id));
  if (!match)
    throw usageError(`The inbox has no item "${typed}".`, 'It may have been answered. "belay inbox" lists the ids.');
  if (others.length > 0) throw usageError(`${others.length + 1} items begin with "${typed}".`, "Give more of the id.");
  return match;
}
