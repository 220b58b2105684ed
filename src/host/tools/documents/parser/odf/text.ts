import { child, type Element, findAll, TEXT } from "../archive.ts";
import { type Block, MERGED_UP, tableRow } from "../draft.ts";
import { type Span, writeSpans } from "../spans.ts";
import { readSymbols } from "../symbols.ts";
import { type Look, nextLabel, type Styles } from "./styles.ts";

const MAX_COLUMNS = 256;
const MAX_SPACES = 100;
const MAX_LEVEL = 9;
export const SHAPES = [
  "frame",
  "custom-shape",
  "rect",
  "ellipse",
  "circle",
  "line",
  "connector",
  "polygon",
  "path",
  "caption",
];
/** What lies among paragraphs and is not shown there. */
const APART = ["tracked-changes", "change-info", "forms", "annotation", "notes"];

/** What all the text of a file shares. */
export interface Shared {
  styles: Styles;
  /** The text of charts and equations, by their addresses. */
  objects: Map<string | undefined, string>;
  /** Tracked changes, by id. */
  changes: Map<string | undefined, Element>;
}

interface List {
  design: Element | undefined;
  counts: number[];
  depth: number;
}

/** Reads paragraphs, lists, tables and shapes, which the three OpenDocument formats write in the same way. */
export class TextReader {
  /** Footnotes and comments, as they stand under the text. */
  readonly notes: string[] = [];
  readonly #shared: Shared;
  readonly #headings: number[] = [];
  /** The counts of lists that a later one may go on from, by id and by design. */
  readonly #lists = new Map<unknown, number[]>();
  readonly #noteCounts: Record<string, number> = {};
  /** The tracked changes that have begun and not ended. */
  readonly #open = new Map<string | undefined, Span["change"]>();

  constructor(shared: Shared) {
    this.#shared = shared;
  }

  plain(parent: Element | undefined, look: Look = {}): string {
    return this.blocks(parent, look)
      .map(({ text }) => text)
      .join("\n");
  }

  blocks(parent: Element | undefined, look: Look = {}, list?: List): Block[] {
    const blocks = (parent?.children ?? []).flatMap((element): Block | Block[] => {
      const { name, attributes } = element;
      if (name === "p" || name === "h") return this.#paragraph(element, look, list);
      if (name === "list") return this.#list(element, look, list);
      if (name === "table") return { kind: "paragraph", text: this.#table(element, look) };
      if (SHAPES.includes(name) || name.startsWith("change")) {
        return APART.includes(name) ? [] : { kind: "paragraph", text: writeSpans(this.#inline(element, look)) };
      }
      if (APART.includes(name) || name.endsWith("-source")) return [];
      return this.blocks(element, attributes.display === "none" ? { ...look, hidden: true } : look, list);
    });
    return blocks.filter(({ text }) => text !== "");
  }

  /** A text box's words bare, and anything else in brackets. */
  shape(shape: Element): string {
    const object = this.#shared.objects.get(child(shape, "object")?.attributes.href);
    const text = object ?? this.plain(shape);
    if (text || !child(shape, "image")) return text;
    return `[Picture: ${(child(shape, "desc") ?? child(shape, "title"))?.text || "not shown"}]`;
  }

  /** As in a text, where it must be told from the words around it. */
  boxed(shape: Element): string {
    const text = this.shape(shape);
    return text && !child(shape, "object") && !text.startsWith("[Picture") ? `[Text box: ${text}]` : text;
  }

  comment(annotation: Element): string {
    const author = child(annotation, "creator")?.text;
    return `${author ? `${author}: ` : ""}${this.plain(annotation)}`;
  }

  #paragraph(paragraph: Element, outer: Look, list: List | undefined): Block {
    const { styles } = this.#shared;
    const { attributes } = paragraph;
    const look = styles.look("paragraph", attributes["style-name"], outer);
    const text = writeSpans(paragraph.children.flatMap((next) => this.#inline(next, look))).trim();

    const isTitle = styles
      .chain("paragraph", attributes["style-name"])
      .some((style) => style.attributes.name === "Title");
    if (paragraph.name !== "h" && !isTitle) return { kind: "paragraph", text };

    const level = Math.min(Math.max(Number(attributes["outline-level"]) || 1, 1), MAX_LEVEL);
    const isCounted = paragraph.name === "h" && !list && attributes["is-list-header"] !== "true";
    const label = isCounted ? nextLabel(styles.list(), this.#headings, level - 1, attributes["start-value"]) : "";
    return { kind: "heading", text: text && ["#".repeat(level), label, text].filter(Boolean).join(" ") };
  }

  #list({ attributes, children }: Element, look: Look, outer: List | undefined): Block[] {
    const design = outer?.design ?? this.#shared.styles.list(attributes["style-name"] ?? "");
    const earlier = attributes["continue-list"] ?? (attributes["continue-numbering"] === "true" ? design : "");
    const counts = outer?.counts ?? this.#lists.get(earlier) ?? [];
    const list = { design, counts, depth: outer ? outer.depth + 1 : 0 };
    if (!outer) this.#lists.set(design, counts).set(attributes[":id"], counts);

    return children.flatMap((item) => {
      // An item that only holds a deeper list has no number of its own.
      const isCounted = item.name === "list-item" && item.children[0]?.name !== "list";
      const label = isCounted ? nextLabel(design, counts, list.depth, item.attributes["start-value"]) : "";
      const [first, ...rest] = this.blocks(item, look, list);
      if (!first || !label || first.kind === "item") return first ? [first, ...rest] : [];

      const labelled: Block =
        first.kind === "heading"
          ? { ...first, text: first.text.replace(" ", () => ` ${label} `) }
          : { kind: "item", text: `${"  ".repeat(list.depth)}${label} ${first.text}` };
      return [labelled, ...rest];
    });
  }

  #table(table: Element, look: Look): string {
    /** By column, the last row that a merged cell reaches. */
    const reach: number[] = [];

    const rows = findAll(table, "table-row").map((row, index) => {
      const cells: string[] = [];
      for (const cell of findAll(row, "table-cell", "covered-table-cell")) {
        const text = cell.name === "table-cell" ? this.plain(cell, look) : undefined;
        for (let left = countOf(cell, "columns-repeated"); left > 0 && cells.length < MAX_COLUMNS; left--) {
          if (text !== undefined) reach[cells.length] = index + countOf(cell, "rows-spanned") - 1;
          cells.push(text ?? ((reach[cells.length] ?? -1) >= index ? MERGED_UP : ""));
        }
      }
      return tableRow(cells);
    });
    return rows.join("\n");
  }

  #inline(element: Element, look: Look): Span[] {
    const { name, attributes, children } = element;
    const inner = (own: Look): Span[] => children.flatMap((next) => this.#inline(next, own));
    const styled = (text: string): Span[] => [{ ...look, text, change: [...this.#open.values()].at(-1) }];
    const change = this.#shared.changes.get(attributes["change-id"]);
    if (SHAPES.includes(name)) return [{ text: this.boxed(element), link: look.link }];

    switch (name) {
      case TEXT:
        return styled(readSymbols(element.text.replace(/[ \t\r\n]+/g, " ").replaceAll("\u00ad", ""), look.font));
      case "s":
        return styled(" ".repeat(Math.min(Math.abs(Number(attributes.c)) || 1, MAX_SPACES)));
      case "tab":
        return styled("\t");
      case "line-break":
        return styled("\n");
      case "span":
        return inner(this.#shared.styles.look("text", attributes["style-name"], look));
      case "a":
        return inner(attributes.href?.startsWith("#") ? look : { ...look, link: attributes.href });
      case "note":
        return this.#note(attributes["note-class"] === "endnote" ? "end" : "", this.plain(child(element, "note-body")));
      case "annotation":
        return this.#note("comment", this.comment(element));
      case "change":
        return [{ text: this.#deleted(attributes["change-id"]), change: "Deleted" }];
      case "change-start":
        if (child(change, "insertion")) this.#open.set(attributes["change-id"], "Inserted");
        if (child(change, "deletion")) this.#open.set(attributes["change-id"], "Deleted");
        return [];
      case "change-end":
        this.#open.delete(attributes["change-id"]);
        return [];
      case "control":
        return styled(this.#shared.objects.get(`#${attributes.control}`) ?? "");
      case "ruby-text":
      case "number":
        return [];
      default:
        return inner(look);
    }
  }

  /** It is read once, so that no deletion can hold itself. */
  #deleted(id: string | undefined): string {
    const deletion = child(this.#shared.changes.get(id), "deletion");
    this.#shared.changes.delete(id);
    return this.plain(deletion);
  }

  #note(prefix: string, text: string): Span[] {
    const count = (this.#noteCounts[prefix] ?? 0) + 1;
    this.#noteCounts[prefix] = count;
    this.notes.push(`[^${prefix}${count}]: ${text}`);
    return [{ text: `[^${prefix}${count}]` }];
  }
}

/** Such as how many times a cell is repeated. */
export function countOf({ attributes }: Element, what: string): number {
  return Math.max(Math.floor(Number(attributes[`number-${what}`])) || 1, 1);
}
