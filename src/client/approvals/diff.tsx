import { type ReactNode, useMemo } from "react";
import { t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const TINTS: Record<string, string> = { "+": "bg-added-soft", "-": "bg-danger-soft" };

interface Line {
  place: number;
  /** `+`, `-`, a space, or nothing for a line that is about the patch. */
  sign: string;
  number?: number;
  text: string;
}

export function Diff({ patch }: { patch: string }): ReactNode {
  const lines = useMemo(() => readPatch(patch), [patch]);
  if (lines.length === 0) return <p className="px-3 py-2 text-faint text-xs">{t("approval.noChanges")}</p>;

  return (
    <table aria-label={t("approval.changes")} className="w-full font-mono text-code">
      <tbody>
        {lines.map(({ place, sign, number, text }) => (
          <tr key={place} className={`align-top ${sign ? (TINTS[sign] ?? "") : "bg-hover text-faint"}`}>
            <td className="w-10 select-none pl-2 text-right text-faint">{number}</td>
            <td className={`w-6 select-none text-center ${sign === "+" ? "text-added" : "text-danger"}`}>{sign}</td>
            <td className="whitespace-pre-wrap pr-3 wrap-anywhere">
              <Visible text={text} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function DiffSize({ patch }: { patch: string }): ReactNode {
  const added = patch.match(/(^|\n)\+/g)?.length ?? 0;
  const removed = patch.match(/(^|\n)-/g)?.length ?? 0;

  return (
    <span className="flex shrink-0 gap-1.5 font-mono text-xs/5">
      {added > 0 && <span className="text-added">+{added}</span>}
      {removed > 0 && <span className="text-danger">−{removed}</span>}
    </span>
  );
}

function readPatch(patch: string): Line[] {
  const lines: Line[] = [];
  let before = 0;
  let after = 0;

  // A carriage return is shown only where it is news: when some lines have one and others do not.
  const uniform = !/(^|\n)[ +-][^\n]*(?<!\r)\n(?!\\)/.test(`${patch.replace(/\n$/, "")}\n`);

  for (const [place, raw] of patch.split("\n").entries()) {
    const hunk = HUNK.exec(raw);
    const sign = raw.charAt(0);
    const text = uniform ? raw.slice(1).replace(/\r$/, "") : raw.slice(1);

    if (hunk) {
      before = Number(hunk[1]);
      after = Number(hunk[2]);
      if (place > 0) lines.push({ place, sign: "", text: "⋯" });
    } else if (sign === "-") {
      lines.push({ place, sign, number: before++, text });
    } else if (sign === "+" || sign === " ") {
      if (sign === " ") before++;
      lines.push({ place, sign, number: after++, text });
    } else if (raw) {
      lines.push({ place, sign: "", text: raw });
    }
  }
  return lines;
}
