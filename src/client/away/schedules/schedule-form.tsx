import type { ReactNode } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { Mode } from "../../../protocol/permission.ts";
import type { Schedule, TriggerInput } from "../../../protocol/schedules.ts";
import { routesFor } from "../../composer/agents/offer.ts";
import { whyBroken } from "../../composer/broken.ts";
import { ModelPicker } from "../../composer/model-picker.tsx";
import { Button } from "../../controls/button.tsx";
import { Checkbox, Field } from "../../controls/fields.tsx";
import { Form, FormFailure } from "../../controls/form.tsx";
import { Modal } from "../../controls/modal.tsx";
import { Notice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useKept } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { usePreferences } from "../../state/stored.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { FolderPicker } from "../../views/folder-picker.tsx";
import { TriggerField } from "./trigger-field.tsx";
import { OWN_ZONE, toInput, writeRules } from "./wording.ts";

interface FormProps {
  status: Status;
  /** The one to edit. */
  schedule?: Schedule;
  onClose(savedId?: string): void;
}

interface Typed {
  prompt: string;
  name: string;
  workspace?: string;
  agentId?: string;
  wantedMode: Mode;
  model?: string;
  draft: boolean;
  dollars: string;
  allowed: string;
  /** Unless it is edited, a schedule keeps its trigger, and so its next time. */
  edited?: TriggerInput;
}

function startOf(schedule: Schedule | undefined, { defaultMode }: Status): Typed {
  return {
    prompt: schedule?.prompt ?? "",
    name: schedule?.name ?? "",
    workspace: schedule ? schedule.workspace : usePreferences.getState().workspace,
    agentId: schedule?.agent,
    wantedMode: schedule?.mode ?? defaultMode,
    model: schedule?.model,
    draft: schedule?.draft ?? false,
    dollars: String(schedule?.budget?.dollars ?? ""),
    allowed: writeRules(schedule?.allow),
  };
}

export function ScheduleForm({ status, schedule, onClose }: FormProps): ReactNode {
  const word = useWords();
  const [typed = startOf(schedule, status), setTyped] = useKept<Typed>(`schedule.${schedule?.id}`);
  const set = (part: Partial<Typed>): void => setTyped({ ...typed, ...part });
  const { prompt, name, workspace, agentId, wantedMode, model, draft, dollars, allowed, edited } = typed;
  const trigger = edited ?? (schedule ? toInput(schedule.trigger) : { when: "", timeZone: OWN_ZONE });
  const saving = useAction();
  const agent = status.agents.find(({ id }) => id === agentId) ?? (agentId ? undefined : status.agents[0]);
  const broken = whyBroken(status, { agent: agentId, model });
  const modes = agent?.modes ?? [wantedMode];
  const mode = modes.includes(wantedMode) ? wantedMode : "default";

  function pickAgent(id: string): void {
    if (id === agent?.id) return;
    // Not every agent can use every model.
    set({ agentId: id, model: undefined });
  }

  async function save(): Promise<void> {
    const allow = allowed.split("\n").flatMap((line) => {
      const [, tool, match] = /^\s*([^:]*[^:\s])\s*(?::\s*(.*\S)?)?/.exec(line) ?? [];
      return tool ? { tool, match, decision: "allow" as const } : [];
    });
    const budget = { ...schedule?.budget, dollars: dollars ? Number(dollars) : undefined };
    const body = {
      name: name.trim() || undefined,
      prompt,
      workspace,
      agent: agentId,
      mode,
      model,
      allow,
      budget,
      draft: draft && !!workspace,
    };
    const saved = await (schedule
      ? call("changeSchedule", {
          params: { scheduleId: schedule.id },
          body: { ...body, workspace: workspace ?? null, model: model ?? null, trigger: edited },
        })
      : call("addSchedule", { body: { ...body, trigger } }));
    close(saved.id);
  }

  function close(savedId?: Parameters<typeof onClose>[0]): void {
    setTyped(undefined);
    onClose(savedId);
  }

  return (
    <Modal title={t(schedule ? "schedules.edit" : "schedules.add")} onClose={() => close()}>
      <Form failure={saving.failure} onSubmit={() => saving.run(save)} className="flex flex-col gap-4">
        <Field name="prompt" label={t("schedules.task")} hint={t("schedules.taskHint")}>
          {(control) => (
            <textarea
              {...control}
              required
              rows={3}
              value={prompt}
              onChange={({ target }) => set({ prompt: target.value })}
            />
          )}
        </Field>
        <TriggerField value={trigger} onChange={(edited) => set({ edited })} />

        <div className="flex flex-wrap items-center gap-x-2 gap-y-1 *:first:-ml-2">
          <FolderPicker value={workspace} recent={status.recentFolders} onChange={(workspace) => set({ workspace })} />
          {!agent?.ownModels && (
            <ModelPicker
              routes={agent ? routesFor(agent, status.routes) : status.routes}
              label={t("routes.model.label")}
              value={model ?? ""}
              fallbackName={model ?? t("schedules.defaultModel")}
              onChange={(model) => set({ model })}
            />
          )}
          {!workspace && <p className="w-full pt-0.5 text-faint text-xs">{t("schedules.noFolder")}</p>}
        </div>
        {model && broken && <Notice level="warning">{defuse(broken)}</Notice>}
        {workspace && <Checkbox label={t("drafts.schedule")} checked={draft} onChange={(draft) => set({ draft })} />}
        <div className="flex gap-3 max-sm:flex-col">
          <Field label={t("home.agent")} hint={agent?.problem && word(agent.problem, "message")}>
            {(control) => (
              <select {...control} value={agent?.id ?? agentId} onChange={({ target }) => pickAgent(target.value)}>
                {!agent && <option>{agentId}</option>}
                {status.agents.map(({ id, name }) => (
                  <option key={id} value={id}>
                    {name}
                  </option>
                ))}
              </select>
            )}
          </Field>
          <Field label={t("composer.mode.label")} hint={t("schedules.modeHint")}>
            {(control) => (
              <select {...control} value={mode} onChange={({ target }) => set({ wantedMode: target.value as Mode })}>
                {modes.map((option) => (
                  <option key={option} value={option}>
                    {t(`composer.mode.${option}.name`)}
                  </option>
                ))}
              </select>
            )}
          </Field>
        </div>

        <details open={Boolean(schedule)} className="text-sm">
          <summary className="finger-room w-fit cursor-pointer text-muted">{t("schedules.more")}</summary>
          <div className="mt-3 flex flex-col gap-4">
            <div className="flex gap-3 max-sm:flex-col">
              <Field name="name" label={t("schedules.name")}>
                {(control) => (
                  <input
                    {...control}
                    maxLength={150}
                    value={name}
                    onChange={({ target }) => set({ name: target.value })}
                  />
                )}
              </Field>
              <Field name="budget" label={t("schedules.budget")}>
                {(control) => (
                  <input
                    {...control}
                    type="number"
                    min={0.01}
                    step="any"
                    value={dollars}
                    onChange={({ target }) => set({ dollars: target.value })}
                  />
                )}
              </Field>
            </div>
            <Field name="allow" label={t("schedules.allow")} hint={t("schedules.allowHint")}>
              {(control) => (
                <textarea
                  {...control}
                  rows={2}
                  value={allowed}
                  onChange={({ target }) => set({ allowed: target.value })}
                />
              )}
            </Field>
          </div>
        </details>

        <div className="dialog-buttons mt-0 flex-col items-stretch border-t py-3">
          <FormFailure />
          <div className="flex justify-end gap-2">
            <Button onClick={() => close()}>{t("common.cancel")}</Button>
            <Button type="submit" tone="primary" disabled={saving.busy || !prompt.trim()}>
              {t("common.save")}
            </Button>
          </div>
        </div>
      </Form>
    </Modal>
  );
}
