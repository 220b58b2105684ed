import type { ReactNode } from "react";
import type { Uncovered } from "../../../protocol/changes.ts";
import { Notice } from "../../controls/notice.tsx";
import { shortPath } from "../../state/short-path.ts";
import { Visible } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";

/** Shows nothing when the list is empty. */
export function UncoveredNotice({ title, items }: { title: string; items: Uncovered[] }): ReactNode {
  const word = useWords();
  if (items.length === 0) return null;

  return (
    <Notice level="info">
      <p className="font-medium">{title}</p>
      <ul className="max-h-40 space-y-1 overflow-y-auto">
        {items.map((item) => (
          <li key={item.subject + item.why}>
            <Visible text={word(item, "why")} />
            <span className="block font-mono text-muted text-xs">
              <Visible text={shortPath(word(item, "subject"))} />
            </span>
          </li>
        ))}
      </ul>
    </Notice>
  );
}
