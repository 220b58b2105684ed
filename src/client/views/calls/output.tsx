import { type ReactNode, useRef } from "react";
import { useFollowing } from "../../controls/following.ts";
import { t } from "../../text/translate.ts";
import { plainOutput } from "../../text/visible.tsx";

/** What a command printed. Output that is `live` when first shown stays scrolled to its end. */
export function Output({ text, live }: { text: string; live: boolean }): ReactNode {
  const scroller = useRef<HTMLElement>(null);
  const startedLive = useRef(live);
  useFollowing(scroller);

  return (
    <section
      ref={startedLive.current ? scroller : undefined}
      aria-label={t("conversation.output")}
      className="max-h-72 overflow-y-auto"
    >
      <pre className="whitespace-pre-wrap px-3 py-2 font-mono text-code text-muted wrap-anywhere">
        {plainOutput(text)}
      </pre>
    </section>
  );
}
