import { ArrowDown } from "lucide-react";
import { type ReactNode, useEffect, useEffectEvent, useLayoutEffect, useMemo, useRef } from "react";
import { Virtualizer, type VirtualizerHandle } from "virtua";
import type { ConversationId } from "../../protocol/ids.ts";
import { Button, IconButton } from "../controls/button.tsx";
import { adoptLostFocus } from "../controls/focus.ts";
import { useFollowing } from "../controls/following.ts";
import { FailureNotice } from "../controls/notice.tsx";
import { Empty } from "../controls/placeholders.tsx";
import { loadEarlier, useFollowed } from "../state/followed.ts";
import { useAction } from "../state/requests.ts";
import { useSentCount } from "../state/unsent.ts";
import { t } from "../text/translate.ts";
import { useJunctions } from "./branches/state.ts";
import { MessageView } from "./message.tsx";
import { toRows } from "./rows.ts";
import { RunView } from "./run.tsx";
import { useSoughtWords } from "./sought-words.ts";
import { forgetTarget, useTarget, useTargetFromAddress } from "./target.ts";
import { TargetNotice } from "./target-notice.tsx";

const LOAD_AHEAD_PX = 600;
const ABOVE_TARGET_PX = 120;
const HEAD_PX = 20;
const HEAD_WITH_BUTTON_PX = 56;

export function Transcript({ conversationId }: { conversationId: ConversationId }): ReactNode {
  const snapshot = useFollowed((followed) => followed.snapshot);
  const rows = useMemo(() => (snapshot ? toRows(snapshot) : []), [snapshot]);
  const scroller = useRef<HTMLDivElement>(null);
  const list = useRef<VirtualizerHandle>(null);
  const { away, toEnd, leave } = useFollowing(scroller);
  const junctions = useJunctions(conversationId);
  const target = useTarget();
  const paging = useAction();

  // Rows added at the top must not move what is being read.
  const firstKey = rows[0]?.key;
  const drawnFirstKey = useRef(firstKey);
  const prepended = drawnFirstKey.current !== firstKey && rows.some(({ key }) => key === drawnFirstKey.current);
  useLayoutEffect(() => {
    drawnFirstKey.current = firstKey;
  }, [firstKey]);

  // Whoever sends a message wants to see it.
  useEffect(() => useSentCount.subscribe(toEnd), [toEnd]);
  useEffect(() => useSentCount.subscribe(forgetTarget), []);

  useTargetFromAddress();
  useSoughtWords(scroller, target?.messageId);
  const reveal = useEffectEvent((key: string) => {
    const index = rows.findIndex((row) => row.key === key);
    if (index < 0) return;

    leave();
    list.current?.scrollToIndex(index, { offset: -ABOVE_TARGET_PX });
  });
  useEffect(() => {
    if (target?.state === "found") reveal(target.messageId);
  }, [target]);

  const headPx = snapshot?.hasEarlier ? HEAD_WITH_BUTTON_PX : HEAD_PX;

  function pageNearTop(offset: number): void {
    if (away && offset < LOAD_AHEAD_PX && snapshot?.hasEarlier && !paging.failure) void paging.run(loadEarlier);
  }

  return (
    <div className="relative min-h-0 flex-1">
      <section
        ref={scroller}
        aria-label={t("conversation.messages")}
        className="h-full overflow-y-auto [overflow-anchor:none] [scrollbar-gutter:stable_both-edges]"
      >
        <div className="pb-4">
          <div style={{ height: headPx }} className="flex items-center justify-center">
            {snapshot?.hasEarlier && (
              <Button tone="quiet" disabled={paging.busy} onClick={() => paging.run(loadEarlier)}>
                {t("conversation.earlier")}
              </Button>
            )}
          </div>
          {rows.length === 0 && !snapshot?.hasEarlier && <Empty text={t("conversation.empty")} />}

          <Virtualizer
            ref={list}
            data={rows}
            scrollRef={scroller}
            startMargin={headPx}
            shift={prepended}
            bufferSize={800}
            onScroll={pageNearTop}
          >
            {(row) => (
              <div
                key={row.key}
                ref={row.key === target?.messageId ? adoptLostFocus : undefined}
                tabIndex={row.key === target?.messageId ? -1 : undefined}
                aria-current={row.key === target?.messageId || undefined}
                className="column rounded-xl outline-none aria-current:bg-accent/6 aria-current:inset-ring aria-current:inset-ring-accent/30 max-sm:px-4"
              >
                {row.kind === "message" ? (
                  <MessageView
                    message={row.message}
                    run={row.run}
                    junction={junctions?.find(({ ways }) =>
                      ways.some((way) => way.active && way.messageId === row.key),
                    )}
                  />
                ) : (
                  <RunView run={row.run} continued={row.continued} reply={row.reply} last={row.last} />
                )}
              </div>
            )}
          </Virtualizer>
        </div>
      </section>

      <div className="pointer-events-none absolute inset-x-0 bottom-0 h-4 bg-linear-to-t from-page" />
      <div className="column absolute inset-x-0 top-3">
        <TargetNotice key={target?.messageId} conversationId={conversationId} />
        <FailureNotice failure={paging.failure} />
      </div>
      {away && (
        <IconButton
          label={t("conversation.toLatest")}
          tone="plain"
          className="absolute bottom-3 left-1/2 -translate-x-1/2 shadow-card"
          onClick={toEnd}
        >
          <ArrowDown />
        </IconButton>
      )}
    </div>
  );
}
