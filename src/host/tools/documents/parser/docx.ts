import { type Archive, child, type Element, findAll, follow, isTrue, type Link, valueAt } from "./archive.ts";
import { type Draft, tableRow } from "./draft.ts";

const MAX_LEVELS = 9;
const MAX_SPAN = 63;
const NOTE_PREFIXES = { footnote: "", endnote: "end", comment: "comment" };
type NoteKind = keyof typeof NOTE_PREFIXES;

/** The digits of the ones, tens, hundreds and thousands. */
const ROMAN = [
  ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"],
  ["", "X", "XX", "XXX", "XL", "L", "LX", "LXX", "LXXX", "XC"],
  ["", "C", "CC", "CCC", "CD", "D", "DC", "DCC", "DCCC", "CM"],
  ["", "M", "MM", "MMM"],
];
const CHINESE_DIGITS = "〇一二三四五六七八九";
const MAX_SPELLED = 3999;

interface Context {
  links: Link[];
  styles: Map<string | undefined, Element>;
  nextLabel: ReturnType<typeof createNumbering>;
  /** The ids of the notes met so far, in the order in which they are numbered. */
  notes: Record<NoteKind, (string | undefined)[]>;
}

interface Block {
  text: string;
  kind: "heading" | "item" | "paragraph";
}

export async function readDocx(archive: Archive, root: Element, links: Link[], draft: Draft): Promise<void> {
  const styles = findAll(await archive.linked(links, "styles"), "style");
  const context: Context = {
    links,
    styles: new Map(styles.map((style) => [style.attributes.styleId, style])),
    nextLabel: createNumbering(await archive.linked(links, "numbering")),
    notes: { footnote: [], endnote: [], comment: [] },
  };

  let previous: Block["kind"] | undefined;
  for (const { text, kind } of readBlocks(root, context)) {
    if (kind !== "item" || previous !== "item") draft.gap();
    if (kind === "heading") draft.startPart(text, text);
    else draft.add(text);
    previous = kind;
  }

  const within = async (path: string): Promise<Context> => ({ ...context, links: await archive.links(path) });
  const margins = new Set<string>();
  draft.gap();

  for (const { type, target } of links.filter((link) => link.type === "header" || link.type === "footer")) {
    const text = plainText(await archive.xml(target), await within(target));
    if (text) margins.add(`[Page ${type}: ${text}]`);
  }
  for (const margin of margins) draft.add(margin);

  for (const kind of ["footnote", "endnote", "comment"] as const) {
    const path = links.find(({ type }) => type === `${kind}s`)?.target;
    if (!path) continue;

    const notes = new Map(findAll(await archive.xml(path), kind).map((note) => [note.attributes[":id"], note]));
    const inner = await within(path);
    for (const [index, id] of [...context.notes[kind]].entries()) {
      const author = notes.get(id)?.attributes.author;
      const text = `${author ? `${author}: ` : ""}${plainText(notes.get(id), inner)}`;
      draft.add(`[^${NOTE_PREFIXES[kind]}${index + 1}]: ${text}`);
    }
  }
}

function readBlocks(parent: Element | undefined, context: Context): Block[] {
  return findAll(parent, "p", "tbl")
    .map((element) => (element.name === "p" ? readParagraph(element, context) : readTable(element, context)))
    .filter(({ text }) => text !== "");
}

function plainText(parent: Element | undefined, context: Context): string {
  return readBlocks(parent, context)
    .map(({ text }) => text)
    .join("\n");
}

function readTable(table: Element, context: Context): Block {
  const blanks = (count: number): string[] => Array(Math.min(Math.max(count || 0, 0), MAX_SPAN)).fill("");

  const rows = findAll(table, "tr").map((row) => [
    ...blanks(Number(valueAt(row, "trPr", "gridBefore"))),
    ...findAll(row, "tc").flatMap((cell) => [
      plainText(cell, context),
      ...blanks(Number(valueAt(cell, "tcPr", "gridSpan")) - 1),
    ]),
  ]);
  return { kind: "paragraph", text: rows.map(tableRow).join("\n") };
}

function readParagraph(paragraph: Element, context: Context): Block {
  // The paragraph itself, then its style, then the styles which that is based on.
  const chain = [paragraph];
  let style = context.styles.get(valueAt(paragraph, "pPr", "pStyle"));
  for (; style && !chain.includes(style); style = context.styles.get(valueAt(style, "basedOn"))) chain.push(style);

  const setting = (...path: string[]): string | undefined =>
    chain.map((source) => valueAt(source, ...path)).find((value) => value !== undefined);

  const depth = Math.min(Math.abs(Number(setting("pPr", "numPr", "ilvl"))) || 0, MAX_LEVELS - 1);
  const label = context.nextLabel(setting("pPr", "numPr", "numId") ?? "", depth).trim();
  const content = readInline(paragraph, context).trim();
  const text = label && content ? `${label} ${content}` : content;

  const named = setting("name")?.match(/^(?:title|heading ([1-9]))$/i);
  const level = named ? Number(named[1] ?? 1) : Number(setting("pPr", "outlineLvl")) + 1;

  if (text && level >= 1 && level <= MAX_LEVELS) return { kind: "heading", text: `${"#".repeat(level)} ${text}` };
  return text && label ? { kind: "item", text: "  ".repeat(depth) + text } : { kind: "paragraph", text };
}

function readInline(element: Element, context: Context): string {
  const inner = (): string => element.children.map((next) => readInline(next, context)).join("");
  const marked = (mark: string, text = inner()): string => text && `[${mark}: ${text}]`;

  switch (element.name) {
    case "t":
    case "delText":
      return element.text;
    case "tab":
    case "ptab":
      return "\t";
    case "br":
    case "cr":
      return "\n";
    case "noBreakHyphen":
      return "-";
    case "pPr":
    case "rPr":
    case "rt":
      return "";
    case "r": {
      const vanish = child(element, "rPr", "vanish");
      return vanish && isTrue(vanish.attributes.val ?? "1") ? marked("Hidden") : inner();
    }
    case "ins":
    case "moveTo":
      return marked("Inserted");
    case "del":
    case "moveFrom":
      return marked("Deleted");
    case "txbxContent":
      return marked("Text box", plainText(element, context));
    case "drawing":
      return inner() || marked("Picture", findAll(element, "docPr")[0]?.attributes.descr || "not shown");
    case "hyperlink": {
      const address = follow(context.links, element);
      return address ? `[${inner()}](${address})` : inner();
    }
    case "footnoteReference":
    case "endnoteReference":
    case "commentReference": {
      const kind = element.name.replace("Reference", "") as NoteKind;
      return `[^${NOTE_PREFIXES[kind]}${context.notes[kind].push(element.attributes[":id"])}]`;
    }
    default:
      return inner();
  }
}

/** Counts a list's items. Call it once for each, in order, to get its label, such as "-" or "2.1". */
function createNumbering(numbering: Element | undefined): (listId: string, depth: number) => string {
  const lists = new Map(findAll(numbering, "num").map((list) => [list.attributes.numId, list]));
  const designs = new Map(findAll(numbering, "abstractNum").map((design) => [design.attributes.abstractNumId, design]));
  // Lists of one design go on from each other, unless one says where it starts.
  const counters = new Map<Element, number[]>();
  const begun = new Set<string>();

  return (listId, depth) => {
    const list = lists.get(listId);
    const design = designs.get(valueAt(list, "abstractNumId"));
    if (!design) return "";

    const override = (at: number): Element | undefined => atDepth(list, "lvlOverride", at);
    const level = (at: number): Element | undefined => child(override(at), "lvl") ?? atDepth(design, "lvl", at);
    const start = (at: number): number => Number(valueAt(level(at), "start") ?? 1);

    const counts = counters.get(design)?.slice(0, depth + 1) ?? [];
    const restart = begun.has(`${listId} ${depth}`) ? undefined : valueAt(override(depth), "startOverride");
    counts[depth] = restart ? Number(restart) : (counts[depth] ?? start(depth) - 1) + 1;
    counters.set(design, counts);
    begun.add(`${listId} ${depth}`);

    if (valueAt(level(depth), "numFmt") === "bullet") return "-";
    return (valueAt(level(depth), "lvlText") ?? "").replace(/%([1-9])/g, (_, place) => {
      const style = child(level(depth), "isLgl") ? "decimal" : valueAt(level(place - 1), "numFmt");
      return spell(counts[place - 1] ?? start(place - 1), style);
    });
  };
}

function atDepth(parent: Element | undefined, name: string, depth: number): Element | undefined {
  return findAll(parent, name).find(({ attributes }) => Number(attributes.ilvl) === depth);
}

function spell(count: number, style = "decimal"): string {
  if (style === "none") return "";
  if (!(count >= 1 && count <= MAX_SPELLED)) return String(count);
  if (style === "decimalZero") return String(count).padStart(2, "0");
  if (/^(chinese|japanese|taiwanese)Counting/.test(style) && count < 100) return chinese(count);

  const letters = String.fromCharCode(65 + ((count - 1) % 26)).repeat(Math.ceil(count / 26));
  const text = style.endsWith("Roman") ? roman(count) : style.endsWith("Letter") ? letters : String(count);
  return style.startsWith("lower") ? text.toLowerCase() : text;
}

function roman(count: number): string {
  return ROMAN.reduce((lower, digits, place) => digits[Math.floor(count / 10 ** place) % 10] + lower, "");
}

function chinese(count: number): string {
  const [tens, ones] = [Math.floor(count / 10), count % 10];
  return `${tens > 1 ? CHINESE_DIGITS[tens] : ""}${tens > 0 ? "十" : ""}${ones > 0 ? CHINESE_DIGITS[ones] : ""}`;
}
