import type { Conversation } from "../../../protocol/conversations.ts";
import { BelayError } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { ExportedFile, ExportFormat } from "../../../protocol/library.ts";
import { newEntryId } from "../../agents/builtin/history.ts";
import type { Store } from "../../store/store.ts";
import { toMarkdown } from "./markdown.ts";
import { SESSION_VERSION } from "./pi/session.ts";

const MAX_NAME_CHARS = 50;

export function exportConversation(store: Store, id: ConversationId, format: ExportFormat): ExportedFile {
  const conversation = store.conversation(id);
  const words = conversation.name.match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["conversation"];
  const stem = `${[...words.join("-")].slice(0, MAX_NAME_CHARS).join("")}-${id.slice(0, 8)}`;
  if (format === "jsonl") return { fileName: `${stem}.jsonl`, content: toJsonl(store, conversation) };

  const messages = store.messages.pathTo(conversation.state.lastMessageId);
  return { fileName: `${stem}.md`, content: toMarkdown(conversation, messages) };
}

function toJsonl(store: Store, { id, name, type, extra, createdAt, updatedAt }: Conversation): string {
  if (type !== "builtin") {
    const message = `The agent ${type} keeps its own history, so there is no session of Pi's to export.`;
    throw new BelayError({ layer: "usage", code: "NOT_SUPPORTED", message, hint: "Export it as Markdown." });
  }

  const header = {
    type: "session",
    version: SESSION_VERSION,
    id: extra.sessionId ?? id,
    timestamp: new Date(createdAt).toISOString(),
    cwd: extra.workspace,
  };
  // Pi goes on from a file's last entry, so this one also marks the current branch. The leaf is read before the
  // entries, to which another process may be adding.
  const title = {
    type: "session_info",
    id: newEntryId(),
    parentId: store.entries.leaf(id),
    timestamp: new Date(updatedAt).toISOString(),
    name,
  };
  return `${[JSON.stringify(header), ...store.entries.all(id), JSON.stringify(title)].join("\n")}\n`;
}
