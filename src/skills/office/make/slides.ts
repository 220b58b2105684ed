import { columnShares, fittingPoints, sum } from "./columns.ts";
import {
  type Block,
  type Chart,
  type Picture,
  plainText,
  type Span,
  type Table,
  type Words,
  widthOf,
} from "./markdown.ts";

/** In inches. */
export type Box = { x: number; y: number; w: number; h: number };

export const BODY: Box = { x: 0.7, y: 1.6, w: 11.93, h: 5.2 };
export const BESIDE: Box = { ...BODY, w: 4.2 };

const GAP = 0.4;
const TABLE_POINTS = 15;
const TEXT_POINTS = [24, 22, 20, 18];
/** A letter's width and a line's height, as shares of the font's size. They leave room for a wider font. */
const LETTER = 0.56;
const LINE_HEIGHT = 1.2;
const MAX_COLUMNS_BESIDE = 4;

export type Figure = Chart | Picture | Table;

export interface Slide {
  layout: "Cover" | "Text" | "Text and figure" | "Figure";
  title: string;
  words: Words[];
  points: number;
  figures: { figure: Figure; box: Box }[];
  notes: string;
}

interface Section {
  title: string;
  level: number;
  words: Words[];
  figures: Figure[];
  notes: string[];
}

/** Each heading starts a slide. What does not fit goes on to further ones, under the same title. */
export function planSlides(blocks: Block[]): Slide[] {
  const sections = sectionsOf(blocks);
  const hasLower = sections.some(({ level }) => level > 1);

  return sections.flatMap((section, index) => {
    const { title, level, words, figures, notes } = section;
    const isBrief = figures.length === 0 && !words.some(({ list }) => list) && heightOf(words, BODY.w, 22) < 2;
    const isCover = words.length + figures.length === 0 || (isBrief && level === 1 && (index === 0 || hasLower));
    const slides = isCover ? [{ layout: "Cover" as const, words, points: 22, figures: [] }] : layOut(section);
    return slides.map((slide, part) => ({ ...slide, title, notes: part === 0 ? notes.join("\n") : "" }));
  });
}

function sectionsOf(blocks: Block[]): Section[] {
  const sections: Section[] = [];
  let section: Section | undefined;
  const begin = (title: string, level: number): Section => {
    sections.push({ title, level, words: [], figures: [], notes: [] });
    return sections.at(-1) as Section;
  };

  for (const block of blocks) {
    if (block.kind === "rule") section = undefined;
    else if (block.kind === "heading" && (block.level <= 2 || !section || section.level > 2 || section.level === 1)) {
      section = begin(plainText(block.spans), block.level);
    } else {
      section ??= begin("", 2);
      if (block.kind === "heading")
        section.words.push({ kind: "text", spans: block.spans.map((span): Span => ({ ...span, bold: true })) });
      else if (!("spans" in block)) section.figures.push(block);
      else addWords(section, block);
    }
  }
  return sections;
}

/** From a line that starts with "Notes:" on, the words are the speaker's. */
function addWords(section: Section, words: Words): void {
  const text = plainText(words.spans);
  const start = words.kind === "code" ? null : /^(?:(?:speaker )?notes:|备注[:：])\s*/im.exec(text);
  if (section.notes.length > 0 || !start)
    return void (section.notes.length > 0 ? section.notes.push(text) : section.words.push(words));

  let room = start.index - 1;
  const spans = words.spans.flatMap((span) => {
    const kept = span.text.slice(0, Math.max(room, 0));
    room -= span.text.length;
    return kept ? { ...span, text: kept } : [];
  });
  if (spans.length > 0) section.words.push({ ...words, spans });
  section.notes.push(text.slice(start.index + start[0].length));
}

function layOut({ words, figures }: Section): Omit<Slide, "title" | "notes">[] {
  const [first, second] = figures;
  const right = { ...BODY, x: BESIDE.x + BESIDE.w + GAP, w: BODY.w - BESIDE.w - GAP };
  const half = (BODY.w - GAP) / 2;
  const alone = (figure: Figure): Omit<Slide, "title" | "notes">[] =>
    (figure.kind === "table" ? splitTable(figure) : [figure]).map((part) => {
      return { layout: "Figure", words: [], points: 0, figures: [{ figure: part, box: BODY }] };
    });

  const points = TEXT_POINTS.slice(2).find((size) => heightOf(words, BESIDE.w, size) <= BODY.h);
  if (first && words.length > 0 && points && fits(first, right.w)) {
    return [
      { layout: "Text and figure", words, points, figures: [{ figure: first, box: right }] },
      ...figures.slice(1).flatMap(alone),
    ];
  }

  if (first && second && figures.length === 2 && words.length === 0 && fits(first, half) && fits(second, half)) {
    const pair = [first, second].map((figure, index) => ({
      figure,
      box: { ...BODY, x: BODY.x + index * (half + GAP), w: half },
    }));
    return [{ layout: "Figure", words, points: 0, figures: pair }];
  }

  const fitting = TEXT_POINTS.find((size) => heightOf(words, BODY.w, size) <= BODY.h) ?? 20;
  const pages = paginate(words, (one) => heightOf([one], BODY.w, fitting), BODY.h);
  return [
    ...pages.map((page) => ({ layout: "Text" as const, words: page, points: fitting, figures: [] })),
    ...figures.flatMap(alone),
  ];
}

function fits(figure: Figure, width: number): boolean {
  if (figure.kind !== "table") return true;
  return figure.alignments.length <= MAX_COLUMNS_BESIDE && sum(rowHeights(figure, width)) <= BODY.h;
}

function splitTable(table: Table): Table[] {
  const [heading = [], ...rows] = table.rows;
  const heights = rowHeights(table, BODY.w);
  const pages = paginate([...rows.keys()], (index) => heights[index + 1] ?? 0, BODY.h - (heights[0] ?? 0));
  return (pages.length > 0 ? pages : [[]]).map((page) => ({
    ...table,
    rows: [heading, ...page.map((index) => rows[index] ?? [])],
  }));
}

/** A small table is set larger. */
export function tablePoints(table: Table, width: number): number {
  const staysOnOneLine = (points: number): boolean => new Set(rowHeights(table, width, points)).size === 1;
  const suits = (points: number): boolean => staysOnOneLine(points) && sum(rowHeights(table, width, points)) <= BODY.h;
  return fittingPoints(table, width * 72, [20, 18].find(suits) ?? TABLE_POINTS);
}

export function rowHeights(
  table: Table,
  width: number,
  points = fittingPoints(table, width * 72, TABLE_POINTS),
): number[] {
  const shares = columnShares(table, width * 72, points);
  const linesIn = (spans: Span[], column: number): number =>
    countLines(plainText(spans), (shares[column] ?? 1) * width - 0.25, points);
  return table.rows.map((row) => ((Math.max(...row.map(linesIn)) * LINE_HEIGHT + 1) * points) / 72);
}

function heightOf(words: Words[], width: number, points: number): number {
  const lines = words.map(({ spans, list }) =>
    countLines(plainText(spans), width - (list ? 0.4 * (list.level + 1) : 0), points),
  );
  return (sum(lines.map((count) => count * LINE_HEIGHT + 0.6)) * points) / 72;
}

function countLines(text: string, width: number, points: number): number {
  const letters = Math.max((width * 72) / (points * LETTER), 1);
  return sum(text.split("\n").map((line) => Math.max(Math.ceil(widthOf(line) / letters), 1)));
}

/** The pages come out about equally full, so that the last is not left with one line. */
function paginate<Item>(items: Item[], heightOf: (item: Item) => number, room: number): Item[][] {
  const total = sum(items.map(heightOf));
  const share = total / Math.ceil(total / room);
  const pages: Item[][] = [];
  let used = Infinity;

  for (const item of items) {
    if (used >= share - 0.001 || used + heightOf(item) > room) {
      pages.push([]);
      used = 0;
    }
    pages.at(-1)?.push(item);
    used += heightOf(item);
  }
  return pages;
}
