import { Popover } from "@base-ui/react/popover";
import type { ReactNode, RefObject } from "react";
import { t } from "../text/translate.ts";
import type { Suggestion, Suggestions } from "./suggestions.ts";

interface ListProps {
  /** An item's id is this, a dash and its index. */
  id: string;
  anchor: RefObject<HTMLElement | null>;
  suggestions: Suggestions;
  active: number;
  onPoint(index: number): void;
  onPick(item: Suggestion): void;
}

/** The focus stays in the text field, which names the active item to a screen reader. */
export function SuggestionList({ id, anchor, suggestions, active, onPoint, onPick }: ListProps): ReactNode {
  const { items, note } = suggestions;

  return (
    <Popover.Root open>
      <Popover.Portal>
        <Popover.Positioner anchor={anchor} side="top" align="start" sideOffset={6}>
          <div className="popup w-(--anchor-width) p-1" onPointerDown={(event) => event.preventDefault()}>
            <div
              id={id}
              role="listbox"
              aria-label={t("composer.suggestions.label")}
              className="max-h-[min(21rem,calc(var(--available-height)-3rem))] overflow-y-auto empty:hidden"
            >
              {items.map((item, index) => (
                <button
                  key={item.label}
                  ref={index === active ? reveal : undefined}
                  id={`${id}-${index}`}
                  type="button"
                  role="option"
                  tabIndex={-1}
                  aria-selected={index === active}
                  className="option w-full text-left aria-selected:bg-hover"
                  onPointerMove={() => onPoint(index)}
                  onClick={() => onPick(item)}
                >
                  <Label item={item} />
                  {item.argument && <span className="shrink-0 text-faint max-sm:hidden">[{item.argument}]</span>}
                  <span className="min-w-0 flex-1 truncate text-muted">{item.description}</span>
                </button>
              ))}
            </div>
            {note && <p className="px-2.5 py-1.5 text-faint text-sm">{note}</p>}
          </div>
        </Popover.Positioner>
      </Popover.Portal>
    </Popover.Root>
  );
}

function Label({ item: { label, stressed } }: { item: Suggestion }): ReactNode {
  if (!stressed) return <span className="min-w-20 truncate font-medium">{label}</span>;

  const runs: { start: number; text: string; marked: boolean }[] = [];
  for (const { segment, index } of new Intl.Segmenter().segment(label)) {
    const marked = stressed.includes(index);
    const last = runs.at(-1);
    if (last?.marked === marked) last.text += segment;
    else runs.push({ start: index, text: segment, marked });
  }

  return (
    <span className="min-w-0 wrap-anywhere">
      {runs.map(({ start, text, marked }) => (
        <span key={start} className={marked ? "font-semibold text-accent" : undefined}>
          {text}
        </span>
      ))}
    </span>
  );
}

function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}
