import { ChevronDown } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { t } from "../../text/translate.ts";

/** Scrolls, and says so: where scrollbars are hidden, the end of a long command could be approved unseen. */
export function StepList({ children }: { children: ReactNode }): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const end = useRef<HTMLDivElement>(null);
  const [more, setMore] = useState(false);

  useEffect(() => {
    const observer = new IntersectionObserver((entries) => setMore(!entries.at(-1)?.isIntersecting), {
      root: scroller.current,
      rootMargin: "4px",
    });
    if (end.current) observer.observe(end.current);
    return () => observer.disconnect();
  }, []);

  function pageDown(): void {
    scroller.current?.scrollBy({ top: scroller.current.clientHeight * 0.7 });
  }

  return (
    <div className="relative flex min-h-0 flex-col">
      <div ref={scroller} className="min-h-0 overflow-y-auto px-4 pt-3">
        <ul className="space-y-3">{children}</ul>
        <div ref={end} />
      </div>
      {more && (
        <button
          type="button"
          className="absolute bottom-1.5 left-1/2 flex -translate-x-1/2 items-center gap-1 rounded-full border border-warning-line bg-warning-soft px-2.5 py-1 font-medium text-warning text-xs shadow-card"
          onClick={pageDown}
        >
          <ChevronDown className="size-3.5" />
          {t("approval.moreBelow")}
        </button>
      )}
    </div>
  );
}
