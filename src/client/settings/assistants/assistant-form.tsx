import { X } from "lucide-react";
import { type ReactNode, type SubmitEvent, useState } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { Assistant } from "../../../protocol/config.ts";
import { ModelPicker } from "../../composer/model-picker.tsx";
import { Button, IconButton } from "../../controls/button.tsx";
import { Checkbox, Field } from "../../controls/fields.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { useKept } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";

interface FormProps {
  status: Status;
  initial?: Assistant & { name: string };
  onSave(assistant: Assistant): Promise<void>;
  onClose(): void;
}

export function AssistantForm({ status, initial, onSave, onClose }: FormProps): ReactNode {
  const [kept, setValues] = useKept<Assistant>(`assistant.${initial?.name ?? ""}`);
  const values: Assistant = kept ?? initial ?? {};
  const [skills, setSkills] = useState(initial?.skills?.join(", "));
  const saving = useAction();

  const { name = "", description, instructions, agent, model, mode } = values;
  const modes = (status.agents.find(({ id }) => id === agent) ?? status.agents[0])?.modes ?? [];
  const set = (part: Assistant): void => setValues({ ...values, ...part });

  function save(event: SubmitEvent): void {
    event.preventDefault();
    const names = skills?.split(/[\s,，、;]+/).filter(Boolean);
    void saving.run(async () => {
      await onSave({ name, description, instructions, agent, model, mode, skills: names, off: values.off });
      setValues(undefined);
    });
  }

  function close(): void {
    setValues(undefined);
    onClose();
  }

  return (
    <Modal
      title={initial ? t("home.assistants.edit", { name: initial.name }) : t("home.assistants.add")}
      onClose={close}
    >
      <form onSubmit={save} className="flex flex-col gap-4">
        <Field label={t("home.assistants.name")}>
          {(control) => (
            <input {...control} maxLength={100} value={name} onChange={({ target }) => set({ name: target.value })} />
          )}
        </Field>
        <Field label={t("home.assistants.about")}>
          {(control) => (
            <input
              {...control}
              maxLength={500}
              value={description ?? ""}
              onChange={({ target }) => set({ description: target.value || undefined })}
            />
          )}
        </Field>
        <Field label={t("home.assistants.instructions")} hint={t("home.assistants.instructionsHint")}>
          {(control) => (
            <textarea
              {...control}
              rows={5}
              value={instructions ?? ""}
              onChange={({ target }) => set({ instructions: target.value || undefined })}
            />
          )}
        </Field>

        <div className="flex gap-4 max-sm:flex-col">
          <Optional
            label={t("home.agent")}
            value={agent}
            options={status.agents.map(({ id, name }) => [id, name])}
            onChange={(agent) => set({ agent })}
          />
          <Optional
            label={t("composer.mode.label")}
            value={mode}
            options={modes.map((mode) => [mode, t(`composer.mode.${mode}.name`)])}
            onChange={(mode) => set({ mode })}
          />
        </div>

        <div className="flex items-center gap-1">
          <span className="mr-2 font-medium text-sm">{t("routes.model.label")}</span>
          <ModelPicker
            routes={status.routes}
            label={t("routes.model.label")}
            value={model ?? ""}
            fallbackName={model ?? t("home.assistants.unset")}
            onChange={(model) => set({ model })}
          />
          {model && (
            <IconButton label={t("home.assistants.unset")} onClick={() => set({ model: undefined })}>
              <X />
            </IconButton>
          )}
        </div>

        <Checkbox
          label={t("home.assistants.someSkills")}
          checked={skills !== undefined}
          onChange={(some) => setSkills(some ? "" : undefined)}
        />
        {skills !== undefined && (
          <Field label={t("home.assistants.skills")} hint={t("home.assistants.skillsHint")}>
            {(control) => <input {...control} value={skills} onChange={({ target }) => setSkills(target.value)} />}
          </Field>
        )}

        <FailureNotice failure={saving.failure} />
        <div className="flex justify-end gap-2">
          <Button onClick={close}>{t("common.cancel")}</Button>
          <Button type="submit" tone="primary" disabled={saving.busy || !name.trim()}>
            {t("common.save")}
          </Button>
        </div>
      </form>
    </Modal>
  );
}

interface OptionalProps<Value> {
  label: string;
  value: Value | undefined;
  options: [value: Value, name: string][];
  onChange(value: Value | undefined): void;
}

function Optional<Value extends string>({ label, value, options, onChange }: OptionalProps<Value>): ReactNode {
  const names = new Map(options);
  if (value && !names.has(value)) names.set(value, value);

  return (
    <Field label={label}>
      {(control) => (
        <select
          {...control}
          value={value ?? ""}
          onChange={({ target }) => onChange((target.value as Value) || undefined)}
        >
          <option value="">{t("home.assistants.unset")}</option>
          {[...names].map(([option, name]) => (
            <option key={option} value={option}>
              {name}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}
