import { type ReactNode, type SubmitEvent, useState } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import { Button } from "../../controls/button.tsx";
import { Field } from "../../controls/fields.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { LineCounts } from "../../views/diff/diff.tsx";
import { discard, keepAsBranch } from "./state.ts";

export function BranchDialog({ draft, onClose }: { draft: Conversation; onClose(): void }): ReactNode {
  const [name, setName] = useState("");
  const action = useAction();

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    void action.run(() => keepAsBranch(draft.id, name.trim() || undefined).then(onClose));
  }

  return (
    <Modal title={t("drafts.branch.title")} description={t("drafts.branch.text")} onClose={onClose}>
      <form onSubmit={submit} className="space-y-4">
        <Field label={t("drafts.branch.name")} hint={t("drafts.branch.nameHint")}>
          {(control) => (
            <input
              {...control}
              maxLength={200}
              spellCheck={false}
              autoCapitalize="off"
              value={name}
              onChange={({ target }) => setName(target.value)}
            />
          )}
        </Field>
        <FailureNotice failure={action.failure} />
        <div className="dialog-buttons">
          <Button onClick={onClose}>{t("common.cancel")}</Button>
          <Button type="submit" tone="primary" disabled={action.busy}>
            {t("drafts.branch.confirm")}
          </Button>
        </div>
      </form>
    </Modal>
  );
}

export function DiscardDialog({ drafts, onClose }: { drafts: Conversation[]; onClose(): void }): ReactNode {
  const action = useAction();

  async function discardAll(): Promise<void> {
    for (const { id } of drafts) await discard(id);
    onClose();
  }

  return (
    <Modal
      title={t("drafts.discard.title", { count: drafts.length })}
      description={t("drafts.discard.text")}
      onClose={onClose}
    >
      <ul className="divide-y rounded-xl border text-sm">
        {drafts.map(({ id, name, status, state }) => (
          <li key={id} className="flex items-center gap-3 px-3 py-2">
            <span className="min-w-0 flex-1 wrap-anywhere">{defuse(name)}</span>
            <span className="shrink-0 text-faint text-xs">
              {status === "running"
                ? t("drafts.discard.running")
                : t("receipt.files", { count: state.draft?.files ?? 0 })}
            </span>
            <LineCounts {...state.draft} />
          </li>
        ))}
      </ul>
      <FailureNotice failure={action.failure} />
      <div className="dialog-buttons">
        <Button onClick={onClose}>{t("common.cancel")}</Button>
        <Button tone="danger" disabled={action.busy} onClick={() => action.run(discardAll)}>
          {t("drafts.discard.confirm")}
        </Button>
      </div>
    </Modal>
  );
}
