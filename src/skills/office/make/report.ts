import * as docx from "docx";
import { ChartRun } from "docx/charts";
import { OfficePackage } from "../change/package.ts";
import { child, descendants, replacing, tag } from "../change/xml.ts";
import { columnShares, fittingPoints } from "./columns.ts";
import { CODE_FONT, colourOf, FONT, INK, isLabelled, LINE, type Looks, MUTED, startsAtZero, TINT } from "./looks.ts";
import { type Block, type Chart, type List, plainText, type Span, type Table } from "./markdown.ts";

/** In twentieths of a point, as are all lengths here. A pixel is 15 of them. */
const PAPERS = { a4: { width: 11_906, height: 16_838 }, letter: { width: 12_240, height: 15_840 } };
const MARGIN = 1300;
const PIXEL = 15;
const MAX_PICTURE_HEIGHT_PX = 700;
/** A table with no more rows than this stays on one page. */
const SHORT_TABLE_ROWS = 12;
const TABLE_POINTS = 9.5;
const HEADINGS = ["Heading1", "Heading2", "Heading3", "Heading4", "Heading5", "Heading6"] as const;

export function makeReport(blocks: Block[], looks: Looks): Promise<Buffer> {
  const width = PAPERS[looks.paper].width - 2 * MARGIN;
  const lists = [...new Set(blocks.flatMap((block) => ("list" in block && block.list) || []))];

  const [first] = blocks;
  const title = first?.kind === "heading" && first.level === 1 ? first : undefined;
  const levels = blocks.flatMap((block) => (block.kind === "heading" && block !== title ? block.level : []));
  const topLevel = levels.reduce((one, other) => Math.min(one, other), HEADINGS.length);

  function render(block: Block): docx.FileChild[] {
    switch (block.kind) {
      case "heading":
        return [paragraph(block.spans, { heading: block === title ? "Title" : HEADINGS[block.level - topLevel] })];
      case "table":
        return [
          tableOf(block, width, looks),
          new docx.Paragraph({ spacing: { after: 60, line: 160, lineRule: "auto" } }),
        ];
      case "chart":
        return [new docx.Paragraph({ style: "Figure", children: [chartOf(block, width, looks)] })];
      case "image": {
        const scale = Math.min(1, width / PIXEL / block.width, MAX_PICTURE_HEIGHT_PX / block.height);
        const transformation = { width: block.width * scale, height: block.height * scale };
        const altText = { name: "Picture", description: block.description };
        const picture = new docx.ImageRun({ type: block.type, data: block.bytes, transformation, altText });
        return [new docx.Paragraph({ style: "Figure", children: [picture] })];
      }
      case "rule":
        return [new docx.Paragraph({ border: { bottom: { style: "single", size: 4, color: LINE } } })];
      default: {
        const { kind, spans, list } = block;
        const numbering = list && { reference: `list${lists.indexOf(list)}`, level: Math.min(list.level, 8) };
        return [
          paragraph(spans, {
            style: numbering ? "ListParagraph" : { text: "Normal", quote: "Quote", code: "Code" }[kind],
            numbering,
          }),
        ];
      }
    }
  }

  const pageNumber = new docx.TextRun({ children: [docx.PageNumber.CURRENT], size: 18, color: MUTED });
  const document = new docx.Document({
    title: title && plainText(title.spans),
    creator: "Belay",
    lastModifiedBy: "Belay",
    styles: stylesOf(looks),
    numbering: { config: lists.map((list, index) => ({ reference: `list${index}`, levels: levelsOf(list) })) },
    sections: [
      {
        properties: {
          page: { size: PAPERS[looks.paper], margin: { top: MARGIN, right: MARGIN, bottom: MARGIN, left: MARGIN } },
        },
        footers: {
          default: new docx.Footer({ children: [new docx.Paragraph({ alignment: "right", children: [pageNumber] })] }),
        },
        children: blocks.flatMap(render),
      },
    ],
  });
  return docx.Packer.toBuffer(document).then(clearBars);
}

/** The library puts the categories' names at zero, where a bar for a negative number covers them. */
async function clearBars(bytes: Buffer): Promise<Buffer> {
  const file = await OfficePackage.open("The report", bytes);

  for (const path of file.paths().filter((name) => /^word\/charts\/[^/]+\.xml$/.test(name))) {
    const part = await file.read(path);
    const places = descendants(part.root, "catAx").flatMap((axis) => child(axis, "tickLblPos") ?? []);
    file.change(
      part,
      places.map((place) => replacing(place, tag(place, { val: "low" }))),
    );
  }
  return file.bytes();
}

function stylesOf({ accent }: Looks): docx.IStylesOptions {
  const heading = (outlineLevel: number, size: number, before: number): docx.IBaseParagraphStyleOptions => ({
    run: { size, bold: true, color: outlineLevel < 2 ? accent : INK },
    paragraph: { spacing: { before, after: 120 }, keepNext: true, outlineLevel },
  });
  const rule = { style: "single", size: 12, color: accent, space: 8 } as const;

  return {
    default: {
      document: {
        run: { font: FONT, size: 21, color: INK },
        paragraph: { spacing: { after: 140, line: 280, lineRule: "auto" } },
      },
      title: {
        run: { size: 48, bold: true, color: accent },
        paragraph: { spacing: { after: 300, line: 240, lineRule: "auto" }, border: { bottom: rule } },
      },
      heading1: heading(0, 30, 360),
      heading2: heading(1, 25, 280),
      heading3: heading(2, 22, 220),
      heading4: heading(3, 21, 180),
      heading5: heading(4, 21, 180),
      heading6: heading(5, 21, 180),
      listParagraph: { paragraph: { spacing: { after: 70 } } },
    },
    paragraphStyles: [
      { id: "Normal", name: "Normal", quickFormat: true },
      {
        id: "Quote",
        name: "Quote",
        basedOn: "Normal",
        run: { color: MUTED },
        paragraph: { indent: { left: 240 }, border: { left: rule } },
      },
      {
        id: "Code",
        name: "Code",
        basedOn: "Normal",
        run: { font: CODE_FONT, size: 18 },
        paragraph: { spacing: { line: 240, lineRule: "auto" }, shading: { type: "clear", fill: TINT } },
      },
      {
        id: "TableText",
        name: "Table Text",
        basedOn: "Normal",
        run: { size: 2 * TABLE_POINTS },
        paragraph: { spacing: { after: 0, line: 240, lineRule: "auto" } },
      },
      {
        id: "Figure",
        name: "Figure",
        basedOn: "Normal",
        paragraph: { alignment: "center", spacing: { before: 120, after: 200, line: 240, lineRule: "auto" } },
      },
    ],
  };
}

function levelsOf({ ordered, start }: List): docx.ILevelsOptions[] {
  return Array.from({ length: 9 }, (_, level) => ({
    level,
    start,
    format: ordered ? "decimal" : "bullet",
    text: ordered ? `%${level + 1}.` : level % 2 === 0 ? "•" : "–",
    style: { paragraph: { indent: { left: 480 + 360 * level, hanging: 340 } } },
  }));
}

function paragraph(spans: Span[], options: docx.IParagraphOptions, look: docx.IRunOptions = {}): docx.Paragraph {
  const children = spans.flatMap(({ text, bold, italic, struck, code, link }): docx.ParagraphChild[] => {
    const own = {
      bold,
      italics: italic,
      strike: struck,
      font: code ? CODE_FONT : undefined,
      style: link && "Hyperlink",
    };
    const runs = text
      .split("\n")
      .map((line, index) => new docx.TextRun({ ...own, ...look, text: line, break: index > 0 ? 1 : 0 }));
    return link ? [new docx.ExternalHyperlink({ link, children: runs })] : runs;
  });
  return new docx.Paragraph({ ...options, children });
}

function tableOf(table: Table, width: number, { accent }: Looks): docx.Table {
  const points = fittingPoints(table, width / 20, TABLE_POINTS);
  const size = points < TABLE_POINTS ? 2 * points : undefined;
  const columnWidths = columnShares(table, width / 20, points).map((share) => Math.floor(share * width));
  const line = { style: "single", size: 4, color: LINE } as const;
  const none = { style: "nil" } as const;

  const rows = table.rows.map((row, index) => {
    const isHeading = index === 0;
    const keepNext = isHeading || (table.rows.length <= SHORT_TABLE_ROWS && index < table.rows.length - 1);
    const children = row.map((spans, column) => {
      const options = { style: "TableText", alignment: table.alignments[column], keepNext };
      return new docx.TableCell({
        width: { size: columnWidths[column] ?? 0, type: "dxa" },
        shading: index % 2 === 0 ? { type: "clear", fill: isHeading ? accent : TINT } : undefined,
        verticalAlign: "center",
        children: [paragraph(spans, options, isHeading ? { size, bold: true, color: "FFFFFF" } : { size })],
      });
    });
    return new docx.TableRow({ children, cantSplit: true, ...(isHeading && { tableHeader: true }) });
  });

  return new docx.Table({
    rows,
    columnWidths,
    width: { size: width, type: "dxa" },
    layout: "fixed",
    margins: { top: 70, bottom: 70, left: 110, right: 110 },
    borders: { top: none, left: none, right: none, insideVertical: none, bottom: line, insideHorizontal: line },
  });
}

function chartOf(chart: Chart, width: number, looks: Looks): ChartRun {
  const { type, title, categories, series, format } = chart;
  const font = { size: 9, color: INK };
  const shared = {
    categories,
    title: title ? { text: title, font: { size: 11, bold: true, color: INK } } : undefined,
    font: { name: FONT },
    chartArea: { border: "none" },
    transformation: { width: width / PIXEL, height: 290 },
    altText: { name: "Chart", description: title ?? series.map(({ name }) => name).join(", ") },
  } as const;
  const dataLabels = { value: true, numberFormat: format, font };

  if (type === "pie" || type === "doughnut") {
    const colors = categories.map((_, index) => colourOf(looks, index));
    return new ChartRun({
      ...{ ...shared, type, legend: { position: "right", font } },
      series: series.map((one) => ({ ...one, colors })),
      dataLabels:
        type === "pie"
          ? { ...dataLabels, position: "outsideEnd" }
          : { ...dataLabels, font: { ...font, color: "FFFFFF" } },
    });
  }

  const labelled = isLabelled(chart);
  return new ChartRun({
    ...{
      ...shared,
      type,
      ...((type === "column" || type === "bar") && { gapWidth: 60 }),
      ...(type === "line" && { markers: true }),
    },
    series: series.map((one, index) => ({ ...one, color: colourOf(looks, index) })),
    stacking: chart.stacked ? "stacked" : "none",
    legend: series.length > 1 && { position: "bottom", font },
    dataLabels: labelled ? { ...dataLabels, position: type === "line" ? "above" : "outsideEnd" } : undefined,
    categoryAxis: { font, reverseOrder: type === "bar" },
    valueAxis: {
      font,
      numberFormat: format,
      visible: !labelled,
      gridlines: !labelled,
      minimum: startsAtZero(chart) ? 0 : undefined,
    },
  });
}
