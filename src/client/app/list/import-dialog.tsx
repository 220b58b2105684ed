import { type ReactNode, type SubmitEvent, useState } from "react";
import { Button, Spinner } from "../../controls/button.tsx";
import { Field } from "../../controls/fields.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice, Notice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { protocol } from "../../state/connection/protocol.ts";
import { closeOverlay, conversationPath, goTo } from "../../state/navigation.ts";
import { useAction } from "../../state/requests.ts";
import { useArchiveView } from "../../state/sidebar.ts";
import { t } from "../../text/translate.ts";

const PICKER =
  "text-muted text-sm file:mr-3 file:h-9 file:cursor-pointer file:rounded-lg file:border file:border-line-strong file:px-3.5 file:font-medium file:text-ink";

export function ImportDialog(): ReactNode {
  const [file, setFile] = useState<File>();
  const action = useAction();
  const tooLarge = file !== undefined && file.size > protocol.maxImportBytes;

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    if (!file) return;

    void action.run(async () => {
      const { conversation } = await call("importConversation", { body: { content: await file.text() } });
      closeOverlay();
      useArchiveView.setState(false);
      goTo(conversationPath(conversation));
    });
  }

  return (
    <Modal title={t("list.import.title")} description={t("list.import.text")} onClose={closeOverlay}>
      <form onSubmit={submit} className="space-y-4">
        <Field label={t("list.import.file")} hint={t("list.import.trust")}>
          {(control) => (
            <input {...control} type="file" className={PICKER} onChange={({ target }) => setFile(target.files?.[0])} />
          )}
        </Field>
        {tooLarge ? (
          <Notice level="error">{t("list.import.tooLarge", { limit: protocol.maxImportBytes / 2 ** 20 })}</Notice>
        ) : (
          <FailureNotice failure={action.failure} />
        )}
        <div className="dialog-buttons">
          <Button onClick={closeOverlay}>{t("common.cancel")}</Button>
          <Button type="submit" tone="primary" disabled={action.busy || !file || tooLarge}>
            {action.busy && <Spinner />}
            {t("list.import.confirm")}
          </Button>
        </div>
      </form>
    </Modal>
  );
}
