import { type ReactNode, useCallback, useState } from "react";
import type { Status } from "../../../protocol/api.ts";
import { useTrustRevision } from "../../composer/trust/state.ts";
import { Button, Spinner } from "../../controls/button.tsx";
import { FailureNotice, Notice } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { FolderScope, useFolderScope } from "../folder-scope.tsx";
import { AddForm } from "../skills/add-form.tsx";
import { ExtensionRow } from "./extension-row.tsx";

export function ExtensionSettings({ status }: { status: Status }): ReactNode {
  const scope = useFolderScope(status);
  const workspace = scope.folder;
  const [changes, setChanges] = useState(0);
  const load = useCallback(() => call("listExtensions", { query: { workspace } }), [workspace]);
  const { value, failure } = useLoaded(load, changes + useTrustRevision());
  const action = useAction();
  const nameOf = (key: string): string => value?.extensions.find((extension) => extension.key === key)?.name ?? key;

  /** The host loads the extensions anew for the next listing, and the spinner covers that. */
  async function refresh(): Promise<void> {
    await load();
    setChanges((count) => count + 1);
  }

  function change(request: () => Promise<unknown>): void {
    void action.run(() => request().then(refresh));
  }

  async function add(source: string, replace: boolean): Promise<string[]> {
    const { names } = await call("addExtension", { body: { source, replace } });
    await refresh();
    return names;
  }

  return (
    <div className="space-y-4">
      <AddForm label={t("extensions.add.label")} hint={t("extensions.add.hint")} onAdd={add} />
      <FolderScope {...scope} />
      <FailureNotice failure={action.failure ?? failure} />
      {!value && !failure && <Loading />}

      {value && value.conflicts.length > 0 && (
        <Notice level="warning">
          {value.conflicts.map(({ kind, name, winner, loser }) => (
            <p key={`${kind} ${name} ${loser}`}>
              {defuse(
                t(`extensions.conflict.${kind}`, {
                  name,
                  loser: nameOf(loser),
                  winner: winner === null ? "Belay" : nameOf(winner),
                }),
              )}
            </p>
          ))}
        </Notice>
      )}

      <ul className="divide-y rounded-xl border bg-surface empty:hidden">
        {value?.extensions.map((extension) => (
          <ExtensionRow
            key={extension.key}
            extension={extension}
            busy={action.busy}
            refresh={refresh}
            onRemove={() => call("removeExtension", { query: { name: extension.key } }).then(refresh)}
            onChange={(config) =>
              change(() => call("configureExtension", { body: { key: extension.key, config, base: extension.config } }))
            }
          />
        ))}
        {value?.extensions.length === 0 && <li className="px-4 py-3 text-faint text-sm">{t("extensions.none")}</li>}
      </ul>
      <div className="flex items-start gap-4">
        <p className="min-w-0 flex-1 text-muted text-xs wrap-anywhere">
          {value && t("extensions.where", { folder: value.folder })}{" "}
          {value && t("extensions.settings", { folder: value.settingsFolder })}
        </p>
        <Button disabled={action.busy} onClick={() => change(() => call("reloadExtensions"))}>
          {action.busy && <Spinner />}
          {t("extensions.reload")}
        </Button>
      </div>
    </div>
  );
}
