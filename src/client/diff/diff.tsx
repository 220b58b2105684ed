import { type ReactNode, useMemo } from "react";
import { t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";
import { type Line, readPatch } from "./patch.ts";

const TINTS = { "+": "bg-added-soft", "-": "bg-danger-soft", " ": "", "": "bg-hover text-faint" };

export function Diff({ patch, sideBySide }: { patch: string; sideBySide?: boolean }): ReactNode {
  const { lines, pairs } = useMemo(() => readPatch(patch), [patch]);
  if (lines.length === 0) return <p className="px-3 py-2 text-faint text-xs">{t("approval.noChanges")}</p>;

  return (
    <table aria-label={t("approval.changes")} className="w-full table-fixed font-mono text-code [tab-size:4]">
      <tbody className="align-top">
        {sideBySide
          ? pairs.map(({ place, left, right }) => (
              <tr key={place} className="[&>:nth-child(3)]:border-r">
                <Cells line={left} number={left?.before} />
                <Cells line={right} number={right?.after} />
              </tr>
            ))
          : lines.map((line) => (
              <tr key={line.place}>
                <Cells line={line} number={line.after ?? line.before} />
              </tr>
            ))}
      </tbody>
    </table>
  );
}

function Cells({ line, number }: { line?: Line; number?: number }): ReactNode {
  const tint = line ? TINTS[line.sign] : "bg-sunken";

  return (
    <>
      <td className={`w-11 select-none text-right text-faint ${tint}`}>{number}</td>
      <td className={`w-5 select-none text-center ${line?.sign === "+" ? "text-added" : "text-danger"} ${tint}`}>
        {line?.sign}
      </td>
      <td className={`whitespace-pre-wrap pr-2 wrap-anywhere ${tint}`}>{line && <Words line={line} />}</td>
    </>
  );
}

function Words({ line: { sign, text, pieces } }: { line: Line }): ReactNode {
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
