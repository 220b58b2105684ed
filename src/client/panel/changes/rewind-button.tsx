import { History, Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import { Button, IconButton } from "../../controls/button.tsx";
import { aimRewind, useCanRewind } from "../../state/rewind.ts";
import { t } from "../../text/translate.ts";

export function RewindButton({ turn }: { turn: number }): ReactNode {
  return (
    <Button tone="quiet" shape="chip" disabled={!useCanRewind()} onClick={() => aimRewind({ turn, what: "both" })}>
      <History className="size-3.5" />
      {t("rewind.open")}
    </Button>
  );
}

export function TakeBackButton({ turn }: { turn: number }): ReactNode {
  return (
    <IconButton
      label={t("rewind.only.title", { turn })}
      disabled={!useCanRewind()}
      onClick={() => aimRewind({ turn, what: "files", only: true })}
    >
      <Undo2 className="size-3.5" />
    </IconButton>
  );
}

/** Under a message of the person's. */
export function RewindFromMessage({ turn }: { turn: number }): ReactNode {
  return (
    <IconButton
      label={t("rewind.title", { turn })}
      disabled={!useCanRewind()}
      onClick={() => aimRewind({ turn, what: "both" })}
    >
      <History className="size-3.5" />
    </IconButton>
  );
}
