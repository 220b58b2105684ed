import { type ReactNode, useCallback } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import { Button } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import { useLoaded } from "../../state/requests.ts";
import { aimRewind, useCanRewind } from "../../state/rewind.ts";
import { formatTime } from "../../text/format.ts";
import { t } from "../../text/translate.ts";

/** Every rewind and undoing, each of which can be taken back. */
export function PastRewinds({ conversation: { id: conversationId } }: { conversation: Conversation }): ReactNode {
  const { value: rewinds = [], failure } = useLoaded(
    useCallback(() => call("listRewinds", { params: { conversationId } }), [conversationId]),
    useFollowed(({ rewindRevision }) => rewindRevision),
  );
  const disabled = !useCanRewind();
  if (rewinds.length === 0) return <FailureNotice failure={failure} />;

  return (
    <section aria-label={t("rewind.past")} className="space-y-2 p-3">
      <h2 className="font-medium text-sm">{t("rewind.past")}</h2>
      <ul className="divide-y rounded-xl border bg-surface">
        {rewinds.map(({ id, kind, at, turn, what, only, restored, unfinished, undone }) => (
          <li key={id} className="flex items-center gap-2 py-1.5 pr-1.5 pl-3">
            <div className="min-w-0 flex-1">
              <p className="text-sm">
                {unfinished
                  ? t(`rewind.cutShort.${kind}`, { turn })
                  : t(kind === "undo" ? "rewind.undone" : `rewind.done.${only ? "only" : what}`, { turn })}
              </p>
              <p className="text-faint text-xs">
                {formatTime(at)} · {t("rewind.restored", { count: restored })} {undone && t("rewind.takenBack")}
              </p>
            </div>
            {!(undone && what === "conversation") && (
              <Button tone="quiet" shape="chip" disabled={disabled} onClick={() => aimRewind({ undo: true, id })}>
                {t(undone ? "rewind.itsFiles" : "rewind.takeBack")}
              </Button>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}
