// biome-ignore-all lint/suspicious/noArrayIndexKey: rows and cells are nothing but their places
import type { ReactNode } from "react";
import { defuse } from "../../text/visible.tsx";

const MAX_CELL_CHARS = 1000;
const NUMBER = /^[-+(]?\p{Sc}?\d[\d.,\s]*[%)]?$/u;
const CELL = "whitespace-pre-wrap border-r border-b px-2.5 py-1 align-top";

interface GridProps {
  /** The header first. */
  rows: string[][];
  className?: string;
}

export function Grid({ rows, className = "" }: GridProps): ReactNode {
  const [header = [], ...records] = rows;
  const alignments = Array.from({ length: widthOf(rows) }, (_, column) =>
    records.every((row) => !row[column] || NUMBER.test(row[column])) ? "text-right" : "text-left",
  );

  return (
    <table className={`w-max border-separate border-spacing-0 text-sm tabular-nums ${className}`}>
      <thead className="sticky top-0 bg-sunken">
        <tr>
          {alignments.map((alignment, column) => (
            <th key={column} scope="col" className={`${CELL} font-medium ${alignment}`}>
              <Cell text={header[column]} />
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {records.map((row, index) => (
          <tr key={index} className="hover:bg-hover">
            {row.map((text, column) => (
              <td key={column} className={`${CELL} ${alignments[column]}`}>
                <Cell text={text} />
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function widthOf(rows: string[][]): number {
  return rows.reduce((widest, row) => Math.max(widest, row.length), 1);
}

function Cell({ text = "" }: { text?: string }): ReactNode {
  const short = text.length > MAX_CELL_CHARS ? `${text.slice(0, MAX_CELL_CHARS)}…` : text;
  return <span className="inline-block max-w-80 wrap-anywhere">{defuse(short)}</span>;
}
