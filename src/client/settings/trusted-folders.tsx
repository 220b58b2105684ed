import type { ReactNode } from "react";
import type { TrustedFolder } from "../../protocol/trust.ts";
import { noteTrustChange, useTrustRevision } from "../composer/trust/state.ts";
import { Button } from "../controls/button.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { call } from "../state/connection/api.ts";
import { useAction, useLoaded } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";

const load = (): Promise<TrustedFolder[]> => call("listTrust");

export function TrustedFolders(): ReactNode {
  const { value: folders = [], failure } = useLoaded(load, useTrustRevision());
  const revoking = useAction();
  if (folders.length === 0) return <FailureNotice failure={failure} />;

  const revoke = (folder: string): Promise<void> =>
    revoking.run(() => call("revokeTrust", { query: { folder } }).then(noteTrustChange));

  return (
    <section className="space-y-2">
      <h3 className="font-medium text-sm">{t("trust.folders")}</h3>
      <FailureNotice failure={revoking.failure} />
      <ul className="divide-y rounded-xl border bg-surface">
        {folders.map(({ folder, trusted }) => (
          <li key={folder} className="flex items-center gap-3 py-1.5 pr-1.5 pl-4 text-sm">
            <span className="min-w-0 flex-1 font-mono text-xs wrap-anywhere">
              <Visible text={folder} />
            </span>
            <span className="text-muted">{t(trusted ? "trust.trusted" : "trust.declined")}</span>
            <Button tone="quiet" onClick={() => revoke(folder)}>
              {t("trust.forget")}
            </Button>
          </li>
        ))}
      </ul>
    </section>
  );
}
