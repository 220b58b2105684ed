import { MessageSquarePlus } from "lucide-react";
import { Fragment, type KeyboardEvent, type ReactNode, useMemo, useState } from "react";
import { Button } from "../../controls/button.tsx";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { type Line, readPatch } from "./patch.ts";

const TINTS = { "+": "bg-added-soft", "-": "bg-danger-soft", " ": "", "": "bg-hover text-faint" };
const STEPS: Record<string, number> = { ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20 };
const PAGE_ROWS = 500;

/** What a reviewer adds to a diff. */
export interface Markup {
  /** Opens each hunk. Without it, hunks are only set apart. */
  heading?(hunk: number): ReactNode;
  isLeftOut(hunk: number): boolean;
  isMarked(line: Line): boolean;
  /** By the place of the line that each stands under. */
  notes: Map<number, ReactNode>;
  onPick(line: Line, extend: boolean): void;
}

interface DiffProps {
  patch: string;
  sideBySide?: boolean;
  /** A long patch shows its start, and more on request. */
  paged?: boolean;
  markup?: Markup;
}

export function Diff({ patch, sideBySide, paged, markup }: DiffProps): ReactNode {
  const [pages, setPages] = useState(1);
  const lastNote = Math.max(0, ...(markup?.notes.keys() ?? []));
  const limit = paged ? Math.max(pages, Math.ceil((lastNote + 1) / PAGE_ROWS)) * PAGE_ROWS : Infinity;
  const { lines, pairs } = useMemo(() => readPatch(patch, limit), [patch, limit]);
  if (lines.length === 0) {
    return <p className="px-3 py-2 text-faint text-xs">{t("approval.noChanges")}</p>;
  }

  const rows = sideBySide ? pairs.map(({ left, right }) => [left, right]) : lines.map((line) => [line]);
  const hidden = rows.length - limit;
  // The table is one stop for Tab, and the arrow keys go from line to line.
  const entry = lines.find(({ sign }) => sign === "+" || sign === "-");

  return (
    <>
      <table aria-label={t("approval.changes")} className="w-full table-fixed font-mono text-code [tab-size:4]">
        <colgroup>
          {(sideBySide ? ["left", "right"] : ["both"]).map((side) => (
            <Fragment key={side}>
              <col className="w-11" />
              <col className="w-5" />
              <col />
            </Fragment>
          ))}
        </colgroup>
        <tbody className="align-top">
          {rows.slice(0, limit).map((sides) => (
            <Row key={(sides[0] ?? sides[1])?.place} sides={sides} entry={entry} markup={markup} />
          ))}
        </tbody>
      </table>
      {hidden > 0 && (
        <div className="border-t p-1">
          <Button tone="quiet" shape="chip" className="w-full" onClick={() => setPages(limit / PAGE_ROWS + 2)}>
            {t("changes.moreLines", { number: Math.min(hidden, 2 * PAGE_ROWS), hidden })}
          </Button>
        </div>
      )}
    </>
  );
}

interface RowProps {
  /** One line, or the two that stand side by side. */
  sides: (Line | undefined)[];
  entry?: Line;
  markup?: Markup;
}

function Row({ sides, entry, markup }: RowProps): ReactNode {
  const line = sides[0] ?? sides[1];
  if (!line) return null;

  const across = (content: ReactNode, look: string): ReactNode => (
    <tr>
      <td colSpan={sides.length * 3} className={`font-sans ${look}`}>
        {content}
      </td>
    </tr>
  );
  if (line.opensHunk && markup?.heading) return across(markup.heading(line.hunk), "bg-hover");
  if (line.opensHunk && line.place === 0) return null;

  const notes = [...new Set(sides)].flatMap((side) => (side && markup?.notes.get(side.place)) ?? []);
  const isLeftOut = markup?.isLeftOut(line.hunk);
  return (
    <>
      <tr
        className={`group/row ${markup ? "pointer-coarse:*:py-2" : ""} ${sides.length > 1 ? "[&>:nth-child(3)]:border-r" : ""}`}
      >
        {sides.map((side, index) => {
          const isLeft = index < sides.length - 1;
          const number = isLeft ? side?.before : (side?.after ?? side?.before);
          const tint = side ? TINTS[side.sign] : "bg-sunken";
          const look = isLeftOut && side?.sign ? "text-faint" : tint;
          return (
            <Fragment key={isLeft ? "left" : "right"}>
              <td className={`select-none text-right text-faint ${look}`}>
                {markup && side?.sign ? (
                  <LineButton line={side} number={number} isEntry={side === entry} markup={markup} />
                ) : (
                  number
                )}
              </td>
              <td className={`select-none text-center ${side?.sign === "+" ? "text-added" : "text-danger"} ${look}`}>
                {side?.sign}
              </td>
              <td className={`whitespace-pre-wrap pr-2 wrap-anywhere ${look}`}>
                {side && (isLeftOut ? <Visible text={side.text} /> : <Words line={side} />)}
              </td>
            </Fragment>
          );
        })}
      </tr>
      {notes.length > 0 && across(notes, "border-y bg-sunken")}
    </>
  );
}

interface LineButtonProps {
  line: Line;
  number?: number;
  isEntry: boolean;
  markup: Markup;
}

function LineButton({ line, number = 0, isEntry, markup }: LineButtonProps): ReactNode {
  return (
    <button
      type="button"
      data-place={line.place}
      tabIndex={isEntry ? 0 : -1}
      aria-label={t(line.sign === "-" ? "drafts.comment.onRemoved" : "drafts.comment.on", { number })}
      onClick={({ shiftKey }) => markup.onPick(line, shiftKey)}
      onKeyDown={stepThroughLines}
      className={`group/line finger-room relative block w-full text-right -outline-offset-2 hover:text-accent ${markup.isMarked(line) ? "bg-accent text-on-accent hover:text-on-accent" : ""}`}
    >
      {number}
      <MessageSquarePlus className="invisible absolute top-0.5 pointer-coarse:top-2.5 left-0.5 size-3.5 group-hover/row:visible group-focus-visible/line:visible" />
    </button>
  );
}

function stepThroughLines(event: KeyboardEvent<HTMLElement>): void {
  const step = STEPS[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();

  // Side by side, an unchanged line has two buttons. The right one stands for both.
  const all = event.currentTarget.closest("table")?.querySelectorAll<HTMLElement>("[data-place]") ?? [];
  const byPlace = new Map([...all].map((button) => [Number(button.dataset.place), button]));
  const places = [...byPlace.keys()].sort((one, other) => one - other);
  const index = places.indexOf(Number(event.currentTarget.dataset.place)) + step;
  byPlace.get(places[Math.max(0, Math.min(index, places.length - 1))] ?? 0)?.focus();
}

function Words({ line: { sign, text, pieces } }: { line: Line }): ReactNode {
  if (!sign && text.startsWith("\\ No newline")) return t("changes.noNewline");
  if (!pieces) return <Visible text={text} />;

  const Mark = sign === "+" ? "ins" : "del";
  const look = `rounded-xs no-underline ${sign === "+" ? "bg-added/20" : "bg-danger/20"}`;

  return pieces.map(({ text, changed }, index) => {
    const Tag = changed ? Mark : "span";
    return (
      // biome-ignore lint/suspicious/noArrayIndexKey: a piece is nothing but its place in the line
      <Tag key={index} className={changed ? look : undefined}>
        <Visible text={text} />
      </Tag>
    );
  });
}

export function DiffSize({ patch }: { patch: string }): ReactNode {
  return <LineCounts additions={patch.match(/(^|\n)\+/g)?.length} deletions={patch.match(/(^|\n)-/g)?.length} />;
}

export function LineCounts({ additions = 0, deletions = 0 }: { additions?: number; deletions?: number }): ReactNode {
  return (
    <span className="flex shrink-0 gap-1.5 font-mono font-normal text-xs/5">
      {additions > 0 && <span className="text-added">+{additions}</span>}
      {deletions > 0 && <span className="text-danger">−{deletions}</span>}
    </span>
  );
}
