import { existsSync, readdirSync } from "node:fs";
import { resolve } from "node:path";
import type { Host } from "../../host/host.ts";
import { type Conversation, ConversationChange } from "../../protocol/conversations.ts";
import { usageError } from "../command.ts";
import { exitCodeOfSignal, whenAskedToEnd } from "../exit.ts";
import { openKeyboard } from "../terminal/keyboard.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine } from "../terminal/text.ts";
import { findByPrefix } from "./find.ts";

export async function change(host: Host, typed: string, wanted: ConversationChange): Promise<void> {
  const { data } = ConversationChange.safeParse(wanted);
  if (!data) throw usageError("A name has 1 to 200 characters.");

  const { id, name } = findByPrefix(host, typed);
  await host.conversations.change(id, data);
  printNotice(`"${name}" is ${describeChange(data)}.`);
}

function describeChange({ name, pinned, archived }: ConversationChange): string {
  if (name !== undefined) return `now "${name}"`;
  if (pinned !== undefined) return pinned ? "pinned" : "no longer pinned";
  return archived ? "archived" : "back in the list";
}

export async function move(host: Host, typed: string, folder: string, { all }: { all?: boolean }): Promise<void> {
  if (!folder) throw usageError("The folder's name is empty.");
  const named = findByPrefix(host, typed);
  const workspace = /^~($|\/)/.test(folder) ? folder : resolve(folder);

  for (const { id } of all ? host.conversations.list({ workspace: named.extra.workspace }) : [named]) {
    const { name, extra } = await host.conversations.change(id, { workspace });
    printNotice(`"${name}" now works in ${extra.workspace}.`);
  }
}

function hasOwnFiles({ extra: { ownWorkspace, workspace } }: Conversation): boolean {
  return ownWorkspace && existsSync(workspace) && readdirSync(workspace).length > 0;
}

/** Asks first where there is a terminal, since nothing brings a conversation back. */
export async function remove(host: Host, typed: string[], { yes }: { yes?: boolean }): Promise<void> {
  const found = new Map(typed.map((prefix) => findByPrefix(host, prefix)).map((one) => [one.id, one]));
  const keyboard = yes ? undefined : openKeyboard();
  const withFiles = yes || keyboard ? undefined : [...found.values()].find(hasOwnFiles);
  if (withFiles) {
    const message = `"${withFiles.name}" has files in its own folder, ${withFiles.extra.workspace}. Nothing was deleted.`;
    throw usageError(message, "Add --yes to delete them too.");
  }

  const leaving = new AbortController();
  void whenAskedToEnd().then((signal) => {
    process.exitCode = exitCodeOfSignal(signal);
    leaving.abort();
  });

  for (const { id, name, extra } of found.values()) {
    if (leaving.signal.aborted) return;
    if (keyboard) {
      const folder = extra.ownWorkspace ? ", and the files in its own folder" : "";
      const question = `Delete "${exactLine(name)}" with its uploads and checkpoints${folder}? [y/N] `;
      const answer = await keyboard.ask(question, leaving.signal);
      if (!/^y(es)?$/i.test(answer?.trim() ?? "")) continue;
    }
    await host.conversations.remove(id);
    printNotice(`Deleted "${name}".`);
  }
}
