import { History } from "lucide-react";
import type { ReactNode } from "react";
import type { MessageId } from "../../protocol/ids.ts";
import { Button, IconButton } from "../controls/button.tsx";
import { useFollowed } from "../state/followed.ts";
import { t } from "../text/translate.ts";
import { aimRewind, useCanRewind } from "./state.ts";

export function RewindButton({ turn }: { turn: number }): ReactNode {
  return (
    <Button tone="quiet" shape="chip" disabled={!useCanRewind()} onClick={() => aimRewind({ turn, what: "both" })}>
      <History className="size-3.5" />
      {t("rewind.open")}
    </Button>
  );
}

/** Beside a message of the person's, inside an element of the class `group`. */
export function RewindFromMessage({ messageId }: { messageId: MessageId }): ReactNode {
  const turn = useFollowed(({ snapshot }) => snapshot?.runs.find(({ askedIn }) => askedIn === messageId)?.turn);
  if (!useCanRewind() || !turn) return null;

  return (
    <IconButton
      label={t("rewind.title", { turn })}
      className="opacity-0 group-hover:opacity-100 focus-visible:opacity-100 pointer-coarse:opacity-100"
      onClick={() => aimRewind({ turn, what: "both" })}
    >
      <History className="size-3.5" />
    </IconButton>
  );
}
