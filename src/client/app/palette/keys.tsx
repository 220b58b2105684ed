import type { ReactNode } from "react";

const APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);
const NAMES: Record<string, string> = {
  Mod: APPLE ? "⌘" : "Ctrl",
  Alt: APPLE ? "⌥" : "Alt",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
};

/** `keys` is written as in `Mod+Shift+O`, where Mod is ⌘ on Apple's systems and Ctrl elsewhere. */
export function isPressed(keys: string, event: KeyboardEvent): boolean {
  const parts = keys.split("+");
  const key = parts.at(-1) ?? "";
  const [mod, other] = APPLE ? [event.metaKey, event.ctrlKey] : [event.ctrlKey, event.metaKey];
  // Some layouts need Shift to type a sign.
  const shiftFits = /^\W$/.test(key) || event.shiftKey === parts.includes("Shift");

  const modifiersFit = !other && mod === parts.includes("Mod") && event.altKey === parts.includes("Alt") && shiftFits;
  return modifiersFit && event.key.toLowerCase() === key.toLowerCase();
}

export function Keys({ keys }: { keys: string }): ReactNode {
  return (
    <span className="flex shrink-0 gap-1">
      {keys.split("+").map((key) => (
        <kbd key={key} className="min-w-5 rounded border bg-page px-1 text-center font-sans text-faint text-xs/4.5">
          {NAMES[key] ?? key}
        </kbd>
      ))}
    </span>
  );
}
