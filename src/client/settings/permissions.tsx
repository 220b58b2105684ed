import { type ReactNode, type SubmitEvent, useState } from "react";
import type { Status } from "../../protocol/api.ts";
import type { Permissions } from "../../protocol/config.ts";
import { MODES } from "../composer/mode-picker.tsx";
import { Button } from "../controls/button.tsx";
import { Checkbox, Field } from "../controls/fields.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { Loading } from "../controls/placeholders.tsx";
import { call } from "../state/connection/api.ts";
import { refreshStatus } from "../state/host.ts";
import { useAction, useLoaded } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { GrantList } from "./grants.tsx";
import { RuleList } from "./rule-list.tsx";

export function PermissionSettings({ status }: { status: Status }): ReactNode {
  const { value, failure } = useLoaded(getPermissions);
  if (!value) return failure ? <FailureNotice failure={failure} /> : <Loading />;

  return (
    <div className="space-y-4">
      <Group name="grants">
        <GrantList folders={status.recentFolders} />
      </Group>
      <Form stored={value} confined={status.sandbox.kind !== "none"} />
    </div>
  );
}

function Form({ stored, confined }: { stored: Permissions; confined: boolean }): ReactNode {
  const [base, setBase] = useState(stored);
  const [draft, setDraft] = useState(stored);
  const [progress, setProgress] = useState<"unsaved" | "saved">();
  const action = useAction();
  const { rules, approvals, sandbox } = draft;

  function change(part: Partial<Permissions>): void {
    setDraft({ ...draft, ...part });
    setProgress("unsaved");
  }

  function save(event: SubmitEvent): void {
    event.preventDefault();
    const trimmed = rules.map((rule) => ({ ...rule, tool: rule.tool.trim(), match: rule.match?.trim() || undefined }));
    void action.run(async () => {
      const saved = await call("savePermissions", { body: { ...draft, rules: trimmed, base } });
      setBase(saved);
      setDraft(saved);
      setProgress("saved");
      await refreshStatus();
    });
  }

  return (
    <form onSubmit={save} className="space-y-4">
      <Group name="mode">
        <select
          aria-label={t("permissions.mode.title")}
          className="input"
          value={draft.defaultMode ?? ""}
          onChange={({ target }) => change({ defaultMode: MODES.find((mode) => mode === target.value) })}
        >
          <option value="">{t("permissions.mode.usual")}</option>
          {MODES.map((mode) => (
            <option key={mode} value={mode}>
              {t(`composer.mode.${mode}.name`)}
            </option>
          ))}
        </select>
      </Group>

      <Group name="rules">
        <RuleList rules={rules} onChange={(changed) => change({ rules: changed })} />
      </Group>

      <Group name="limits">
        <div className="flex gap-4 max-sm:flex-col">
          <Limit
            label={t("permissions.limits.timeout")}
            value={approvals.timeoutSeconds}
            least={1}
            onChange={(timeoutSeconds) => change({ approvals: { ...approvals, timeoutSeconds } })}
          />
          <Limit
            label={t("permissions.limits.grace")}
            value={approvals.closeGraceSeconds}
            least={0}
            onChange={(closeGraceSeconds) => change({ approvals: { ...approvals, closeGraceSeconds } })}
          />
        </div>
      </Group>

      <Group name="unconfined">
        <Checkbox
          label={t("permissions.unconfined.ask")}
          checked={sandbox.askWhenUnconfined}
          onChange={(askWhenUnconfined) => change({ sandbox: { ...sandbox, askWhenUnconfined } })}
        />
        <p className="text-faint text-xs">
          {t(confined ? "permissions.unconfined.notHere" : "permissions.unconfined.here")}
        </p>
      </Group>

      <FailureNotice failure={action.failure} />
      <div className="flex items-center justify-end gap-3">
        <span role="status" className="text-muted text-sm">
          {progress && t(`permissions.${progress}`)}
        </span>
        <Button type="submit" tone="primary" disabled={action.busy || progress !== "unsaved"}>
          {t("common.save")}
        </Button>
      </div>
    </form>
  );
}

type GroupName = "grants" | "mode" | "rules" | "limits" | "unconfined";

function Group({ name, children }: { name: GroupName; children: ReactNode }): ReactNode {
  return (
    <section className="space-y-3 rounded-xl border bg-surface p-4">
      <div>
        <h3 className="font-medium">{t(`permissions.${name}.title`)}</h3>
        <p className="text-muted text-sm">{t(`permissions.${name}.text`)}</p>
      </div>
      {children}
    </section>
  );
}

interface LimitProps {
  label: string;
  /** Null, for an empty field, is no limit. */
  value: number | null;
  least: number;
  onChange(value: number | null): void;
}

function Limit({ label, value, least, onChange }: LimitProps): ReactNode {
  return (
    <Field label={label}>
      {(control) => (
        <input
          {...control}
          type="number"
          min={least}
          step="any"
          placeholder={t("permissions.limits.never")}
          value={value ?? ""}
          onChange={({ target }) => onChange(target.value === "" ? null : target.valueAsNumber)}
        />
      )}
    </Field>
  );
}

function getPermissions(): Promise<Permissions> {
  return call("getPermissions");
}
