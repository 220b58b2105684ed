import { type ReactNode, useRef, useState } from "react";
import { Button, Spinner } from "../../controls/button.tsx";
import { Field } from "../../controls/fields.tsx";
import { Form, FormFailure } from "../../controls/form.tsx";
import { Notice } from "../../controls/notice.tsx";
import { useKept } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";

/** Resolves to the names of what was added. */
type Add<Source> = (source: Source, replace: boolean) => Promise<string[]>;

interface AddFormProps {
  label: string;
  hint: string;
  onAdd: Add<string>;
  onUpload?: Add<File>;
}

/** Adds a skill or an extension. If its name is taken, it offers to replace the one that has it. */
export function AddForm({ label, hint, onAdd, onUpload }: AddFormProps): ReactNode {
  const [typed = "", setTyped] = useKept<string>(`source.${label}`);
  const [added, setAdded] = useState<string[]>([]);
  const last = useRef<(replace: boolean) => Promise<string[]>>(undefined);
  const picker = useRef<HTMLInputElement>(null);
  const action = useAction();

  function add(request: typeof last.current, replace = false): void {
    last.current = request;
    setAdded([]);
    void action.run(async () => {
      setAdded((await request?.(replace)) ?? []);
      setTyped(undefined);
    });
  }

  function submit(): void {
    add((replace) => onAdd(typed, replace));
  }

  function upload(input: HTMLInputElement): void {
    const [file] = input.files ?? [];
    input.value = "";
    if (file && onUpload) add((replace) => onUpload(file, replace));
  }

  return (
    <Form failure={action.failure} mainField="source" onSubmit={submit} className="space-y-2">
      <Field name="source" label={label} hint={hint}>
        {(control) => (
          <div className="flex flex-wrap gap-2">
            <input
              {...control}
              className={`${control.className} min-w-48 flex-1`}
              value={typed}
              spellCheck={false}
              onChange={(event) => setTyped(event.target.value)}
            />
            <Button type="submit" disabled={action.busy || !typed.trim()}>
              {action.busy && <Spinner />}
              {t("skills.add.submit")}
            </Button>
            {onUpload && (
              <Button disabled={action.busy} onClick={() => picker.current?.click()}>
                {t("skills.add.upload")}
              </Button>
            )}
          </div>
        )}
      </Field>
      <input
        ref={picker}
        type="file"
        hidden
        accept=".zip,.skill,.tar,.tgz,.gz"
        onChange={(event) => upload(event.target)}
      />

      <FormFailure />
      {action.failure?.code === "NAME_TAKEN" && (
        <Button onClick={() => add(last.current, true)}>{t("skills.add.replace")}</Button>
      )}
      {added.length > 0 && <Notice level="info">{t("skills.add.done", { names: defuse(added.join(", ")) })}</Notice>}
    </Form>
  );
}
