import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { Assistant } from "../../../protocol/config.ts";
import type { SkillCommand } from "../../../protocol/skills.ts";
import { missingSkills, whyBroken } from "../../composer/broken.ts";
import { ModelPicker } from "../../composer/model-picker.tsx";
import { Button, IconButton } from "../../controls/button.tsx";
import { Checkbox, Field, useFieldError } from "../../controls/fields.tsx";
import { Form, FormFailure } from "../../controls/form.tsx";
import { Modal } from "../../controls/modal.tsx";
import { Notice } from "../../controls/notice.tsx";
import { useKept } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";

interface FormProps {
  status: Status;
  initial?: Assistant & { name: string };
  /** The skills that there are, once that is known. */
  offered?: SkillCommand[];
  onSave(assistant: Assistant): Promise<void>;
  onClose(): void;
}

export function AssistantForm({ status, initial, offered, onSave, onClose }: FormProps): ReactNode {
  const [kept, setValues] = useKept<Assistant>(`assistant.${initial?.name ?? ""}`);
  const values: Assistant = kept ?? initial ?? {};
  const saving = useAction();

  const { name = "", description, instructions, agent, model, mode, skills } = values;
  const broken = whyBroken(status, values);
  const modes = (status.agents.find(({ id }) => id === agent) ?? status.agents[0])?.modes ?? [];
  const set = (part: Assistant): void => setValues({ ...values, ...part });

  async function save(): Promise<void> {
    await onSave({ name, description, instructions, agent, model, mode, skills, off: values.off });
    setValues(undefined);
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
      <Form
        failure={saving.failure}
        nameOf={(path) => path.split(".").at(-1) ?? path}
        onSubmit={() => saving.run(save)}
        className="flex flex-col gap-4"
      >
        <Field name="name" label={t("home.assistants.name")}>
          {(control) => (
            <input {...control} maxLength={100} value={name} onChange={({ target }) => set({ name: target.value })} />
          )}
        </Field>
        <Field name="description" label={t("home.assistants.about")}>
          {(control) => (
            <input
              {...control}
              maxLength={500}
              value={description ?? ""}
              onChange={({ target }) => set({ description: target.value || undefined })}
            />
          )}
        </Field>
        <Field
          name="instructions"
          label={t("home.assistants.instructions")}
          hint={t("home.assistants.instructionsHint")}
        >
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

        {broken && <Notice level="warning">{defuse(broken)}</Notice>}

        <Checkbox
          label={t("home.assistants.someSkills")}
          checked={skills !== undefined}
          onChange={(some) => set({ skills: some ? [] : undefined })}
        />
        {skills && offered && <SkillChoice offered={offered} value={skills} onChange={(skills) => set({ skills })} />}

        <FormFailure />
        <div className="dialog-buttons">
          <Button onClick={close}>{t("common.cancel")}</Button>
          <Button type="submit" tone="primary" disabled={saving.busy || !name.trim()}>
            {t("common.save")}
          </Button>
        </div>
      </Form>
    </Modal>
  );
}

interface SkillChoiceProps {
  offered: SkillCommand[];
  value: string[];
  onChange(names: string[]): void;
}

function SkillChoice({ offered, value, onChange }: SkillChoiceProps): ReactNode {
  const [{ name }, error] = useFieldError("skills");
  const same = (one: string) => (other: string) => one.toLowerCase() === other.toLowerCase();
  const missing = missingSkills(value, offered);
  const rows = [...missing, ...offered.map((skill) => skill.name)];

  return (
    <fieldset name={name} aria-label={t("home.assistants.skills")} className="min-w-0 space-y-1.5">
      <div className="max-h-48 space-y-2 overflow-y-auto rounded-lg border p-3 wrap-anywhere">
        {rows.map((skill) => (
          <Checkbox
            key={skill}
            label={defuse(missing.includes(skill) ? t("uses.missing", { name: skill }) : skill)}
            checked={value.some(same(skill))}
            onChange={(on) => onChange(on ? [...value, skill] : value.filter((other) => !same(skill)(other)))}
          />
        ))}
        {rows.length === 0 && <p className="text-faint text-sm">{t("uses.noSkills")}</p>}
      </div>
      {error}
      <p className="text-faint text-xs">{t("home.assistants.skillsHint")}</p>
    </fieldset>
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
