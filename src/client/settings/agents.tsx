import { type ReactNode, useState } from "react";
import type { AgentConfig } from "../../protocol/acp.ts";
import type { AgentInfo, Status } from "../../protocol/api.ts";
import type { Agents } from "../../protocol/config.ts";
import type { Use } from "../../protocol/uses.ts";
import { Button } from "../controls/button.tsx";
import { CardToggle } from "../controls/card-toggle.tsx";
import { Checkbox } from "../controls/fields.tsx";
import { Form, FormFailure, filledLines, LinesField, SaveRow, TextField } from "../controls/form.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { Loading } from "../controls/placeholders.tsx";
import { Switch } from "../controls/switch.tsx";
import { ApiError, call } from "../state/connection/api.ts";
import { useEdit, useStored } from "../state/edits.ts";
import { refreshStatus } from "../state/host.ts";
import { isKept, useKept } from "../state/kept.ts";
import { t } from "../text/translate.ts";
import { removing, switchingOff, useChange, useConfirming } from "./confirming.tsx";
import { Group } from "./parts.tsx";

const LISTS = ["args", "hosts", "state"] as const;

const load = (): Promise<Agents> => call("getAgents");

/** Names only this one, so that the others stay as they are. */
function store(id: string, wanted: AgentConfig | undefined, base: AgentConfig | undefined): Promise<unknown> {
  const only = (config?: AgentConfig): Agents => ({ agents: config ? { [id]: config } : {} });
  return call("saveAgents", { body: { ...only(wanted), base: only(base) } });
}

export function AgentSettings({ status }: { status: Status }): ReactNode {
  const { value, failure, refresh } = useStored(load);
  if (!value) return failure ? <FailureNotice failure={failure} /> : <Loading />;

  const configs = new Map(Object.entries(value.agents));
  const ids = [...new Set([...status.agents.map(({ id }) => id), ...configs.keys()])];
  // An agent keeps its place while it is switched off.
  const sorted = [...ids.filter(isOwn), ...ids.filter((id) => !isOwn(id)).sort()];
  const refreshAll = (): Promise<unknown> => Promise.all([refresh(), refreshStatus()]);

  return (
    <>
      <ul className="divide-y rounded-xl border bg-surface">
        {sorted.map((id) => (
          <AgentCard
            key={id}
            id={id}
            info={status.agents.find((agent) => agent.id === id)}
            config={configs.get(id)}
            refresh={refreshAll}
          />
        ))}
      </ul>
      <AddAgent taken={ids} refresh={refreshAll} />
    </>
  );
}

/** These two do not speak ACP, and have no entry in `agents`. */
function isOwn(id: string): id is "builtin" | "aionrs" {
  return id === "builtin" || id === "aionrs";
}

interface CardProps {
  id: string;
  /** Absent while it is switched off. */
  info?: AgentInfo;
  config?: AgentConfig;
  refresh(): Promise<unknown>;
}

function AgentCard({ id, info, config, refresh }: CardProps): ReactNode {
  const [open, setOpen] = useState(isKept(`agent.${id}`));
  const confirming = useConfirming();
  const name = info?.name ?? config?.name ?? id;
  const state = info ? (info.problem ? "unusable" : "ready") : "off";
  const affects = ({ agent }: Use): boolean => agent === id;
  const replace = (wanted?: AgentConfig) => () => store(id, wanted, config).then(refresh);

  function switchTo(on: boolean): Promise<void> {
    const { enabled: _, ...rest } = config ?? {};
    if (on) return confirming.run(replace(Object.keys(rest).length > 0 ? rest : undefined));
    return confirming.ask({ ...switchingOff(name), affects, work: replace({ ...rest, enabled: false }) });
  }

  return (
    <li aria-label={name}>
      <div className="flex items-center gap-3 pr-4">
        <CardToggle name={name} facts={[config?.command ?? (id !== name && id)]} open={open} onChange={setOpen}>
          <span
            className={`shrink-0 rounded-full px-2 py-0.5 text-xs ${state === "ready" ? "bg-accent-soft text-accent" : "bg-hover text-muted"}`}
          >
            {t(`agentSettings.${state}`)}
          </span>
        </CardToggle>
        {!isOwn(id) && <Switch label={t("agentSettings.turnOn", { name })} on={state !== "off"} onChange={switchTo} />}
      </div>
      <div className="px-4 pb-3 empty:hidden">
        <FailureNotice failure={confirming.failure} />
      </div>
      {open && (
        <div className="space-y-4 border-t p-4">
          <FailureNotice level="warning" failure={info?.problem} />
          {isOwn(id) ? (
            <p className="text-muted text-sm">{t(`agentSettings.${id}`)}</p>
          ) : (
            <AgentForm id={id} info={info} config={config} refresh={refresh} />
          )}
          {config && (
            <Button
              tone="quiet"
              onClick={() =>
                confirming.ask({ ...removing(name, t("agentSettings.removeText")), affects, work: replace() })
              }
            >
              {t("agentSettings.remove")}
            </Button>
          )}
        </div>
      )}
      {confirming.dialog}
    </li>
  );
}

function AgentForm({ id, info, config, refresh }: CardProps): ReactNode {
  const edit = useEdit<AgentConfig>(`agent.${id}`, config ?? {}, {
    save: (draft, base) => store(id, tidy(draft, base), config && base),
    refresh,
  });
  const { draft, change } = edit;

  return (
    <Form
      failure={edit.failure}
      nameOf={(path) => path.replace(`agents.${id}.`, "")}
      onSubmit={edit.save}
      className="space-y-4"
    >
      <TextField
        name="command"
        label={t("agentSettings.command")}
        hint={t("agentSettings.commandHint")}
        placeholder={t("agentSettings.usual")}
        value={draft.command ?? ""}
        onChange={(command) => change({ command })}
      />
      {LISTS.map((key) => (
        <LinesField
          key={key}
          name={key}
          label={t(`agentSettings.${key}`)}
          hint={t(key === "state" ? "agentSettings.stateHint" : "forms.onePerLine")}
          value={draft[key]}
          onChange={(lines) => change({ [key]: lines })}
        />
      ))}
      {(info?.signIn || edit.base.ownModels) && (
        <Checkbox
          label={t("agentSettings.ownModels")}
          checked={draft.ownModels ?? false}
          onChange={(on) => change({ ownModels: on || undefined })}
        />
      )}
      <SaveRow edit={edit} />
    </Form>
  );
}

/** A field that was emptied goes back to what the agent usually has. A list that was not touched stays as it is. */
function tidy(draft: AgentConfig, base: AgentConfig = {}): AgentConfig {
  const lists = LISTS.filter((key) => draft[key]?.join("\n") !== base[key]?.join("\n")).map((key) => {
    const lines = filledLines(draft[key]);
    return [key, lines.length > 0 ? lines : undefined];
  });
  return { ...draft, ...Object.fromEntries(lists), command: draft.command?.trim() || undefined };
}

function AddAgent({ taken, refresh }: { taken: string[]; refresh(): Promise<unknown> }): ReactNode {
  const [typed = { id: "" }, setTyped] = useKept<AgentConfig & { id: string }>("newAgent");
  const change = useChange();
  const { id, ...config } = typed;

  async function add(): Promise<void> {
    if (taken.includes(id.trim())) {
      const fields = [{ path: "id", code: "taken" } as const];
      throw new ApiError({ layer: "usage", code: "CONFLICT", message: "", fields });
    }
    await store(id.trim(), tidy(config), undefined);
    await refresh();
    setTyped(undefined);
  }

  return (
    <Group title={t("agentSettings.add")} text={t("agentSettings.addText")}>
      <Form
        aria-label={t("agentSettings.add")}
        failure={change.failure}
        nameOf={(path) => path.replace(`agents.${id.trim()}`, "").slice(path.startsWith("agents.") ? 1 : 0) || "id"}
        onSubmit={() => change.run(add)}
        className="space-y-4"
      >
        <div className="flex gap-4 max-sm:flex-col">
          <TextField
            required
            name="id"
            label={t("agentSettings.name")}
            value={id}
            onChange={(id) => setTyped({ ...typed, id })}
          />
          <TextField
            required
            name="command"
            label={t("agentSettings.command")}
            hint={t("agentSettings.commandHint")}
            value={config.command ?? ""}
            onChange={(command) => setTyped({ ...typed, command })}
          />
        </div>
        <LinesField
          name="args"
          label={t("agentSettings.args")}
          value={config.args}
          onChange={(args) => setTyped({ ...typed, args })}
        />
        <FormFailure />
        <div className="flex justify-end">
          <Button type="submit" tone="primary" disabled={change.busy}>
            {t("agentSettings.addButton")}
          </Button>
        </div>
      </Form>
    </Group>
  );
}
