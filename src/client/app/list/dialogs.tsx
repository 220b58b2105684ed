import { type ReactNode, type SubmitEvent, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import type { Conversation } from "../../../protocol/conversations.ts";
import { Button } from "../../controls/button.tsx";
import { Checkbox } from "../../controls/fields.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice, Notice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { refreshStatus, useHost } from "../../state/host.ts";
import { conversationPath } from "../../state/navigation.ts";
import { useAction } from "../../state/requests.ts";
import { shortPath } from "../../state/short-path.ts";
import { t } from "../../text/translate.ts";
import { pickedFolder } from "../../views/folder.ts";
import { FolderBrowser } from "../../views/folder-picker.tsx";

interface DialogProps {
  conversation: Conversation;
  onClose(): void;
}

export function RenameDialog({ conversation, onClose }: DialogProps): ReactNode {
  const [name, setName] = useState(conversation.name);
  const action = useAction();

  function rename(event: SubmitEvent): void {
    event.preventDefault();
    void action.run(async () => {
      await call("changeConversation", { params: { conversationId: conversation.id }, body: { name } });
      onClose();
    });
  }

  return (
    <Modal title={t("list.renameTitle")} onClose={onClose}>
      <form onSubmit={rename} className="space-y-4">
        <input
          aria-label={t("list.name")}
          className="input"
          maxLength={200}
          value={name}
          onFocus={(event) => event.target.select()}
          onChange={(event) => setName(event.target.value)}
        />
        <FailureNotice failure={action.failure} />
        <div className="dialog-buttons">
          <Button onClick={onClose}>{t("common.cancel")}</Button>
          <Button type="submit" tone="primary" disabled={action.busy || !name.trim()}>
            {t("common.save")}
          </Button>
        </div>
      </form>
    </Modal>
  );
}

export function MoveDialog({ conversation, onClose }: DialogProps): ReactNode {
  const { workspace } = conversation.extra;
  const listed = useHost(({ conversations }) => conversations) ?? [];
  const others = listed.filter(({ id, extra }) => extra.workspace === workspace && id !== conversation.id);
  const [withOthers, setWithOthers] = useState(false);
  const action = useAction();

  async function move(folder: string): Promise<void> {
    for (const { id } of [conversation, ...(withOthers ? others : [])]) {
      await call("changeConversation", { params: { conversationId: id }, body: { workspace: folder } });
    }
    void refreshStatus();
    onClose();
  }

  return (
    <Modal
      title={t("list.move.title")}
      description={t("list.move.text", { folder: shortPath(workspace) })}
      onClose={onClose}
    >
      {others.length > 0 && (
        <Checkbox
          label={t("list.move.others", { number: others.length })}
          checked={withOthers}
          onChange={setWithOthers}
        />
      )}
      <FailureNotice failure={action.failure} />
      <FolderBrowser recent={[]} onChange={(folder) => action.run(() => move(folder))}>
        <Button onClick={onClose}>{t("common.cancel")}</Button>
      </FolderBrowser>
    </Modal>
  );
}

export function DeleteDialog({ conversation, onClose }: DialogProps): ReactNode {
  const { id, name, extra } = conversation;
  const action = useAction();
  const picked = pickedFolder(extra);
  const folder = shortPath(picked ?? extra.workspace);
  // As it was shown. The host refuses to delete work that has come since.
  const unapplied = conversation.state.draft?.files ?? 0;

  async function remove(): Promise<void> {
    if (unapplied > 0) await call("discardDraft", { params: { conversationId: id } });
    await call("deleteConversation", { params: { conversationId: id } });
    if (location.pathname === conversationPath(conversation)) navigate("/", { replace: true });
    onClose();
  }

  return (
    <Modal
      title={t("list.deleteTitle")}
      description={t(picked ? "list.deleteShared" : "list.deleteOwn", { name, folder })}
      onClose={onClose}
    >
      <p className="text-muted text-sm">
        {t("list.deleteAlso")} {conversation.status === "running" && t("list.deleteRunning")}
      </p>
      {unapplied > 0 && <Notice level="warning">{t("drafts.deleteAlso", { count: unapplied })}</Notice>}
      <FailureNotice failure={action.failure} />
      <div className="dialog-buttons">
        <Button onClick={onClose}>{t("common.cancel")}</Button>
        <Button tone="danger" disabled={action.busy} onClick={() => action.run(remove)}>
          {t("list.delete")}
        </Button>
      </div>
    </Modal>
  );
}
