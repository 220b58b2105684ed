// biome-ignore-all lint/suspicious/noArrayIndexKey: rows and cells are nothing but their places
import { memo, type ReactNode } from "react";
import { t } from "../text/translate.ts";
import { defuse } from "../text/visible.tsx";
import { type Content, textOf } from "./content.ts";
import { parseTable } from "./csv.ts";
import { extensionOf } from "./kinds.ts";
import { Footnote, Scroller, textNotes } from "./parts.tsx";

const MAX_ROWS = 1000;
const MAX_COLUMNS = 100;
const MAX_CELLS = 15_000;
const MAX_CELL_CHARS = 1000;
const NUMBER = /^[-+(]?\p{Sc}?\d[\d.,\s]*[%)]?$/u;
const CELL = "whitespace-pre-wrap border-r border-b px-2.5 py-1 align-top";

export default memo(function TableView({ content }: { content: Content }): ReactNode {
  const text = textOf(content);
  const { rows, doubtfulRow } = parseTable(text, { cut: content.cut, tabs: extensionOf(content.name) === "tsv" });
  const [header = [], ...records] = rows;

  const width = rows.reduce((widest, row) => Math.max(widest, row.length), 1);
  const columns = Array.from({ length: Math.min(width, MAX_COLUMNS) }, (_, column) => column);
  const shown = records.slice(0, Math.min(MAX_ROWS, Math.floor(MAX_CELLS / columns.length)));
  const alignments = columns.map((column) =>
    shown.every((row) => !row[column] || NUMBER.test(row[column])) ? "text-right" : "text-left",
  );

  const notes = [
    !content.cut && t("files.table.rows", { count: records.length }),
    (content.cut || shown.length < records.length) && t("files.table.cut", { count: shown.length }),
    width > MAX_COLUMNS && t("files.table.wide", { count: MAX_COLUMNS }),
    doubtfulRow !== undefined && t("files.table.badQuotes", { row: doubtfulRow }),
    ...textNotes({ ...content, cut: false }, text),
  ];

  return (
    <>
      <Scroller className="bg-surface">
        <table className="w-max border-separate border-spacing-0 text-sm tabular-nums">
          <thead className="sticky top-0 bg-sunken">
            <tr>
              {columns.map((column) => (
                <th key={column} scope="col" className={`${CELL} font-medium ${alignments[column]}`}>
                  <Cell text={header[column]} />
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row, index) => (
              <tr key={index} className="hover:bg-hover">
                {columns.map((column) => (
                  <td key={column} className={`${CELL} ${alignments[column]}`}>
                    <Cell text={row[column]} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      <Footnote notes={notes} />
    </>
  );
});

function Cell({ text = "" }: { text?: string }): ReactNode {
  const short = text.length > MAX_CELL_CHARS ? `${text.slice(0, MAX_CELL_CHARS)}…` : text;
  return <span className="inline-block max-w-80 wrap-anywhere">{defuse(short)}</span>;
}
