import type { ReactNode } from "react";
import { presentCard } from "./focus.ts";

interface CardProps {
  label: string;
  className: string;
  children: ReactNode;
}

/** What waits for the person's answer. The shortcut to the next approval finds it. */
export function WaitingCard({ label, className, children }: CardProps): ReactNode {
  return (
    <section
      ref={presentCard}
      data-approval
      tabIndex={-1}
      aria-label={label}
      className={`-outline-offset-2 ${className}`}
    >
      {children}
    </section>
  );
}
