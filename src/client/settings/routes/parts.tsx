import type { ComponentProps, ReactNode } from "react";
import { Button } from "../../controls/button.tsx";
import { Field } from "../../controls/fields.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { refreshStatus } from "../../state/host.ts";
import { type Action, useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";

/** An action that changes the routes. It lasts until the page shows them as they now are. */
export function useChange(): Action {
  const action = useAction();
  return { ...action, run: (work) => action.run(() => work().finally(refreshStatus)) };
}

interface TextFieldProps extends Omit<ComponentProps<"input">, "onChange"> {
  label: string;
  hint?: string;
  onChange(value: string): void;
}

export function TextField({ label, hint, onChange, ...rest }: TextFieldProps): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <input
          {...control}
          autoComplete="off"
          spellCheck={false}
          {...rest}
          onChange={(event) => onChange(event.target.value)}
        />
      )}
    </Field>
  );
}

export function Heading({ title, hint }: { title: string; hint: string }): ReactNode {
  return (
    <div>
      <h4 className="font-medium text-sm">{title}</h4>
      <p className="mt-0.5 text-faint text-xs">{hint}</p>
    </div>
  );
}

interface ConfirmRemovalProps {
  name: string;
  text?: string;
  remove(): Promise<unknown>;
  onClose(): void;
}

export function ConfirmRemoval({ name, text, remove, onClose }: ConfirmRemovalProps): ReactNode {
  const change = useChange();

  return (
    <Modal title={t("routes.removeTitle", { name })} description={text} onClose={onClose}>
      <FailureNotice failure={change.failure} />
      <div className="flex justify-end gap-2">
        <Button onClick={onClose}>{t("common.cancel")}</Button>
        <Button tone="danger" disabled={change.busy} onClick={() => change.run(() => remove().then(onClose))}>
          {t("routes.removeButton")}
        </Button>
      </div>
    </Modal>
  );
}
