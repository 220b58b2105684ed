import type { ReactNode } from "react";

const GRID = "grid grid-cols-[auto_minmax(0,1fr)] gap-x-4 gap-y-1.5 text-sm";

/** Pairs of `dt` and `dd`, side by side. */
export function Facts({ className = "", children }: { className?: string; children: ReactNode }): ReactNode {
  return (
    <dl className={`${GRID} [&_dd]:whitespace-pre-wrap [&_dd]:wrap-anywhere [&_dt]:text-faint ${className}`}>
      {children}
    </dl>
  );
}
