import { type ReactNode, useCallback, useState } from "react";
import { Button } from "../../controls/button.tsx";
import { Strip } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { useTrustRevision } from "./state.ts";
import { TrustDialog } from "./trust-dialog.tsx";

interface TrustPromptProps {
  folder: string;
  /** The folder is looked at again when this changes. */
  revision?: string;
  /** Whether to show also once the person has answered. */
  always?: boolean;
}

export function TrustPrompt({ folder, revision, always }: TrustPromptProps): ReactNode {
  const load = useCallback(async () => ({ folder, offer: await call("getTrust", { query: { folder } }) }), [folder]);
  const { value } = useLoaded(load, `${useTrustRevision()} ${revision}`);
  const [open, setOpen] = useState(false);

  const offer = value?.folder === folder ? value.offer : undefined;
  if (!offer || offer.state === "empty") return null;
  if (!always && (offer.state === "trusted" || offer.state === "declined")) return null;

  return (
    <div className="shrink-0">
      <Strip text={t(`trust.state.${offer.state}`)}>
        <Button onClick={() => setOpen(true)}>{t("trust.review")}</Button>
      </Strip>
      {open && <TrustDialog first={offer} onClose={() => setOpen(false)} />}
    </div>
  );
}
