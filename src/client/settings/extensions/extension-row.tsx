import type { ReactNode } from "react";
import { listOffers } from "../../../protocol/extension-offers.ts";
import type { ExtensionConfig, ExtensionInfo } from "../../../protocol/extensions.ts";
import { Checkbox } from "../../controls/fields.tsx";
import { Form, filledLines, LinesField, NumberField, SaveRow } from "../../controls/form.tsx";
import { Notice } from "../../controls/notice.tsx";
import { Switch } from "../../controls/switch.tsx";
import { call } from "../../state/connection/api.ts";
import { useEdit } from "../../state/edits.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { RemoveButton } from "../skills/remove-button.tsx";

const LISTS = ["read", "write", "keys"] as const;

interface RowProps {
  extension: ExtensionInfo;
  busy: boolean;
  onChange(config: ExtensionConfig): void;
  onRemove(): Promise<unknown>;
  refresh(): Promise<void>;
}

export function ExtensionRow({ extension, busy, onChange, onRemove, refresh }: RowProps): ReactNode {
  const word = useWords();
  const { name, source, path, state, config, error, warnings } = extension;
  const granted = config.network || config.read.length + config.write.length + config.keys.length > 0;

  const { read, write, keys, timeoutSeconds } = config;
  const edit = useEdit(
    `extension.${extension.key}`,
    { read, write, keys, timeoutSeconds },
    {
      save(draft, base) {
        const lists = Object.fromEntries(LISTS.map((key) => [key, filledLines(draft[key])]));
        const wanted = { ...config, timeoutSeconds: draft.timeoutSeconds, ...lists };
        return call("configureExtension", {
          body: {
            key: extension.key,
            config: wanted,
            base: { ...config, ...base, timeoutSeconds: base.timeoutSeconds },
          },
        });
      },
      refresh,
    },
  );

  return (
    <li className="px-4 py-3 text-sm wrap-anywhere">
      <fieldset aria-label={name} disabled={busy} className="min-w-0 space-y-2">
        <div className="flex items-center gap-2">
          <span className="min-w-0 font-medium">{defuse(name)}</span>
          <span title={path} className="shrink-0 rounded-md bg-hover px-1.5 py-0.5 text-muted text-xs">
            {t(`skills.source.${source}`)}
          </span>
          {state !== "on" && state !== "off" && (
            <span className={`shrink-0 text-xs ${state === "partial" ? "text-muted" : "text-danger"}`}>
              {t(`extensions.state.${state}`)}
            </span>
          )}
          <Switch label={defuse(name)} on={config.enabled} onChange={(enabled) => onChange({ ...config, enabled })} />
          {source === "home" && <RemoveButton name={name} remove={onRemove} />}
        </div>

        {error && <Notice level="error">{t("extensions.failed", { error: defuse(word(extension, "error")) })}</Notice>}
        {state === "idle" && <Notice level="warning">{t("extensions.idle")}</Notice>}
        {warnings.length > 0 && (
          <Notice level="warning">
            {defuse(warnings.map((_, index) => word(extension, "warnings", index)).join("\n"))}
          </Notice>
        )}
        {listOffers(extension).map(([kind, names]) => (
          <p key={kind} className="text-muted text-xs">
            {t(`extensions.offers.${kind}`, { names: defuse(names.join(", ")) })}
          </p>
        ))}

        <details>
          <summary className="cursor-pointer text-muted">
            {t(granted ? "extensions.access.some" : "extensions.access.none")}
          </summary>
          <Form failure={edit.failure} onSubmit={edit.save} className="mt-3 space-y-3">
            <Notice level="info">{t("extensions.access.caution")}</Notice>
            {(["network", "critical"] as const).map((field) => (
              <Checkbox
                key={field}
                label={t(`extensions.access.${field}`)}
                checked={config[field]}
                onChange={(on) => onChange({ ...config, [field]: on })}
              />
            ))}
            {LISTS.map((key) => (
              <LinesField
                key={key}
                name={`config.${key}`}
                label={t(`extensions.access.${key}`)}
                hint={t(key === "keys" ? "extensions.access.keysHint" : "extensions.access.pathsHint")}
                value={edit.draft[key]}
                onChange={(lines) => edit.change({ [key]: lines })}
              />
            ))}
            <NumberField
              name="config.timeoutSeconds"
              label={t("moreSettings.extensionTimeout")}
              hint={t("moreSettings.extensionTimeoutHint")}
              value={edit.draft.timeoutSeconds}
              onChange={(seconds) => edit.change({ timeoutSeconds: seconds })}
            />
            <SaveRow edit={edit} />
          </Form>
        </details>
      </fieldset>
    </li>
  );
}
