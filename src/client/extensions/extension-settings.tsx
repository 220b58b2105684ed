import { type ReactNode, useCallback, useState } from "react";
import type { Status } from "../../protocol/api.ts";
import { call } from "../connection/api.ts";
import { Button, Spinner } from "../controls/button.tsx";
import { FailureNotice, Notice } from "../controls/notice.tsx";
import { Loading } from "../controls/placeholders.tsx";
import { FolderPicker } from "../home/folder-picker.tsx";
import { usePickedFolder } from "../skills/use-skills.ts";
import { useAction, useLoaded } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { defuse } from "../text/visible.tsx";
import { useTrustRevision } from "../trust/state.ts";
import { TrustPrompt } from "../trust/trust-prompt.tsx";
import { ExtensionRow } from "./extension-row.tsx";

export function ExtensionSettings({ status }: { status: Status }): ReactNode {
  const [workspace, setWorkspace] = useState<string | undefined>(usePickedFolder() ?? status.recentFolders[0]);
  const [changes, setChanges] = useState(0);
  const load = useCallback(() => call("listExtensions", { query: { workspace } }), [workspace]);
  const { value, failure } = useLoaded(load, changes + useTrustRevision());
  const action = useAction();
  const nameOf = (key: string): string => value?.extensions.find((extension) => extension.key === key)?.name ?? key;

  /** The host loads the extensions anew for the next listing, and the spinner covers that. */
  function change(request: () => Promise<unknown>): void {
    void action.run(async () => {
      await request();
      await load();
      setChanges((count) => count + 1);
    });
  }

  return (
    <div className="space-y-4">
      <div className="flex flex-wrap items-center gap-2 text-muted text-sm">
        {t("skills.inFolder")}
        <FolderPicker value={workspace} recent={status.recentFolders} onChange={setWorkspace} />
        <Button className="ml-auto" disabled={action.busy} onClick={() => change(() => call("reloadExtensions"))}>
          {action.busy && <Spinner />}
          {t("extensions.reload")}
        </Button>
      </div>
      {workspace && <TrustPrompt folder={workspace} always />}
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

      <ul className="divide-y divide-line rounded-xl border border-line empty:hidden">
        {value?.extensions.map((extension) => (
          <ExtensionRow
            key={extension.key}
            extension={extension}
            busy={action.busy}
            onChange={(config) => change(() => call("configureExtension", { body: { key: extension.key, config } }))}
          />
        ))}
      </ul>
      {value && <p className="text-muted text-xs wrap-anywhere">{t("extensions.where", { folder: value.folder })}</p>}
    </div>
  );
}
