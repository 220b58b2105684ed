import type { ReactNode } from "react";
import type { OperationId } from "../../../protocol/ids.ts";
import type { Alert } from "../../../protocol/messages.ts";
import { Button } from "../../controls/button.tsx";
import { FailureNotice, Notice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction } from "../../state/requests.ts";
import { shortPath } from "../../state/short-path.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";

export function ProtectedAlert({ alert, operationId }: { alert: Alert; operationId: OperationId }): ReactNode {
  const word = useWords();
  const { paths, restored, undone } = alert;
  const kind = undone ? "undone" : "alert";
  const action = useAction();

  return (
    <div className="space-y-2 py-2">
      <Notice level={restored ? "info" : "warning"}>
        <p className="font-medium">{t(restored ? `effects.${kind}.restored` : `effects.${kind}.title`)}</p>
        <p className={restored ? "font-mono text-code text-muted" : ""}>
          <Visible text={restored ? paths.map(shortPath).join("\n") : word(alert, "text")} />
        </p>
        {!restored && (
          <Button
            className="my-1"
            disabled={action.busy}
            onClick={() => action.run(() => call("restoreAlert", { params: { operationId } }))}
          >
            {t(`effects.${kind}.restore`)}
          </Button>
        )}
      </Notice>
      <FailureNotice failure={action.failure} />
    </div>
  );
}
