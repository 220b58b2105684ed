import { memo, type ReactNode } from "react";
import { t } from "../../text/translate.ts";
import { type Content, textOf } from "./content.ts";
import { parseTable } from "./csv.ts";
import { Grid, widthOf } from "./grid.tsx";
import { extensionOf } from "./kinds.ts";
import { Footnote, Scroller, textNotes } from "./parts.tsx";

const MAX_ROWS = 1000;
const MAX_COLUMNS = 100;
const MAX_CELLS = 15_000;

export default memo(function TableView({ content }: { content: Content }): ReactNode {
  const text = textOf(content);
  const { rows, doubtfulRow } = parseTable(text, { cut: content.cut, tabs: extensionOf(content.name) === "tsv" });
  const [header = [], ...records] = rows;

  const width = widthOf(rows);
  const columns = Array.from({ length: Math.min(width, MAX_COLUMNS) }, (_, column) => column);
  const shown = records.slice(0, Math.min(MAX_ROWS, Math.floor(MAX_CELLS / columns.length)));
  const cells = [header, ...shown].map((row) => columns.map((column) => row[column] ?? ""));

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
        <Grid rows={cells} />
      </Scroller>
      <Footnote notes={notes} />
    </>
  );
});
