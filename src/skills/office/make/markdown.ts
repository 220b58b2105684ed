import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { unescape as unescapePath } from "node:querystring";
import { decodeHTMLStrict } from "entities";
import { imageSize } from "image-size";
import { Marked, type MarkedToken, type Token } from "marked";
import cjkFriendly from "marked-cjk-friendly";
import Papa from "papaparse";
import { storable } from "../change/xml.ts";
import { type Figure, formatOf, readFigure } from "../figures.ts";
import { Mistake, readBytes } from "../files.ts";

const CHART_TYPES = ["column", "bar", "line", "area", "pie", "doughnut"] as const;
const CHART_EXAMPLE = "type: column\ntitle: Revenue\n| Region | Revenue |\n| North | 1200 |";
/** Plain Markdown leaves the stars of `**结论：**增长` as they are, for want of a space after them. */
const MARKDOWN = new Marked(cjkFriendly());

/** A stretch of text with one look. A line feed in it breaks the line. */
export interface Span {
  text: string;
  bold?: boolean;
  italic?: boolean;
  struck?: boolean;
  code?: boolean;
  link?: string;
}

type Alignment = "left" | "center" | "right";

export interface Chart {
  kind: "chart";
  type: (typeof CHART_TYPES)[number];
  title?: string;
  stacked: boolean;
  /** Shows its numbers as they were written. */
  format: string;
  categories: string[];
  series: { name: string; values: (number | null)[] }[];
}

export interface Picture {
  kind: "image";
  bytes: Buffer;
  type: "png" | "jpg" | "gif";
  width: number;
  height: number;
  description: string;
}

export interface Table {
  kind: "table";
  /** The first is the heading. */
  rows: Span[][][];
  alignments: Alignment[];
}

/** The items of one list share it. */
export interface List {
  ordered: boolean;
  start: number;
  level: number;
}

export type Words = { kind: "text" | "quote" | "code"; spans: Span[]; list?: List };
export type Block =
  Words | Chart | Picture | Table | { kind: "heading"; level: number; spans: Span[] } | { kind: "rule" };

/** Pictures are looked for in `folder`, and then in the current one. */
export function readMarkdown(source: string, folder: string): Block[] {
  const text = storable(source).replace(/^---\n((?:[\w-]+:.*\n)+)---\n/, (_, fields: string) => {
    const field = (name: string): string | undefined =>
      new RegExp(`^${name}: *["']?(.*?)["']? *$`, "m").exec(fields)?.[1];
    const lines = [field("title") && `# ${field("title")}`, ...["subtitle", "author", "date"].map(field)];
    return `${lines.filter(Boolean).join("\n\n")}\n\n`;
  });

  const blocks = blocksOf(MARKDOWN.lexer(text), folder, 0);
  if (blocks.length === 0) throw new Mistake("The Markdown is empty.");
  return blocks;
}

export function plainText(spans: Span[]): string {
  return spans.map(({ text }) => text).join("");
}

/** In letters. A Chinese or Japanese character takes the room of two. */
export function widthOf(text: string): number {
  return text.length + (text.match(/[\u2E80-\uD7A3\uFF00-\uFF60]/g)?.length ?? 0);
}

function blocksOf(tokens: Token[], folder: string, level: number): Block[] {
  return (tokens as MarkedToken[]).flatMap((token): Block[] => {
    switch (token.type) {
      case "heading":
        return [{ kind: "heading", level: token.depth, spans: spansOf(token.tokens) }];
      case "paragraph":
      case "text":
        return paragraphOf(token.tokens ?? [token], folder);
      case "blockquote":
        return blocksOf(token.tokens, folder, level).map((block) =>
          block.kind === "text" ? { ...block, kind: "quote" } : block,
        );
      case "code":
        if (/^chart\b/i.test(token.lang ?? "")) return [readChart(token.text, token.lang?.split(/\s+/)[1])];
        return [{ kind: "code", spans: [{ text: token.text, code: true }] }];
      case "list": {
        const list = { ordered: token.ordered, start: token.start === "" ? 1 : token.start, level };
        return token.items.flatMap((item) => {
          const blocks = blocksOf(item.tokens, folder, level + 1);
          const [first] = blocks;
          if (first?.kind !== "text" || first.list) return [{ kind: "text", spans: [], list }, ...blocks];

          const box = item.task ? [{ text: item.checked ? "☑ " : "☐ " }] : [];
          return [{ ...first, spans: [...box, ...first.spans], list }, ...blocks.slice(1)];
        });
      }
      case "table": {
        const rows = [token.header, ...token.rows].map((row) => row.map((cell) => spansOf(cell.tokens)));
        return [
          { kind: "table", rows, alignments: token.align.map((given, column) => given ?? alignmentOf(rows, column)) },
        ];
      }
      case "hr":
        return [{ kind: "rule" }];
      case "html":
        return /^<!--[\s\S]*-->\s*$/.test(token.text) ? [] : [{ kind: "text", spans: [{ text: token.text.trim() }] }];
      default:
        return [];
    }
  });
}

function alignmentOf(rows: Span[][][], column: number): Alignment {
  const cells = rows.slice(1).map((row) => plainText(row[column] ?? []));
  return column > 0 && cells.every((text) => /^([-–—]|n\/a)?$/i.test(text) || signedFigure(text)) ? "right" : "left";
}

/** In a report, a plus marks growth. In a CSV file, it more often starts a telephone number. */
function signedFigure(text: string): Figure | undefined {
  return readFigure(text.replace(/^\+/, ""));
}

/** Its pictures come after its words. */
function paragraphOf(tokens: Token[], folder: string): Block[] {
  const spans = spansOf(tokens.filter(({ type }) => type !== "image"));
  const pictures = (tokens as MarkedToken[]).flatMap((token) =>
    token.type === "image" ? readPicture(token.href, token.text, folder) : [],
  );
  return plainText(spans).trim() ? [{ kind: "text", spans }, ...pictures] : pictures;
}

function spansOf(tokens: Token[], look: Omit<Span, "text"> = {}): Span[] {
  return (tokens as MarkedToken[]).flatMap((token, index): Span[] => {
    switch (token.type) {
      case "strong":
        return spansOf(token.tokens, { ...look, bold: true });
      case "em":
        // After a digit, a star multiplies: 2*3*4 must not become 234.
        if (/\d$/.test(tokens[index - 1]?.raw ?? "") && /^\*\d/.test(token.raw)) return [{ ...look, text: token.raw }];
        return spansOf(token.tokens, { ...look, italic: true });
      case "del":
        // One tilde on each side is a range or an estimate, as in "~5 to ~6".
        if (token.raw.startsWith("~~")) return spansOf(token.tokens, { ...look, struck: true });
        return [{ ...look, text: "~" }, ...spansOf(token.tokens, look), { ...look, text: "~" }];
      case "link":
        return spansOf(token.tokens, /^(https?|mailto):/i.test(token.href) ? { ...look, link: token.href } : look);
      case "codespan":
        return [{ ...look, code: true, text: token.text }];
      case "br":
        return [{ ...look, text: "\n" }];
      case "html":
        return [{ ...look, text: /^<br\s*\/?>$/i.test(token.text) ? "\n" : token.text }];
      case "checkbox":
        return [];
      default:
        return "text" in token ? [{ ...look, text: storable(decodeHTMLStrict(token.text)) }] : [];
    }
  });
}

function readPicture(address: string, description: string, folder: string): Picture {
  if (/^\w+:\/\//.test(address)) throw new Mistake(`Download the picture ${address} first, and name its file.`);

  const places = [address, unescapePath(address)].flatMap((name) => [resolve(folder, name), resolve(name)]);
  const bytes = readBytes(places.find((path) => existsSync(path)) ?? address);
  try {
    const { type, width, height } = imageSize(bytes);
    if (type === "png" || type === "jpg" || type === "gif")
      return { kind: "image", bytes, type, width, height, description };
  } catch {
    // It is no picture at all, for which the advice is the same.
  }
  throw new Mistake(`The picture ${address} has to be a PNG, JPEG or GIF file.`);
}

function readChart(text: string, named = "column"): Chart {
  const fail = (cause: string): Mistake => new Mistake(`${cause} A chart block looks like this:\n${CHART_EXAMPLE}`);
  const settings: Record<string, string | undefined> = { type: named };
  const lines: string[] = [];

  for (const line of text.split("\n").map((one) => one.trim())) {
    const [, key, value] = /^(type|title|stacked)\s*:\s*(.*)/i.exec(line) ?? [];
    if (key) settings[key.toLowerCase()] = value?.replace(/^"(.*)"$/, "$1");
    else if (!/^[-|:\s]*$/.test(line)) lines.push(line);
  }

  const type = CHART_TYPES.find((known) => known === settings.type?.toLowerCase());
  if (!type) throw fail(`There is no chart of the type "${settings.type}". Choose from: ${CHART_TYPES.join(", ")}.`);

  const [heading = [], ...rows] = (
    lines[0]?.includes("|")
      ? lines.map((line) => line.replace(/^\||\|$/g, "").split("|"))
      : Papa.parse<string[]>(lines.join("\n"), { delimiter: "," }).data
  ).map((row) => row.map((cell) => cell.trim().replace(/^\*\*(.*)\*\*$/, "$1")));
  if (heading.length < 2 || rows.length === 0) throw fail("A chart needs a heading row, and a row for each category.");

  const uneven = rows.find((row) => row.length !== heading.length);
  if (uneven)
    throw fail(`The chart's row "${uneven[0]}" has ${uneven.length} cells, and its heading ${heading.length}.`);

  const figures: Figure[] = [];
  const series = heading.slice(1).map((name, index) => ({
    name,
    values: rows.map(({ [index + 1]: cell }) => {
      const figure = signedFigure(cell ?? "");
      if (!cell) return null;
      if (!figure) throw fail(`"${cell}" in the chart is not a number.`);

      figures.push(figure);
      return figure.value;
    }),
  }));

  const isRound = type === "pie" || type === "doughnut";
  if (isRound && (series.length > 1 || series[0]?.values.some((value) => (value ?? 0) < 0))) {
    throw fail(`A ${type} chart takes one column of numbers, none of them negative.`);
  }
  if (new Set(figures.map(({ after }) => after === "%")).size > 1) {
    throw fail("The chart mixes percentages with other numbers. Make two charts.");
  }

  const stacked = /^(true|yes)$/i.test(settings.stacked ?? "");
  return {
    kind: "chart",
    type,
    title: settings.title,
    stacked,
    format: formatOf(figures),
    categories: rows.map(([name = ""]) => name),
    series,
  };
}
