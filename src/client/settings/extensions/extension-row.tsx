import type { ReactNode, SubmitEvent } from "react";
import type { ExtensionConfig, ExtensionInfo } from "../../../protocol/extensions.ts";
import { Button } from "../../controls/button.tsx";
import { Checkbox, Field } from "../../controls/fields.tsx";
import { Notice } from "../../controls/notice.tsx";
import { Switch } from "../../controls/switch.tsx";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { RemoveButton } from "../skills/remove-button.tsx";

interface RowProps {
  extension: ExtensionInfo;
  busy: boolean;
  onChange(config: ExtensionConfig): void;
  onRemove(): Promise<unknown>;
}

export function ExtensionRow({ extension, busy, onChange, onRemove }: RowProps): ReactNode {
  const word = useWords();
  const { name, source, path, state, config, error, warnings, tools, commands, flags, hooks, routes } = extension;
  const offers = {
    tools,
    commands: commands.map(({ name }) => `/${name}`),
    flags: flags.map(({ name }) => name),
    hooks,
    routes,
    skills: extension.skills,
    templates: extension.templates.map((name) => `/${name}`),
  };
  const granted = config.network || config.read.length + config.write.length + config.keys.length > 0;

  function save(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const lines = (field: string): string[] =>
      String(form.get(field))
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean);
    onChange({ ...config, read: lines("read"), write: lines("write"), keys: lines("keys") });
  }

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
        {(["tools", "commands", "flags", "hooks", "routes", "skills", "templates"] as const)
          .filter((kind) => offers[kind].length > 0)
          .map((kind) => (
            <p key={kind} className="text-muted text-xs">
              {t(`extensions.offers.${kind}`, { names: defuse(offers[kind].join(", ")) })}
            </p>
          ))}

        <details>
          <summary className="cursor-pointer text-muted">
            {t(granted ? "extensions.access.some" : "extensions.access.none")}
          </summary>
          <form onSubmit={save} className="mt-3 space-y-3">
            <Notice level="info">{t("extensions.access.caution")}</Notice>
            {(["network", "critical"] as const).map((field) => (
              <Checkbox
                key={field}
                label={t(`extensions.access.${field}`)}
                checked={config[field]}
                onChange={(on) => onChange({ ...config, [field]: on })}
              />
            ))}
            {(["read", "write", "keys"] as const).map((field) => (
              <Field
                key={`${field} ${config[field]}`}
                label={t(`extensions.access.${field}`)}
                hint={t(field === "keys" ? "extensions.access.keysHint" : "extensions.access.pathsHint")}
              >
                {(control) => (
                  <textarea
                    {...control}
                    name={field}
                    rows={2}
                    spellCheck={false}
                    defaultValue={config[field].join("\n")}
                  />
                )}
              </Field>
            ))}
            <Button type="submit">{t("extensions.access.save")}</Button>
          </form>
        </details>
      </fieldset>
    </li>
  );
}
