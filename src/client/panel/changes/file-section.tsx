import { ChevronRight } from "lucide-react";
import { type ReactNode, type RefObject, useLayoutEffect, useState } from "react";
import type { FileChange } from "../../../protocol/changes.ts";

const SIDE_BY_SIDE_PX = 660;
const OPEN_FILES = 10;
const OPEN_LINES = 500;

/** Whether a list of diffs has room to show them side by side. */
export function useWide(list: RefObject<HTMLElement | null>): boolean {
  const [wide, setWide] = useState(false);

  useLayoutEffect(() => {
    const resizes = new ResizeObserver(() => setWide((list.current?.clientWidth ?? 0) >= SIDE_BY_SIDE_PX));
    if (list.current) resizes.observe(list.current);
    return () => resizes.disconnect();
  }, [list]);
  return wide;
}

export function isQuickToShow({ additions = 0, deletions = 0 }: FileChange, index: number): boolean {
  return index < OPEN_FILES && additions + deletions <= OPEN_LINES;
}

interface SectionProps {
  path: string;
  label: ReactNode;
  /** A control before the label. */
  lead?: ReactNode;
  startsOpen: boolean;
  /** Drawn only while it is open. */
  children: ReactNode;
}

export function FileSection({ path, label, lead, startsOpen, children }: SectionProps): ReactNode {
  const [open, setOpen] = useState(startsOpen);

  return (
    <section aria-label={path} className="overflow-clip rounded-xl border bg-surface">
      <div className={`sticky top-0 z-1 flex bg-surface ${open ? "border-b" : ""}`}>
        {lead}
        <button
          type="button"
          aria-expanded={open}
          onClick={() => setOpen(!open)}
          className="flex h-9 min-w-0 flex-1 items-center gap-2 px-3 text-left -outline-offset-2 not-first:pl-1 hover:bg-sunken pointer-coarse:h-11"
        >
          {label}
          <ChevronRight className={`size-3.5 text-faint transition-transform ${open ? "rotate-90" : ""}`} />
        </button>
      </div>
      {open && children}
    </section>
  );
}
