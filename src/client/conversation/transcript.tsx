import { ArrowDown } from "lucide-react";
import { type ReactNode, useEffect, useLayoutEffect, useMemo, useRef } from "react";
import { Virtualizer } from "virtua";
import { Button, IconButton } from "../controls/button.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { Empty } from "../controls/placeholders.tsx";
import { loadEarlier, useFollowed } from "../state/followed.ts";
import { useAction } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { useFollowing, useSentCount } from "./following.ts";
import { MessageView } from "./message.tsx";
import { toRows } from "./rows.ts";
import { RunView } from "./run.tsx";

const LOAD_AHEAD_PX = 600;
const HEAD_PX = 20;
const HEAD_WITH_BUTTON_PX = 56;

export function Transcript(): ReactNode {
  const snapshot = useFollowed((followed) => followed.snapshot);
  const rows = useMemo(() => (snapshot ? toRows(snapshot) : []), [snapshot]);
  const scroller = useRef<HTMLDivElement>(null);
  const { away, toEnd } = useFollowing(scroller);
  const paging = useAction();

  // Rows added at the top must not move what is being read.
  const firstKey = rows[0]?.key;
  const drawnFirstKey = useRef(firstKey);
  const prepended = drawnFirstKey.current !== undefined && drawnFirstKey.current !== firstKey;
  useLayoutEffect(() => {
    drawnFirstKey.current = firstKey;
  }, [firstKey]);

  // Whoever sends a message wants to see it.
  useEffect(() => useSentCount.subscribe(toEnd), [toEnd]);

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
            data={rows}
            scrollRef={scroller}
            startMargin={headPx}
            shift={prepended}
            bufferSize={800}
            onScroll={pageNearTop}
          >
            {(row) => (
              <div key={row.key} className="column max-sm:px-4">
                {row.kind === "message" ? (
                  <MessageView message={row.message} />
                ) : (
                  <RunView run={row.run} continued={row.continued} reply={row.reply} />
                )}
              </div>
            )}
          </Virtualizer>
        </div>
      </section>

      <div className="pointer-events-none absolute inset-x-0 bottom-0 h-4 bg-linear-to-t from-page" />
      <div className="column absolute inset-x-0 top-14">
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
