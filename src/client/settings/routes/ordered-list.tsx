import { ArrowDown, ArrowUp, X } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton } from "../../controls/button.tsx";
import { t } from "../../text/translate.ts";

interface OrderedListProps {
  label: string;
  items: { id: string; content: ReactNode }[];
  onOrder(ids: string[]): void;
  onRemove(id: string): void;
}

export function OrderedList({ label, items, onOrder, onRemove }: OrderedListProps): ReactNode {
  if (items.length === 0) return null;

  function move(id: string, to: number): void {
    const others = items.map((item) => item.id).filter((other) => other !== id);
    onOrder(others.toSpliced(to, 0, id));
  }

  return (
    <ol aria-label={label} className="divide-y rounded-lg border">
      {items.map(({ id, content }, index) => (
        <li key={id} className="flex items-center py-1.5 pr-1.5 pl-3 text-sm">
          <span className="w-5 shrink-0 text-faint text-xs tabular-nums">{index + 1}</span>
          <div className="min-w-0 flex-1 wrap-anywhere">{content}</div>
          {items.length > 1 && (
            <>
              <IconButton
                label={t("routes.moveUp", { name: id })}
                disabled={index === 0}
                onClick={() => move(id, index - 1)}
              >
                <ArrowUp />
              </IconButton>
              <IconButton
                label={t("routes.moveDown", { name: id })}
                disabled={index === items.length - 1}
                onClick={() => move(id, index + 1)}
              >
                <ArrowDown />
              </IconButton>
            </>
          )}
          <IconButton label={t("routes.removeItem", { name: id })} onClick={() => onRemove(id)}>
            <X />
          </IconButton>
        </li>
      ))}
    </ol>
  );
}
