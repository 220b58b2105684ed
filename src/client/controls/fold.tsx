import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { create } from "zustand";

/** Kept outside the rows, which the virtual list unmounts. */
const useOpened = create<Record<string, boolean>>(() => ({}));

export function unfold(id: string): void {
  useOpened.setState({ [id]: true });
}

interface FoldProps {
  id: string;
  summary: ReactNode;
  /** Holds until the reader opens or closes it. */
  startsOpen?: boolean;
  /** Stands under the line while it is closed. */
  glimpse?: ReactNode;
  children: ReactNode;
}

/** One line that opens to its details. */
export function Fold({ id, summary, startsOpen = false, glimpse, children }: FoldProps): ReactNode {
  const open = useOpened((opened) => opened[id] ?? startsOpen);

  return (
    <div>
      <button
        type="button"
        aria-expanded={open}
        onClick={() => useOpened.setState({ [id]: !open })}
        className="relative -mx-2 flex h-7.5 w-[calc(100%+1rem)] items-center gap-2 rounded-lg px-2 text-left text-muted text-sm hover:bg-hover pointer-coarse:h-9"
      >
        {summary}
        <ChevronRight className={`size-3.5 text-faint transition-transform ${open ? "rotate-90" : ""}`} />
      </button>
      {open ? <div className="pt-1 pb-2 sm:pl-6">{children}</div> : glimpse}
    </div>
  );
}
