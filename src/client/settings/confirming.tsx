import { type ReactNode, useState } from "react";
import type { Use } from "../../protocol/uses.ts";
import { Button } from "../controls/button.tsx";
import { Modal } from "../controls/modal.tsx";
import { FailureNotice, Notice } from "../controls/notice.tsx";
import { call } from "../state/connection/api.ts";
import { refreshStatus } from "../state/host.ts";
import { type Action, useAction } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { defuse } from "../text/visible.tsx";

/** An action that changes what the host offers. It lasts until the page shows that as it now is. */
export function useChange(): Action {
  const action = useAction();
  return { ...action, run: (work) => action.run(() => work().finally(refreshStatus)) };
}

interface Question {
  title: string;
  text?: string;
  /** On the button that goes ahead. */
  label: string;
  /** Picks what would break. */
  affects?(use: Use): boolean;
  /** Where nothing would, the work is done unasked. */
  onlyIfUsed?: boolean;
  work(): Promise<unknown>;
}

interface Confirming extends Action {
  ask(question: Question): Promise<void>;
  dialog: ReactNode;
}

/** Asks before something is taken away, and says what uses it. */
export function useConfirming(): Confirming {
  const [asked, setAsked] = useState<Question & { uses: Use[] }>();
  const change = useChange();

  function ask(question: Question): Promise<void> {
    return change.run(async () => {
      const uses = question.affects ? (await call("listUses")).filter(question.affects) : [];
      if (question.onlyIfUsed && uses.length === 0) await question.work();
      else setAsked({ ...question, uses });
    });
  }

  return { ...change, ask, dialog: asked && <Confirmation {...asked} onClose={() => setAsked(undefined)} /> };
}

export function switchingOff(name: string): Pick<Question, "title" | "label" | "onlyIfUsed"> {
  return { title: t("uses.turnOffTitle", { name }), label: t("uses.turnOff"), onlyIfUsed: true };
}

export function removing(name: string, text?: string): Pick<Question, "title" | "label" | "text"> {
  return { title: t("routes.removeTitle", { name }), label: t("routes.removeButton"), text };
}

interface ConfirmationProps extends Pick<Question, "title" | "text" | "label" | "work"> {
  uses?: Use[];
  onClose(): void;
}

export function Confirmation({ title, text, label, uses = [], work, onClose }: ConfirmationProps): ReactNode {
  const change = useChange();
  const lines = new Set(uses.map(({ by, name = "", model = "" }) => defuse(t(`uses.by.${by}`, { name, model }))));

  return (
    <Modal title={title} description={text} onClose={onClose}>
      {lines.size > 0 && (
        <Notice level="warning">
          <p className="font-medium">{t("uses.lead")}</p>
          <ul className="list-disc pl-4">
            {[...lines].map((line) => (
              <li key={line}>{line}</li>
            ))}
          </ul>
        </Notice>
      )}
      <FailureNotice failure={change.failure} />
      <div className="dialog-buttons">
        <Button onClick={onClose}>{t("common.cancel")}</Button>
        <Button tone="danger" disabled={change.busy} onClick={() => change.run(() => work().then(onClose))}>
          {label}
        </Button>
      </div>
    </Modal>
  );
}
