import { type ReactNode, useCallback, useState } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { Added, SkillInfo } from "../../../protocol/skills.ts";
import { commandName } from "../../composer/addon-commands.ts";
import { useTrustRevision } from "../../composer/trust/state.ts";
import { FailureNotice, Notice } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { Switch } from "../../controls/switch.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { FolderScope, useFolderScope } from "../folder-scope.tsx";
import { TrustedFolders } from "../trusted-folders.tsx";
import { AddForm } from "./add-form.tsx";
import { RemoveButton } from "./remove-button.tsx";

export function SkillSettings({ status }: { status: Status }): ReactNode {
  const scope = useFolderScope(status);
  const { folder } = scope;
  const [changes, setChanges] = useState(0);
  const load = useCallback(() => call("listSkills", { query: { folder } }), [folder]);
  const { value, failure } = useLoaded(load, changes + useTrustRevision());
  const action = useAction();

  const refresh = (): void => setChanges((count) => count + 1);

  async function show(adding: Promise<Added>): Promise<string[]> {
    const { names } = await adding;
    refresh();
    return names;
  }

  return (
    <div className="space-y-6">
      <AddForm
        label={t("skills.add.label")}
        hint={t("skills.add.hint")}
        onAdd={(source, replace) => show(call("addSkills", { body: { source, replace } }))}
        onUpload={(file, replace) =>
          show(
            call("uploadSkills", {
              query: { name: file.name, replace: `${replace}` },
              body: { stream: file.stream() },
            }),
          )
        }
      />
      <FolderScope {...scope} />
      <FailureNotice failure={action.failure ?? failure} />
      {!value && !failure && <Loading />}

      {value &&
        (["skill", "template"] as const).map((kind) => (
          <section key={kind} className="space-y-2">
            <h3 className="font-medium text-sm">{t(`skills.${kind}.title`)}</h3>
            <ul className="divide-y rounded-xl border bg-surface">
              {value.items
                .filter((item) => item.kind === kind)
                .map((item) => (
                  <SkillRow
                    key={item.path}
                    skill={item}
                    onSwitch={(on) =>
                      action.run(() => call("switchSkill", { body: { path: item.path, on } }).then(refresh))
                    }
                    onRemove={() => call("removeSkill", { query: { name: item.path } }).then(refresh)}
                  />
                ))}
              {!value.items.some((item) => item.kind === kind && item.source !== "built-in") && (
                <li className="px-4 py-3 text-faint text-sm">{t(`skills.${kind}.none`)}</li>
              )}
            </ul>
            <p className="text-muted text-xs wrap-anywhere">
              {t(`skills.${kind}.where`, { folder: value.folders[`${kind}s`] })}
            </p>
          </section>
        ))}

      <TrustedFolders />
    </div>
  );
}

interface RowProps {
  skill: SkillInfo;
  onSwitch(on: boolean): void;
  onRemove(): Promise<unknown>;
}

function SkillRow({ skill, onSwitch, onRemove }: RowProps): ReactNode {
  const word = useWords();
  const { description, path, source, state, winner, findings } = skill;
  const name = defuse(`/${commandName(skill)}`);
  const on = state !== "off";
  const folder = path.replace(/[^\\/]*$/, "");

  return (
    <li className="space-y-1.5 px-4 py-3 text-sm wrap-anywhere">
      <div className="flex items-center gap-2">
        <span className="min-w-0 font-medium font-mono">{name}</span>
        <span className="shrink-0 rounded-md bg-hover px-1.5 py-0.5 text-muted text-xs">
          {t(`skills.source.${source}`)}
        </span>
        {state === "broken" && <span className="shrink-0 text-danger text-xs">{t("skills.broken")}</span>}
        <Switch label={name} on={on} onChange={onSwitch} />
        {skill.kind === "skill" && source === "home" && <RemoveButton name={name} remove={onRemove} />}
      </div>
      {description && <p className="text-muted">{defuse(word(skill, "description"))}</p>}
      <p className="font-mono text-faint text-xs">{defuse(path)}</p>

      {winner && <Notice level="warning">{t("skills.shadowed", { winner: defuse(winner) })}</Notice>}
      {findings.length > 0 && (
        <Notice level={state === "broken" ? "error" : "warning"}>
          {findings.map(({ file, line, level, ...finding }) => (
            <p key={`${file}:${line}:${finding.message}`}>
              <span className="font-medium">{t(`skills.level.${level}`)}</span>{" "}
              <span className="font-mono text-xs">{defuse(`${file.replace(folder, "")}:${line}`)}</span>{" "}
              {defuse(word(finding, "message"))}
            </p>
          ))}
        </Notice>
      )}
    </li>
  );
}
