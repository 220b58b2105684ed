import { type Archive, child, type Element, findAll, follow, isOn, type Link, valueAt } from "./archive.ts";
import { type Block, type Draft, MERGED_UP, tableRow } from "./draft.ts";
import { figureIn, readFigures } from "./drawing.ts";
import { readMath } from "./math.ts";
import { createNumbering, findStyleDepths } from "./numbering.ts";
import { SCRIPTS, type Span, writeSpans } from "./spans.ts";
import { readSymbols } from "./symbols.ts";

const MAX_LEVELS = 9;
const MAX_SPAN = 63;
const INSERTED_FILE =
  "[Text in another format stands here. It can be read once Word or LibreOffice has saved the file.]";
const NOTE_PREFIXES = { footnote: "", endnote: "end", comment: "comment" };
type NoteKind = keyof typeof NOTE_PREFIXES;

interface Context {
  links: Link[];
  styles: Map<string | undefined, Element>;
  figures: Map<string | undefined, string>;
  /** The instructions of the fields that have begun and not ended, such as `HYPERLINK "…"`. */
  fields: string[];
  nextLabel: ReturnType<typeof createNumbering>;
  styleDepths: ReturnType<typeof findStyleDepths>;
  /** How far most of the paragraph's text is raised, in half points. */
  baseline?: number;
  /** The ids of the notes met so far, in the order in which they are numbered. */
  notes: Record<NoteKind, (string | undefined)[]>;
}

export async function readDocx(archive: Archive, root: Element, links: Link[], draft: Draft): Promise<void> {
  // The text is whole without these two parts.
  const present = links.filter(({ target }) => archive.has(target));
  const styles = findAll(await archive.linked(present, "styles"), "style");
  const numbering = await archive.linked(present, "numbering");
  const context: Context = {
    links,
    styles: new Map(styles.map((style) => [style.attributes.styleId, style])),
    figures: await readFigures(archive, links),
    fields: [],
    nextLabel: createNumbering(numbering),
    styleDepths: findStyleDepths(numbering),
    notes: { footnote: [], endnote: [], comment: [] },
  };

  draft.addBlocks(readBlocks(root, context));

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
  return findAll(parent, "p", "tbl", "altChunk")
    .map((element): Block => {
      if (element.name === "altChunk") return { kind: "paragraph", text: INSERTED_FILE };
      return element.name === "p" ? readParagraph(element, context) : readTable(element, context);
    })
    .filter(({ text }) => text !== "");
}

function plainText(parent: Element | undefined, context: Context): string {
  return readBlocks(parent, context)
    .map(({ text }) => text)
    .join("\n");
}

function readTable(table: Element, context: Context): Block {
  const blanks = (count: number): string[] => Array(Math.min(Math.max(count || 0, 0), MAX_SPAN)).fill("");

  function readCell(cell: Element): string[] {
    const merge = child(cell, "tcPr", "vMerge");
    const text = plainText(cell, context) || (merge && merge.attributes.val !== "restart" ? MERGED_UP : "");
    return [text, ...blanks(Number(valueAt(cell, "tcPr", "gridSpan")) - 1)];
  }

  const rows = findAll(table, "tr").map((row) => {
    const cells = [...blanks(Number(valueAt(row, "trPr", "gridBefore"))), ...findAll(row, "tc").flatMap(readCell)];
    return tableRow(cells) + (child(row, "trPr", "del") ? " [Deleted row]" : "");
  });
  return { kind: "paragraph", text: rows.join("\n") };
}

/** The style, then those which it is based on. */
function styleChain(id: string | undefined, { styles }: Context): Element[] {
  const chain: Element[] = [];
  for (let style = styles.get(id); style && !chain.includes(style); style = styles.get(valueAt(style, "basedOn"))) {
    chain.push(style);
  }
  return chain;
}

function readParagraph(paragraph: Element, context: Context): Block {
  const styles = styleChain(valueAt(paragraph, "pPr", "pStyle"), context);
  const chain = [paragraph, ...styles];
  const setting = (...path: string[]): string | undefined =>
    chain.map((source) => valueAt(source, ...path)).find((value) => value !== undefined);

  const ofStyle = context.styleDepths.get(styles[0]?.attributes.styleId);
  const stated = valueAt(paragraph, "pPr", "numPr", "ilvl") ?? ofStyle ?? setting("pPr", "numPr", "ilvl");
  const depth = Math.min(Math.abs(Number(stated)) || 0, MAX_LEVELS - 1);
  const label = context.nextLabel(setting("pPr", "numPr", "numId") ?? "", depth).trim();
  const content = writeSpans(readInline(paragraph, styles, { ...context, baseline: baselineOf(paragraph) })).trim();
  const text = label && content ? `${label} ${content}` : content;

  const named = setting("name")?.match(/^(?:title|heading ([1-9]))$/i);
  const level = named ? Number(named[1] ?? 1) : Number(setting("pPr", "outlineLvl")) + 1;

  if (text && level >= 1 && level <= MAX_LEVELS) return { kind: "heading", text: `${"#".repeat(level)} ${text}` };
  return text && label ? { kind: "item", text: "  ".repeat(depth) + text } : { kind: "paragraph", text };
}

/** `styles` are those of the paragraph. */
function readInline(element: Element, styles: Element[], context: Context): Span[] {
  const inner = (): Span[] => element.children.flatMap((next) => readInline(next, styles, context));
  const linked = (link: string | undefined): Span[] => inner().map((span) => ({ ...span, link: link ?? span.link }));

  switch (element.name) {
    case "pPr":
    case "sdtPr":
      return [];
    case "r":
      return readRun(element, styles, context);
    case "oMath":
      return [{ text: readMath(element) }];
    case "ins":
    case "moveTo":
      return [{ text: labelled("Inserted", writeSpans(inner())) }];
    case "del":
    case "moveFrom":
      return [{ text: labelled("Deleted", writeSpans(inner())) }];
    case "hyperlink": {
      const [address, { anchor }] = [follow(context.links, element), element.attributes];
      return linked(address && anchor ? `${address}#${anchor}` : address);
    }
    case "fldSimple":
      return linked(addressIn(element.attributes.instr));
    default:
      return inner();
  }
}

function readRun(run: Element, styles: Element[], context: Context): Span[] {
  const chain = [run, ...styleChain(valueAt(run, "rPr", "rStyle"), context), ...styles];
  const look = (name: string): Element | undefined => chain.map((source) => child(source, "rPr", name)).find(Boolean);
  const font = look("rFonts")?.attributes.ascii;

  return run.children.map((element) => {
    const isText = element.name === "t" || element.name === "delText";
    return {
      text: isText ? readSymbols(element.text, font) : readContent(element, context),
      struck: isOn(look("strike")) || isOn(look("dstrike")),
      highlighted: (look("highlight")?.attributes.val ?? "none") !== "none",
      hidden: isOn(look("vanish")) && element.name !== "commentReference",
      script: isText ? (SCRIPTS.get(look("vertAlign")?.attributes.val) ?? shiftOf(run, context)) : undefined,
      link: context.fields.map(addressIn).find(Boolean),
    };
  });
}

function baselineOf(paragraph: Element): number {
  const lengths = new Map<number, number>();
  for (const run of findAll(paragraph, "r")) {
    lengths.set(positionOf(run), (lengths.get(positionOf(run)) ?? 0) + (child(run, "t")?.text.length ?? 0));
  }
  // In 10⁻¹² there is more above the line than on it.
  const score = ([position, length]: [number, number]): number => length * (position === 0 ? 4 : 1);
  return [...lengths].sort((one, other) => score(other) - score(one))[0]?.[0] ?? 0;
}

function positionOf(run: Element): number {
  return Number(valueAt(run, "rPr", "position")) || 0;
}

/** An exponent may be raised by hand, and LibreOffice saves it so if its height is not the usual one. */
function shiftOf(run: Element, { baseline = 0 }: Context): Span["script"] {
  const rise = positionOf(run) - baseline;
  if (positionOf(run) === 0 || Math.abs(rise) < (child(run, "rPr", "sz") ? 2 : 4)) return undefined;
  return rise > 0 ? "sup" : "sub";
}

/** What a run holds besides text. */
function readContent(element: Element, context: Context): string {
  const { attributes } = element;

  switch (element.name) {
    case "tab":
    case "ptab":
      return "\t";
    case "br":
    case "cr":
      return "\n";
    case "noBreakHyphen":
      return "-";
    case "sym":
      return readSymbols(String.fromCharCode(Number.parseInt(attributes.char ?? "", 16) || 0xfffd), attributes.font);
    case "ruby":
      return writeSpans(findAll(element, "rubyBase").flatMap((base) => readInline(base, [], context)));
    case "fldChar":
      if (attributes.fldCharType === "begin") context.fields.push("");
      if (attributes.fldCharType === "end") context.fields.pop();
      return readChoice(child(element, "ffData"));
    case "instrText":
      if (context.fields.length > 0) context.fields.push(context.fields.pop() + element.text);
      return "";
    case "drawing":
    case "pict":
    case "object":
    case "AlternateContent":
      return readDrawing(element, context);
    case "footnoteReference":
    case "endnoteReference":
    case "commentReference": {
      const kind = element.name.replace("Reference", "") as NoteKind;
      return `[^${NOTE_PREFIXES[kind]}${context.notes[kind].push(attributes[":id"])}]`;
    }
    default:
      return "";
  }
}

function readDrawing(drawing: Element, context: Context): string {
  const boxes = findAll(drawing, "txbxContent").map((box) => labelled("Text box", plainText(box, context)));
  // WordArt, such as a watermark.
  const art = findAll(drawing, "textpath").map(({ attributes }) => labelled("Text box", attributes.string ?? ""));
  const text = figureIn(drawing, context.figures) ?? [...boxes, ...art].join("");
  if (text) return text;

  const [symbol] = findAll(drawing, "symEx");
  if (symbol) return String.fromCodePoint(Number.parseInt(symbol.attributes.char ?? "", 16) || 0xfffd);
  return labelled("Picture", findAll(drawing, "docPr")[0]?.attributes.descr || "not shown");
}

/** The state of a form's check box or list, which the text does not repeat. */
function readChoice(field: Element | undefined): string {
  const box = child(field, "checkBox");
  if (box) return isOn(child(box, "checked") ?? child(box, "default")) ? "☒" : "☐";

  const chosen = valueAt(field, "ddList", "result") ?? valueAt(field, "ddList", "default") ?? 0;
  return findAll(field, "listEntry")[Number(chosen)]?.attributes.val ?? "";
}

function addressIn(instruction = ""): string | undefined {
  return instruction.match(/^\s*HYPERLINK\s+"([^"]+)"/i)?.[1];
}

function labelled(label: string, text: string): string {
  return text && `[${label}: ${text}]`;
}
