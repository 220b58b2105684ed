import { styleText } from "node:util";
import type { Host } from "../../host/host.ts";
import type { Conversation } from "../../protocol/conversations.ts";
import { SearchQuery, type Snippet } from "../../protocol/library.ts";
import { usageError } from "../command.ts";
import { type JsonFlag, printList } from "../routes/shared.ts";
import { findFolder } from "../run/begin.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, jsonLine, prose, shorten } from "../terminal/text.ts";
import { findByPrefix, shortId } from "./find.ts";

export function list(host: Host, flags: JsonFlag & { cwd?: string; archived?: boolean }): void {
  const workspace = flags.cwd === undefined ? undefined : findFolder(flags.cwd, host);
  const found = host.conversations
    .list({ workspace })
    .filter(({ extra }) => Boolean(extra.archived) === Boolean(flags.archived))
    .toSorted((one, other) => Number(other.extra.pinned ?? false) - Number(one.extra.pinned ?? false));

  const none = `There are no ${flags.archived ? "archived " : ""}conversations${workspace ? ` in ${workspace}` : ""}.`;
  printList(found, flags, none, {
    ID: ({ id }) => shortId(id),
    UPDATED: ({ updatedAt }) => new Date(updatedAt).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" }),
    STATUS: describeStatus,
    FOLDER: ({ extra }) => (extra.ownWorkspace ? "(its own)" : extra.workspace),
    NAME: ({ name }) => shorten(name, 80),
  });
}

export async function show(host: Host, typed: string, { json }: JsonFlag): Promise<void> {
  const { id } = findByPrefix(host, typed);
  if (json) process.stdout.write(jsonLine(host.conversations.snapshot(id, { limit: 2 ** 31 })));
  else process.stdout.write(prose((await host.conversations.export(id, "markdown")).content));
}

export function listHosts(host: Host, typed: string, flags: JsonFlag): void {
  printList(host.effects.hosts(findByPrefix(host, typed).id), flags, "It has contacted no host.", {
    HOST: (contact) => contact.host,
    CONNECTIONS: ({ connections }) => String(connections),
    REFUSED: ({ refused }) => String(refused),
    "BYTES SENT": ({ sentBytes }) => sentBytes.toLocaleString("en"),
    RECEIVED: ({ receivedBytes }) => receivedBytes.toLocaleString("en"),
  });
}

export async function search(
  host: Host,
  words: string[],
  flags: JsonFlag & { conversation?: string; limit?: string },
): Promise<void> {
  const conversationId = flags.conversation === undefined ? undefined : findByPrefix(host, flags.conversation).id;
  const { data: query } = SearchQuery.safeParse({ text: words.join(" "), conversationId, limit: flags.limit });
  if (!query) throw usageError("A search takes up to 200 characters, and a --limit from 1 to 200.");

  const result = await host.conversations.search(query);
  if (flags.json) {
    process.stdout.write(jsonLine(result));
    return;
  }

  for (const { conversationId, snippet } of result.names) {
    process.stdout.write(`${shortId(conversationId)}  ${highlight(snippet)}\n`);
  }
  for (const { conversationId, conversationName, active, snippet } of result.messages) {
    const heading = `${shortId(conversationId)}  ${exactLine(conversationName)}${active ? "" : " (another branch)"}`;
    process.stdout.write(`${heading}\n          ${highlight(snippet)}\n`);
  }
  if (result.hasMore) printNotice("There are more. Add a word, or raise --limit.");
  if (result.names.length + result.messages.length === 0) printNotice("Nothing was found.");
}

function describeStatus({ status, state, extra }: Conversation): string {
  const ended = status === "running" ? status : (state.lastOutcome ?? status);
  return `${state.waiting > 0 ? "waiting" : ended}${extra.pinned ? ", pinned" : ""}`;
}

function highlight({ text, ranges }: Snippet): string {
  const pieces = ranges.flatMap(({ start, end }, index) => [
    prose(text.slice(ranges[index - 1]?.end ?? 0, start)),
    styleText("bold", prose(text.slice(start, end))),
  ]);
  return pieces.join("") + prose(text.slice(ranges.at(-1)?.end ?? 0));
}
