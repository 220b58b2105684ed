import { Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import type { Rewind } from "../../protocol/conversations.ts";
import { Button } from "../controls/button.tsx";
import { Strip } from "../controls/notice.tsx";
import { t } from "../text/translate.ts";
import { aimRewind, useCanRewind, useRewinding } from "./state.ts";

/** Says what the latest rewind did, for as long as it can be undone. */
export function RewindStrip({ rewind: { turn, what, unfinished } }: { rewind: Rewind }): ReactNode {
  const count = useRewinding(({ result }) => result?.restored.length);
  const disabled = !useCanRewind();

  // A rewind is also unfinished while this window is making it.
  const underWay = useRewinding(({ goal }) => goal !== undefined);
  if (unfinished && underWay) return null;

  const sentences = [t(`rewind.done.${what}`, { turn }), count && t("rewind.restored", { count })];

  return (
    <Strip text={unfinished ? t(`rewind.cutShort.${unfinished}`, { turn }) : sentences.filter(Boolean).join(" ")}>
      {unfinished === "rewind" && (
        <Button disabled={disabled} onClick={() => aimRewind({ turn, what })}>
          {t("rewind.finish")}
        </Button>
      )}
      <Button disabled={disabled} onClick={() => aimRewind({ undo: true })}>
        <Undo2 className="size-3.5" />
        {t("rewind.undo")}
      </Button>
    </Strip>
  );
}
