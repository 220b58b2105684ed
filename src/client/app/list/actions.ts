import {
  Archive,
  ArchiveRestore,
  Columns3,
  FileBraces,
  FileDown,
  FolderInput,
  type LucideIcon,
  Pencil,
  Pin,
  PinOff,
  Trash2,
} from "lucide-react";
import type { Conversation, ConversationChange } from "../../../protocol/conversations.ts";
import type { ExportFormat } from "../../../protocol/library.ts";
import { saveFile } from "../../controls/save-file.ts";
import { call, failureOf } from "../../state/connection/api.ts";
import { goTo, showOverlay } from "../../state/navigation.ts";
import { language, t } from "../../text/translate.ts";
import { comparisonPath, DraftIcon, hasWork, isOwnDraft, reviewPath } from "../../views/draft-marks.tsx";

/** Something that a menu or the palette offers. */
export interface Command {
  label: string;
  Icon: LucideIcon;
  danger?: boolean;
  run(): void;
}

export function commandsFor(conversation: Conversation): Command[] {
  const { pinned, archived, ownWorkspace, comparison } = conversation.extra;
  const move = {
    label: t("list.move.action"),
    Icon: FolderInput,
    run: () => showOverlay({ kind: "move", conversation }),
  };

  const review = { label: t("drafts.review"), Icon: DraftIcon, run: () => goTo(reviewPath(conversation)) };
  const compare = comparison && {
    label: t("compare.title"),
    Icon: Columns3,
    run: () => goTo(comparisonPath(comparison.id)),
  };

  return [
    ...(isOwnDraft(conversation) && hasWork(conversation) ? [review] : []),
    ...(compare ? [compare] : []),
    { label: t("list.rename"), Icon: Pencil, run: () => showOverlay({ kind: "rename", conversation }) },
    {
      label: t(pinned ? "list.unpin" : "list.pin"),
      Icon: pinned ? PinOff : Pin,
      run: () => change(conversation, { pinned: !pinned }),
    },
    {
      label: t(archived ? "list.unarchive" : "list.archive"),
      Icon: archived ? ArchiveRestore : Archive,
      run: () => change(conversation, { archived: !archived }),
    },
    ...(ownWorkspace ? [] : [move]),
    { label: t("list.export.markdown"), Icon: FileDown, run: () => exportAs(conversation, "markdown") },
    { label: t("list.export.jsonl"), Icon: FileBraces, run: () => exportAs(conversation, "jsonl") },
    { label: t("list.delete"), Icon: Trash2, danger: true, run: () => showOverlay({ kind: "delete", conversation }) },
  ];
}

export function change({ id }: Conversation, body: ConversationChange): void {
  call("changeConversation", { params: { conversationId: id }, body }).catch(showFailure);
}

function exportAs({ id }: Conversation, format: ExportFormat): void {
  call("exportConversation", { params: { conversationId: id }, query: { format, language } })
    .then(({ fileName, content }) => saveFile(new Blob([content], { type: "application/octet-stream" }), fileName))
    .catch(showFailure);
}

export function showFailure(error: unknown): void {
  showOverlay({ kind: "failure", failure: failureOf(error) });
}
