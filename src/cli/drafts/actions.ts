import { relative, resolve as resolvePath } from "node:path";
import { isWithin } from "../../host/base/paths.ts";
import type { ApplyRequest, DraftReview } from "../../protocol/drafts.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Client } from "../client/client.ts";
import { usageError } from "../command.ts";
import { EXIT, whenAskedToEnd } from "../exit.ts";
import { findFolder } from "../run/begin.ts";
import { findRefusal } from "../terminal/confirm.ts";
import { openKeyboard } from "../terminal/keyboard.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, jsonLine } from "../terminal/text.ts";
import type { DraftFlags } from "./find.ts";
import { describeApplied, describeDrafts, describePatch, describeReview, describeUndone } from "./report.ts";

export interface ApplyFlags extends DraftFlags {
  only?: string[];
  allowProtected?: boolean;
}

export async function list(client: Client, { cwd, all, json }: DraftFlags & { all?: boolean }): Promise<void> {
  const folder = all ? undefined : findFolder(cwd, client);
  const drafts = await client.api.listDrafts({ query: { folder } });
  process.stdout.write(json ? jsonLine(drafts) : describeDrafts(drafts, folder === undefined));
  if (drafts.length === 0 && !json) printNotice(`There is no draft with changes${folder ? ` to ${folder}` : ""}.`);
}

export async function diff({ api }: Client, conversationId: ConversationId, { json }: DraftFlags): Promise<number> {
  const params = { conversationId };
  const review = await api.getDraft({ params });
  if (json) {
    process.stdout.write(jsonLine({ ...review, diffs: await api.getDraftDiffs({ params }) }));
    return EXIT.finished;
  }

  const { isTTY } = process.stdout;
  const parts = await api.getDraftPatch({ params, query: { binary: isTTY ? "named" : "whole" } });
  process.stdout.write(describePatch(parts, review.changes, isTTY));
  process.stderr.write(describeReview(review, []));

  const lacking = isTTY ? [] : parts.filter(({ isWhole }) => !isWhole);
  for (const { path } of lacking) printNotice(`The patch lacks ${exactLine(path)}, of which Belay has no copy.`);
  return lacking.length > 0 ? EXIT.failed : EXIT.finished;
}

export async function apply(client: Client, conversationId: ConversationId, flags: ApplyFlags): Promise<number> {
  const params = { conversationId };
  const review = await client.api.getDraft({ params });
  const here = findFolder(flags.cwd, client);
  const files = flags.only?.map((typed) =>
    parseChoice(typed, isWithin(review.folder, here) ? here : review.folder, review),
  );
  const shown = review.changes.filter(
    ({ path, renamedFrom }) =>
      files?.some((file) => file.path === "." || isWithin(file.path, path) || file.path === renamedFrom) ?? true,
  );
  (flags.json ? process.stderr : process.stdout).write(describeReview(review, shown));

  const refusal = flags.yes ? undefined : await findRefusal();
  if (refusal !== undefined) return refusal;

  const body = { files, fingerprint: review.fingerprint, allowProtected: flags.allowProtected };
  const result = await client.api.applyDraft({ params, body });
  process.stdout.write(flags.json ? jsonLine(result) : describeApplied(result, conversationId));
  if (!flags.allowProtected && shown.some((file) => file.protected))
    printNotice("Read the protected files in the diff. To apply them too, add --allow-protected.");
  return result.conflicts.length + result.left.length > 0 ? EXIT.failed : EXIT.finished;
}

/** A path is from where the person stands, or as the diff shows it. */
function parseChoice(
  typed: string,
  here: string,
  { folder, changes }: DraftReview,
): NonNullable<ApplyRequest["files"]>[number] {
  const isChanged = (path: string): boolean =>
    path === "" || changes.some((file) => isWithin(path, file.path) || file.renamedFrom === path);
  const locate = (name: string): string | undefined =>
    [here, folder].map((from) => relative(folder, resolvePath(from, name))).find(isChanged);

  const whole = typed === "" ? undefined : locate(typed);
  if (whole !== undefined) return { path: whole || "." };

  const [, name, numbers] = /^(.+):([1-9]\d{0,5}(?:,[1-9]\d{0,5})*)$/s.exec(typed) ?? [];
  const path = name && locate(name);
  if (!path || !numbers)
    throw usageError(`The draft has no change to ${name ?? typed}.`, "Name files as its diff shows them.");
  return { path, hunks: numbers.split(",").map(Number) };
}

export async function resolve(client: Client, id: ConversationId, { json = false }: DraftFlags): Promise<number> {
  const params = { conversationId: id };
  const { attendTurn } = await import("../run/turn.ts");
  const before = await client.api.getConversation({ params, query: { limit: 20 } });
  await client.take(id);
  await client.api.resolveDraft({ params });
  return attendTurn(client, { id, before }, { keyboard: openKeyboard(), ending: whenAskedToEnd(), json });
}

export async function undo({ api }: Client, conversationId: ConversationId, { json }: DraftFlags): Promise<number> {
  const result = await api.undoApply({ params: { conversationId } });
  process.stdout.write(json ? jsonLine(result) : describeUndone(result));
  return result.left.length > 0 ? EXIT.failed : EXIT.finished;
}

export async function branch(
  { api }: Client,
  conversationId: ConversationId,
  { name, json }: DraftFlags & { name?: string },
): Promise<number> {
  if (name === "") throw usageError("--name is empty.");
  const result = await api.branchDraft({ params: { conversationId }, body: { name } });
  process.stdout.write(json ? jsonLine(result) : `${exactLine(result.branch)}\n`);
  if (!json) printNotice("The draft is kept as that branch. Your files and the draft are as they were.");
  return EXIT.finished;
}

/** It asks only where there is a terminal. */
export async function discard(
  { api }: Client,
  conversationId: ConversationId,
  { yes, json }: DraftFlags,
): Promise<number> {
  const params = { conversationId };
  const review = await api.getDraft({ params });
  if (!yes && openKeyboard()) {
    process.stderr.write(describeReview(review));
    const refusal = await findRefusal("Discard these changes? [y/N] ");
    if (refusal !== undefined) return refusal;
  }

  await api.discardDraft({ params });
  if (json) process.stdout.write(jsonLine({ id: conversationId, discarded: review.changes.map(({ path }) => path) }));
  else printNotice(`Discarded the draft "${review.name}". Your folder is as it was.`);
  return EXIT.finished;
}
