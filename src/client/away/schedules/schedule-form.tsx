import { type ReactNode, type SubmitEvent, useState } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { Mode } from "../../../protocol/permission.ts";
import type { Schedule, TriggerInput } from "../../../protocol/schedules.ts";
import { routesFor } from "../../composer/agents/offer.ts";
import { ModelPicker } from "../../composer/model-picker.tsx";
import { Button } from "../../controls/button.tsx";
import { Checkbox, Field } from "../../controls/fields.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useKept } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { usePreferences } from "../../state/stored.ts";
import { t } from "../../text/translate.ts";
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

export function ScheduleForm({ status, schedule, onClose }: FormProps): ReactNode {
  const word = useWords();
  const [prompt = schedule?.prompt ?? "", setPrompt] = useKept<string>(`schedule.${schedule?.id}`);
  const [name, setName] = useState(schedule?.name ?? "");
  const [workspace, setWorkspace] = useState(schedule ? schedule.workspace : usePreferences.getState().workspace);
  const [agentId, setAgentId] = useState(schedule?.agent);
  const [wantedMode, setMode] = useState<Mode>(schedule?.mode ?? status.defaultMode);
  const [model, setModel] = useState(schedule?.model);
  const [draft, setDraft] = useState(schedule?.draft ?? false);
  const [dollars, setDollars] = useState(String(schedule?.budget?.dollars ?? ""));
  const [allowed, setAllowed] = useState(writeRules(schedule?.allow));
  // Unless it is edited, a schedule keeps its trigger, and so its next time.
  const [edited, setEdited] = useState<TriggerInput>();
  const trigger = edited ?? (schedule ? toInput(schedule.trigger) : { when: "", timeZone: OWN_ZONE });
  const saving = useAction();
  const agent = status.agents.find(({ id }) => id === agentId) ?? (agentId ? undefined : status.agents[0]);
  const modes = agent?.modes ?? [wantedMode];
  const mode = modes.includes(wantedMode) ? wantedMode : "default";

  function pickAgent(id: string): void {
    if (id === agent?.id) return;
    setAgentId(id);
    // Not every agent can use every model.
    setModel(undefined);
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
    setPrompt(undefined);
    onClose(savedId);
  }

  function submit(event: SubmitEvent): void {
    // The folder picker's own form is inside this one, as React sees it.
    if (event.target !== event.currentTarget) return;
    event.preventDefault();
    void saving.run(save);
  }

  return (
    <Modal title={t(schedule ? "schedules.edit" : "schedules.add")} onClose={() => close()}>
      <form onSubmit={submit} className="flex flex-col gap-4">
        <Field label={t("schedules.task")} hint={t("schedules.taskHint")}>
          {(control) => (
            <textarea
              {...control}
              required
              rows={3}
              value={prompt}
              onChange={({ target }) => setPrompt(target.value)}
            />
          )}
        </Field>
        <TriggerField value={trigger} onChange={setEdited} />

        <div className="flex flex-wrap items-center gap-x-2 gap-y-1 *:first:-ml-2">
          <FolderPicker value={workspace} recent={status.recentFolders} onChange={setWorkspace} />
          {!agent?.ownModels && (
            <ModelPicker
              routes={agent ? routesFor(agent, status.routes) : status.routes}
              label={t("routes.model.label")}
              value={model ?? ""}
              fallbackName={model ?? t("schedules.defaultModel")}
              onChange={setModel}
            />
          )}
          {!workspace && <p className="w-full pt-0.5 text-faint text-xs">{t("schedules.noFolder")}</p>}
        </div>
        {workspace && <Checkbox label={t("drafts.schedule")} checked={draft} onChange={setDraft} />}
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
              <select {...control} value={mode} onChange={({ target }) => setMode(target.value as Mode)}>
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
          <summary className="w-fit cursor-pointer text-muted">{t("schedules.more")}</summary>
          <div className="mt-3 flex flex-col gap-4">
            <div className="flex gap-3 max-sm:flex-col">
              <Field label={t("schedules.name")}>
                {(control) => (
                  <input {...control} maxLength={150} value={name} onChange={({ target }) => setName(target.value)} />
                )}
              </Field>
              <Field label={t("schedules.budget")}>
                {(control) => (
                  <input
                    {...control}
                    type="number"
                    min={0.01}
                    step="any"
                    value={dollars}
                    onChange={({ target }) => setDollars(target.value)}
                  />
                )}
              </Field>
            </div>
            <Field label={t("schedules.allow")} hint={t("schedules.allowHint")}>
              {(control) => (
                <textarea {...control} rows={2} value={allowed} onChange={({ target }) => setAllowed(target.value)} />
              )}
            </Field>
          </div>
        </details>

        <div className="-bottom-5 -mb-5 sticky -mx-5 space-y-3 border-t bg-surface px-5 py-3">
          <FailureNotice failure={saving.failure} />
          <div className="flex justify-end gap-2">
            <Button onClick={() => close()}>{t("common.cancel")}</Button>
            <Button type="submit" tone="primary" disabled={saving.busy || !prompt.trim()}>
              {t("common.save")}
            </Button>
          </div>
        </div>
      </form>
    </Modal>
  );
}
