import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { defuse } from "../text/visible.tsx";

interface CardToggleProps {
  name: string;
  /** Shown under the name. Empty ones are left out. */
  facts: (string | false | null | undefined)[];
  open: boolean;
  onChange(open: boolean): void;
  /** A badge. */
  children: ReactNode;
}

/** The heading of a card in the settings, which unfolds it. */
export function CardToggle({ name, facts, open, onChange, children }: CardToggleProps): ReactNode {
  return (
    <button
      type="button"
      aria-expanded={open}
      className="flex min-w-0 flex-1 items-center gap-2.5 rounded-xl py-3 pl-3 text-left"
      onClick={() => onChange(!open)}
    >
      <ChevronRight className={`text-faint transition-transform ${open ? "rotate-90" : ""}`} />
      <span className="min-w-0 flex-1">
        <span className="block truncate font-medium text-sm">{defuse(name)}</span>
        <span className="block truncate text-faint text-xs">{defuse(facts.filter(Boolean).join(" · "))}</span>
      </span>
      {children}
    </button>
  );
}
