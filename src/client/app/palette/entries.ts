import { Archive, ChevronDown, MessageSquare, TextSearch } from "lucide-react";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { MessageHit, Snippet } from "../../../protocol/library.ts";
import { useSought } from "../../conversation/sought-words.ts";
import { conversationPath, goTo } from "../../state/navigation.ts";
import { nameAmong } from "../../text/folder-names.ts";
import { formatBriefly } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { pickedFolder } from "../../views/folder.ts";
import { foldersOf } from "../../views/known-folders.ts";
import { commandsFor } from "../list/actions.ts";
import { generalCommands, type KeyedCommand, openCommands } from "./commands.ts";
import type { Search } from "./use-search.ts";

const RECENT_SHOWN = 5;
const NAMES_SHOWN = 8;

export interface Entry extends KeyedCommand {
  id: string;
  detail?: string;
  snippet?: Snippet;
  keepsOpen?: boolean;
}

export interface Section {
  name: "conversations" | "current" | "actions" | "messages";
  items: Entry[];
}

/** `conversations` are in the order in which they are offered. */
export function sectionsOf(search: Search, conversations: Conversation[], open?: Conversation): Section[] {
  const words = search.text.toLowerCase().split(/\s+/);
  const matches = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  const offer = (commands: KeyedCommand[]): Entry[] =>
    commands.filter(({ label }) => matches(label)).map((command) => ({ ...command, id: command.label }));

  const named = conversations
    .values()
    .filter(({ id, name, extra }) => (search.text ? matches(name) : !extra.archived && id !== open?.id))
    .take(search.text ? NAMES_SHOWN : RECENT_SHOWN);

  const messages = search.hits.map((hit) => hitEntry(hit, search.text, conversations));
  if (search.hasMore) {
    messages.push({ id: "more", label: t("palette.more"), Icon: ChevronDown, keepsOpen: true, run: search.loadMore });
  }

  const nameFolder = nameAmong(foldersOf(conversations));
  const sections: Section[] = [
    {
      name: "conversations",
      items: named.map((conversation) => conversationEntry(conversation, nameFolder)).toArray(),
    },
    { name: "actions", items: offer(generalCommands(open !== undefined)) },
    { name: "current", items: offer(open ? [...commandsFor(open), ...openCommands(open)] : []) },
    { name: "messages", items: messages },
  ];
  return sections.filter(({ items }) => items.length > 0);
}

function conversationEntry(conversation: Conversation, nameFolder: (folder: string) => string): Entry {
  const { id, name, extra, updatedAt } = conversation;
  const facts = [extra.archived && t("list.archived"), nameFolder(pickedFolder(extra) ?? ""), formatBriefly(updatedAt)];

  return {
    id,
    label: name,
    Icon: extra.archived ? Archive : MessageSquare,
    detail: facts.filter(Boolean).join(" · "),
    run: () => goTo(conversationPath(conversation)),
  };
}

function hitEntry(hit: MessageHit, text: string, conversations: Conversation[]): Entry {
  function open(): void {
    useSought.setState({ messageId: hit.messageId, text });
    // A subagent is not in the list, and its page is found by the id alone.
    const { conversationId: id } = hit;
    const conversation = conversations.find((listed) => listed.id === id) ?? { id, type: "subagent" };
    goTo(`${conversationPath(conversation)}?${new URLSearchParams({ message: hit.messageId })}`);
  }

  return {
    id: `${hit.conversationId} ${hit.messageId}`,
    label: hit.conversationName,
    Icon: TextSearch,
    detail: [!hit.active && t("palette.otherBranch"), formatBriefly(hit.createdAt)].filter(Boolean).join(" · "),
    snippet: hit.snippet,
    run: open,
  };
}
