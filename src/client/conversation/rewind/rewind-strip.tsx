import { Undo2, X } from "lucide-react";
import type { ReactNode } from "react";
import { create } from "zustand";
import { persist } from "zustand/middleware";
import type { RewindGoal } from "../../../protocol/changes.ts";
import type { ConversationState } from "../../../protocol/conversations.ts";
import { Button, IconButton } from "../../controls/button.tsx";
import { Strip } from "../../controls/notice.tsx";
import { aimRewind, useCanRewind, useRewinding } from "../../state/rewind.ts";
import { joinSentences } from "../../text/format.ts";
import { t } from "../../text/translate.ts";

const MAX_DISMISSED = 200;

const useDismissed = create(persist(() => ({ ids: [] as string[] }), { name: "belay.dismissed-rewinds" }));

/** Says what the latest rewind did, until it is undone or dismissed. The Changes tab keeps them all. */
export function RewindStrip({ state: { lastRewind, undoable } }: { state: ConversationState }): ReactNode {
  const { result, goal } = useRewinding();
  const { ids } = useDismissed();
  const disabled = !useCanRewind();

  const rewind = lastRewind ?? undoable;
  // A rewind is also unfinished while this window is making it.
  if (!rewind || (rewind.unfinished && goal) || ids.includes(rewind.id)) return null;

  const { id, turn, what, only, unfinished, undoes } = rewind;
  const count = lastRewind && result?.restored.length;
  const sentences = [t(`rewind.done.${only ? "only" : what}`, { turn }), count && t("rewind.restored", { count })];
  const undo: RewindGoal = unfinished === "undo" && undoes ? { undo: true, id: undoes, what } : { undo: true, id };

  return (
    <Strip text={unfinished ? t(`rewind.cutShort.${unfinished}`, { turn }) : joinSentences(sentences)}>
      {lastRewind?.unfinished === "rewind" && (
        <Button disabled={disabled} onClick={() => aimRewind({ turn, what, only })}>
          {t("rewind.finish")}
        </Button>
      )}
      <Button disabled={disabled} onClick={() => aimRewind(undo)}>
        <Undo2 className="size-3.5" />
        {t("rewind.undo")}
      </Button>
      {!lastRewind && (
        <IconButton
          label={t("rewind.dismiss")}
          onClick={() => useDismissed.setState({ ids: [...ids, id].slice(-MAX_DISMISSED) })}
        >
          <X className="size-3.5" />
        </IconButton>
      )}
    </Strip>
  );
}
