import type { ReactNode } from "react";
import type { Status } from "../../protocol/api.ts";
import type { Permissions } from "../../protocol/config.ts";
import { MODES } from "../composer/mode-picker.tsx";
import { Checkbox } from "../controls/fields.tsx";
import { Form, NumberField, SaveRow } from "../controls/form.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { Loading } from "../controls/placeholders.tsx";
import { call } from "../state/connection/api.ts";
import { useEdit, useStored } from "../state/edits.ts";
import { refreshStatus } from "../state/host.ts";
import { t } from "../text/translate.ts";
import { GrantList } from "./grants.tsx";
import { Group } from "./parts.tsx";
import { RuleList } from "./rule-list.tsx";

export function PermissionSettings({ status }: { status: Status }): ReactNode {
  const { value, failure, refresh } = useStored(getPermissions);
  if (!value) return failure ? <FailureNotice failure={failure} /> : <Loading />;

  return (
    <div className="space-y-4">
      <Group title={t("permissions.grants.title")} text={t("permissions.grants.text")}>
        <GrantList folders={status.recentFolders} />
      </Group>
      <PermissionForm refresh={refresh} stored={value} confined={status.sandbox.kind !== "none"} />
    </div>
  );
}

interface FormProps {
  stored: Permissions;
  confined: boolean;
  refresh(): Promise<void>;
}

function PermissionForm({ stored, confined, refresh }: FormProps): ReactNode {
  const edit = useEdit("permissions", stored, { save, refresh });
  const { draft, change } = edit;
  const { rules, approvals, sandbox } = draft;

  return (
    <Form failure={edit.failure} onSubmit={edit.save} className="space-y-4">
      <Group title={t("permissions.mode.title")} text={t("permissions.mode.text")}>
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

      <Group title={t("permissions.rules.title")} text={t("permissions.rules.text")}>
        <RuleList rules={rules} onChange={(changed) => change({ rules: changed })} />
      </Group>

      <Group title={t("permissions.limits.title")} text={t("permissions.limits.text")}>
        <div className="flex gap-4 max-sm:flex-col">
          <NumberField
            name="approvals.timeoutSeconds"
            placeholder={t("permissions.limits.never")}
            label={t("permissions.limits.timeout")}
            value={approvals.timeoutSeconds}
            onChange={(seconds) => change({ approvals: { ...approvals, timeoutSeconds: seconds ?? null } })}
          />
          <NumberField
            name="approvals.closeGraceSeconds"
            placeholder={t("permissions.limits.never")}
            label={t("permissions.limits.grace")}
            value={approvals.closeGraceSeconds}
            onChange={(seconds) => change({ approvals: { ...approvals, closeGraceSeconds: seconds ?? null } })}
          />
        </div>
      </Group>

      <Group title={t("permissions.unconfined.title")} text={t("permissions.unconfined.text")}>
        <Checkbox
          label={t("permissions.unconfined.ask")}
          checked={sandbox.askWhenUnconfined}
          onChange={(askWhenUnconfined) => change({ sandbox: { ...sandbox, askWhenUnconfined } })}
        />
        <p className="text-faint text-xs">
          {t(confined ? "permissions.unconfined.notHere" : "permissions.unconfined.here")}
        </p>
      </Group>

      <SaveRow edit={edit} savedText={t("permissions.saved")} />
    </Form>
  );
}

async function save(draft: Permissions, base: Permissions): Promise<void> {
  const rules = draft.rules.map((rule) => ({
    ...rule,
    tool: rule.tool.trim(),
    match: rule.match?.trim() || undefined,
  }));
  await call("savePermissions", { body: { ...draft, rules, base } });
  await refreshStatus();
}

function getPermissions(): Promise<Permissions> {
  return call("getPermissions");
}
