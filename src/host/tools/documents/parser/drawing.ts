import { format, isDateFormat, isValidFormat } from "numfmt";
import { type Archive, child, type Element, findAll, follow, isTrue, type Link, valueAt } from "./archive.ts";
import { MERGED_UP, tableRow } from "./draft.ts";
import { readMath } from "./math.ts";
import { spell } from "./numbering.ts";
import { type Span, writeSpans } from "./spans.ts";
import { readSymbols } from "./symbols.ts";

// Shapes, tables and charts, which the three Office formats write in the same way.

const MAX_DEPTH = 8;
const COUNTING = { alphaLc: "lowerLetter", alphaUc: "upperLetter", romanLc: "lowerRoman", romanUc: "upperRoman" };

/** The text of the charts and diagrams that a part links to, by the id of the link. */
export async function readFigures(archive: Archive, links: Link[]): Promise<Map<string | undefined, string>> {
  const figures = new Map<string | undefined, string>();

  for (const { id, type, target } of links) {
    if ((type !== "chart" && type !== "diagramData") || !archive.has(target)) continue;
    const part = await archive.xml(target);
    figures.set(id, type === "chart" ? readChart(part) : `[Diagram: ${readText(part)}]`);
  }
  return figures;
}

export function figureIn(frame: Element, figures: Map<string | undefined, string>): string | undefined {
  const [figure] = findAll(frame, "chart", "relIds");
  return figure && figures.get(figure.attributes.dm ?? figure.attributes[":id"]);
}

export function findShapes(part: Element | undefined): Element[] {
  return findAll(part, "sp", "graphicFrame", "pic");
}

export function readShape(shape: Element, links: Link[], figures: Map<string | undefined, string>): string {
  const [about] = findAll(shape, "cNvPr");
  const [table] = findAll(shape, "tbl");
  const readCell = (cell: Element): string => (isTrue(cell.attributes.vMerge) ? MERGED_UP : readText(cell, links));

  let text = table
    ? findAll(table, "tr")
        .map((row) => tableRow(findAll(row, "tc").map(readCell)))
        .join("\n")
    : (figureIn(shape, figures) ?? readText(shape, links));
  if (!text && shape.name !== "sp") text = `[Picture: ${about?.attributes.descr || "not shown"}]`;

  return writeSpans([{ text, hidden: isTrue(about?.attributes.hidden), link: addressOf(about, links) }]);
}

export function readText(parent: Element | undefined, links: Link[] = []): string {
  let counts: number[] = [];

  return findAll(parent, "p")
    .map((paragraph) => {
      const text = writeSpans(findAll(paragraph, "r", "fld", "br", "oMath").map((run) => readRun(run, links)));
      if (text.trim() === "") return "";

      const depth = Math.min(Math.abs(Number(child(paragraph, "pPr")?.attributes.lvl)) || 0, MAX_DEPTH);
      const numbering = child(paragraph, "pPr", "buAutoNum")?.attributes;
      const count = numbering ? (counts[depth] ?? 0) + 1 : 0;
      counts = counts.slice(0, depth);
      counts[depth] = count;

      const style = Object.entries(COUNTING).find(([name]) => numbering?.type?.startsWith(name))?.[1];
      const label = numbering ? `${spell(count + Number(numbering.startAt ?? 1) - 1, style)}. ` : "";
      return ("  ".repeat(depth) + label + text).trimEnd();
    })
    .filter(Boolean)
    .join("\n");
}

function readRun(run: Element, links: Link[]): Span {
  if (run.name === "br") return { text: "\n" };
  if (run.name === "oMath") return { text: readMath(run) };

  const look = child(run, "rPr");
  const { strike = "noStrike", baseline = "0" } = look?.attributes ?? {};
  const rise = Number.parseFloat(baseline);
  const text = readSymbols(child(run, "t")?.text ?? "", child(look, "latin")?.attributes.typeface);
  return {
    text: text.replace(/[\uf021-\uf0ff]/g, (symbol) => readSymbols(symbol, child(look, "sym")?.attributes.typeface)),
    struck: strike !== "noStrike",
    highlighted: child(look, "highlight") !== undefined,
    script: rise > 0 ? "sup" : rise < 0 ? "sub" : undefined,
    link: addressOf(look, links),
  };
}

/** Only of a link that leads out of the file. */
function addressOf(owner: Element | undefined, links: Link[]): string | undefined {
  const click = child(owner, "hlinkClick");
  return (
    click &&
    follow(
      links.filter(({ type }) => type === "hyperlink"),
      click,
    )
  );
}

/** From the values that the chart keeps beside itself. */
function readChart(chart: Element): string {
  function points(series: Element | undefined, ...names: string[]): string[] {
    const [source] = findAll(series, ...names);
    const count = Number(valueAt(findAll(source, "strCache", "numCache", "multiLvlStrCache")[0], "ptCount") ?? 0);
    const values = Array<string>(count).fill("");
    const pattern = findAll(source, "formatCode")[0]?.text;
    // A date is kept as a count of days.
    const show =
      pattern && isValidFormat(pattern) && isDateFormat(pattern)
        ? (value: string) => format(pattern, Number(value))
        : String;

    for (const point of findAll(source, "pt")) {
      values[Number(point.attributes.idx)] ||= show(child(point, "v")?.text ?? "");
    }
    return Array.from(values, (value) => value ?? "");
  }

  const rows = findAll(chart, "ser").flatMap((series) => [
    tableRow(["", ...points(series, "cat", "xVal")]),
    tableRow([findAll(child(series, "tx"), "v")[0]?.text ?? "", ...points(series, "val", "yVal")]),
  ]);
  const title = readText(child(chart, "chart", "title")) || "untitled";
  return [`[Chart: ${title}]`, ...rows.filter((row, index) => index % 2 === 1 || row !== rows[index - 2])].join("\n");
}
