import PptxGenJS from "pptxgenjs";
import { OfficePackage } from "../change/package.ts";
import { child, descendants, replacing, tag } from "../change/xml.ts";
import { columnShares } from "./columns.ts";
import { CODE_FONT, colourOf, FONT, INK, isLabelled, LINE, type Looks, MUTED, startsAtZero, TINT } from "./looks.ts";
import { type Chart, type List, type Span, type Table, type Words, widthOf } from "./markdown.ts";
import { BESIDE, BODY, type Box, type Figure, rowHeights, type Slide, tablePoints } from "./slides.ts";

const WHITE = "FFFFFF";
const LONG_TITLE = 55;

export async function makeDeck(slides: Slide[], looks: Looks): Promise<Buffer> {
  const deck = new PptxGenJS();
  Object.assign(deck, {
    layout: "LAYOUT_WIDE",
    title: slides[0]?.title ?? "",
    author: "Belay",
    company: "",
    subject: "",
  });
  deck.theme = { headFontFace: FONT, bodyFontFace: FONT };
  defineLayouts(deck, looks);

  for (const { layout, title, words, points, figures, notes } of slides) {
    const slide = deck.addSlide({ masterName: layout });
    const isCover = layout === "Cover";
    const titlePoints = (isCover ? 42 : 28) * (widthOf(title) > LONG_TITLE ? 0.8 : 1);

    slide.addText([{ text: title, options: { fontSize: Math.round(titlePoints) } }], { placeholder: "title" });
    if (words.length > 0) slide.addText(paragraphsOf(words, points), { placeholder: "body" });
    for (const { figure, box } of figures) addFigure(slide, figure, box, looks);
    if (notes) slide.addNotes(notes);
  }
  return mend((await deck.write({ outputType: "nodebuffer" })) as Buffer);
}

/** Titles and words go into placeholders, so that the outline, screen readers and a change of theme find them. */
function defineLayouts(deck: PptxGenJS, { accent }: Looks): void {
  type Shape = NonNullable<PptxGenJS.SlideMasterProps["objects"]>[number];
  const holder = (type: "title" | "body", options: Box & PptxGenJS.TextBaseProps): Shape => ({
    placeholder: { options: { name: type, type, align: "left", margin: 0, ...options }, text: "" },
  });

  deck.defineSlideMaster({
    title: "Cover",
    background: { color: accent },
    objects: [
      holder("title", { x: 1, y: 1.4, w: 11.3, h: 2.3, valign: "bottom", bold: true, fontSize: 42, color: WHITE }),
      { rect: { x: 1, y: 3.95, w: 1.4, h: 0.07, fill: { color: WHITE } } },
      holder("body", { x: 1, y: 4.3, w: 11.3, h: 2, valign: "top", fontSize: 22, color: WHITE }),
    ],
  });

  for (const [title, box] of Object.entries({ Text: BODY, "Text and figure": BESIDE, Figure: undefined })) {
    deck.defineSlideMaster({
      title,
      background: { color: WHITE },
      slideNumber: { x: 11.9, y: 6.95, w: 0.8, h: 0.35, align: "right", fontSize: 11, color: MUTED },
      objects: [
        { rect: { x: 0, y: 0, w: "100%", h: 0.14, fill: { color: accent } } },
        holder("title", { ...BODY, y: 0.4, h: 1, valign: "middle", bold: true, fontSize: 28, color: accent }),
        ...(box ? [holder("body", { ...box, valign: "top", fontSize: 22, color: INK })] : []),
      ],
    });
  }
}

function paragraphsOf(all: Words[], points: number): PptxGenJS.TextProps[] {
  const bulletOf = ({ ordered, start }: List): PptxGenJS.TextBaseProps["bullet"] =>
    ordered ? { type: "number", numberStartAt: start, indent: 30 } : { indent: 22 };

  return all.flatMap(({ kind, spans, list }) => {
    const fontSize = points - (kind === "code" ? 4 : list?.level ? 2 : 0);
    const runs = runsOf(spans, { fontSize, ...(kind === "quote" && { italic: true }) });
    const paragraph = {
      paraSpaceAfter: Math.round(points * 0.6),
      ...(list && { bullet: bulletOf(list), indentLevel: list.level }),
    };

    return runs.map(({ text, options }, index) => ({
      text,
      options: { ...options, ...(index === 0 && paragraph), breakLine: index === runs.length - 1 },
    }));
  });
}

function runsOf(spans: Span[], look: PptxGenJS.TextPropsOptions): PptxGenJS.TextProps[] {
  return (spans.length > 0 ? spans : [{ text: " " }]).flatMap(({ text, bold, italic, struck, code, link }) =>
    text.split("\n").map((line, index) => ({
      text: line,
      options: {
        ...{ bold, italic, softBreakBefore: index > 0 },
        ...(struck && { strike: "sngStrike" as const }),
        ...(code && { fontFace: CODE_FONT }),
        ...(link && { hyperlink: { url: link } }),
        ...look,
      },
    })),
  );
}

function addFigure(slide: PptxGenJS.Slide, figure: Figure, box: Box, looks: Looks): void {
  if (figure.kind === "table") addTable(slide, figure, box, looks);
  else if (figure.kind === "chart") addChart(slide, figure, box, looks);
  else {
    const scale = Math.min(box.w / figure.width, box.h / figure.height);
    const [w, h] = [figure.width * scale, figure.height * scale];
    const data = `image/${figure.type === "jpg" ? "jpeg" : figure.type};base64,${figure.bytes.toString("base64")}`;
    slide.addImage({ data, altText: figure.description, x: box.x + (box.w - w) / 2, y: box.y + (box.h - h) / 2, w, h });
  }
}

function addTable(slide: PptxGenJS.Slide, table: Table, { x, y, w }: Box, { accent }: Looks): void {
  const none = { type: "none" } as const;
  const points = tablePoints(table, w);

  const rows = table.rows.map((row, index) =>
    row.map((spans, column): PptxGenJS.TableCell => {
      const look = index === 0 ? { bold: true, color: WHITE } : { color: INK };
      const fill = { color: index === 0 ? accent : index % 2 === 0 ? TINT : WHITE };
      return {
        text: runsOf(spans, { fontSize: points, ...look }) as PptxGenJS.TableCell[],
        options: {
          fill,
          align: table.alignments[column],
          valign: "middle",
          border: [none, none, { pt: 0.5, color: LINE }, none],
        },
      };
    }),
  );
  const rowH = rowHeights(table, w, points);
  const h = rowH.reduce((sum, height) => sum + height, 0);
  slide.addTable(rows, { x, y, w, h, rowH, colW: columnShares(table, w * 72, points).map((share) => share * w) });
}

function addChart(slide: PptxGenJS.Slide, chart: Chart, box: Box, looks: Looks): void {
  const { type, title, categories, series, format } = chart;
  const isRound = type === "pie" || type === "doughnut";
  const labelled = isRound || isLabelled(chart);
  const data = series.map(({ name, values }) => ({ name, labels: categories, values: values as number[] }));

  slide.addChart(type === "column" ? "bar" : type, data, {
    ...box,
    altText: title ?? series.map(({ name }) => name).join(", "),
    chartColors: (isRound ? categories : series).map((_, index) => colourOf(looks, index)),
    ...{ showTitle: Boolean(title), title, titleFontSize: 16, titleBold: true, titleColor: INK },
    ...{
      showLegend: isRound || series.length > 1,
      legendPos: isRound ? "r" : "b",
      legendFontSize: 14,
      legendColor: INK,
    },
    ...{ showValue: labelled, showPercent: false, dataLabelFormatCode: format, dataLabelFontSize: 14 },
    dataLabelColor: type === "doughnut" ? WHITE : INK,
    ...(labelled && type !== "doughnut" && { dataLabelPosition: type === "line" ? "t" : "outEnd" }),
    ...{
      barDir: type === "bar" ? "bar" : "col",
      barGapWidthPct: 60,
      barGrouping: chart.stacked ? "stacked" : undefined,
    },
    ...{ catAxisLabelFontSize: 14, catAxisLabelColor: INK, catAxisLineColor: LINE, catAxisLabelPos: "low" },
    ...(type === "bar" && { catAxisOrientation: "maxMin" as "minMax" }),
    ...{ valAxisHidden: labelled, valAxisLineShow: false, valAxisLabelFontSize: 13, valAxisLabelFormatCode: format },
    ...(startsAtZero(chart) && { valAxisMinVal: 0 }),
    valGridLine: labelled ? { style: "none" } : { color: LINE, size: 0.75 },
    displayBlanksAs: "gap",
  });
}

/**
 * The library repeats a paragraph's settings before each of its runs, gives a gap in a chart an empty value, and lists
 * parts that it does not write. None of that is valid. It also lets a chart's numbers break over lines.
 */
async function mend(bytes: Buffer): Promise<Buffer> {
  const file = await OfficePackage.open("The deck", bytes);

  for (const path of file.paths().filter((name) => /^ppt\/slides\/[^/]+\.xml$/.test(name))) {
    const part = await file.read(path);
    const repeated = descendants(part.root, "p").flatMap(({ children }) =>
      children.slice(1).filter(({ name }) => name === "pPr"),
    );
    file.change(
      part,
      repeated.map((element) => replacing(element, "")),
    );
  }

  for (const path of file.paths().filter((name) => /^ppt\/charts\/[^/]+\.xml$/.test(name))) {
    const part = await file.read(path);
    const gaps = descendants(part.root, "numCache")
      .flatMap((cache) => descendants(cache, "pt"))
      .filter((point) => !child(point, "v")?.text);
    const labels = descendants(part.root, "dLbls").flatMap((all) => descendants(all, "bodyPr"));
    file.change(part, [
      ...gaps.map((point) => replacing(point, "")),
      ...labels.map((label) => replacing(label, tag(label, { wrap: "none" }))),
    ]);
  }

  const types = await file.read("[Content_Types].xml");
  const missing = types.root.children.filter(
    ({ attributes: { PartName } }) => PartName && !file.paths().includes(PartName.slice(1)),
  );
  file.change(
    types,
    missing.map((element) => replacing(element, "")),
  );
  return file.bytes();
}
