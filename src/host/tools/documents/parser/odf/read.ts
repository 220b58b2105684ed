import { type Archive, child, type Element, findAll } from "../archive.ts";
import { type Draft, Unreadable } from "../draft.ts";
import type { DocumentText } from "../exchange.ts";
import { readControls, readObjects } from "./objects.ts";
import { SheetReader } from "./sheets.ts";
import { Styles } from "./styles.ts";
import { SHAPES, type Shared, TextReader } from "./text.ts";

const MANIFEST = "META-INF/manifest.xml";
/** Placeholders that repeat on every slide. */
const FURNITURE = ["page-number", "date-time", "footer", "header"];

export function isOpenDocument(archive: Archive): boolean {
  return archive.has(MANIFEST) && archive.has("mimetype");
}

/** A text, a spreadsheet or slides, as their twins of Microsoft's are read. */
export async function readOpenDocument(archive: Archive, draft: Draft): Promise<DocumentText["kind"]> {
  const manifest = await archive.xml(MANIFEST);
  if (findAll(manifest, "encryption-data").length > 0) throw new Unreadable("encrypted");

  const whole = findAll(manifest, "file-entry").find(({ attributes }) => attributes["full-path"] === "/");
  const kind = /opendocument\.(text|spreadsheet|presentation|graphics)/.exec(
    whole?.attributes["media-type"] ?? "",
  )?.[1];
  if (!kind) throw new Unreadable("other");

  const common = archive.has("styles.xml") ? await archive.xml("styles.xml") : undefined;
  const shared: Shared = {
    styles: new Styles(common),
    objects: await readObjects(archive, manifest),
    changes: new Map(),
  };
  const reader = new TextReader(shared);
  // The two parts give their own styles the same names, so this comes before the content's are known.
  const margins = kind === "text" ? readMargins(common, reader) : [];

  const sheets = new SheetReader(shared.styles, reader);
  const root = await archive.xml("content.xml", {
    "automatic-styles": (styles) => shared.styles.add(styles),
    ...(kind === "spreadsheet" && {
      "table-column": (column) => sheets.takeColumn(column),
      "table-row": (row) => sheets.takeRow(row),
      table: (table) => sheets.takeSheet(table, draft),
    }),
  });
  if (kind === "spreadsheet") return "xlsx";

  const [body] = child(root, "body")?.children ?? [];
  if (kind !== "text") {
    for (const [index, page] of findAll(body, "page").entries()) readSlide(page, index, shared.styles, reader, draft);
    return "pptx";
  }

  for (const change of findAll(child(body, "tracked-changes"), "changed-region")) {
    shared.changes.set(change.attributes[":id"], change);
  }
  for (const [id, value] of readControls(body)) shared.objects.set(id, value);

  draft.addBlocks(reader.blocks(body));
  draft.gap();
  for (const line of [...margins, ...reader.notes]) draft.add(line);
  return "docx";
}

function readMargins(common: Element | undefined, reader: TextReader): string[] {
  const lines = findAll(common, "master-page")
    .flatMap(({ children }) => children)
    .flatMap((margin) => {
      const kind = /^(header|footer)/.exec(margin.name)?.[1];
      const text = kind && margin.attributes.display !== "false" && reader.plain(margin);
      return text ? `[Page ${kind}: ${text}]` : [];
    });
  return [...new Set(lines)];
}

function readSlide(page: Element, index: number, styles: Styles, reader: TextReader, draft: Draft): void {
  const shapesIn = (parent: Element | undefined): Element[] =>
    findAll(parent, ...SHAPES, "notes").filter(
      ({ name, attributes }) => name !== "notes" && !FURNITURE.includes(attributes.class ?? ""),
    );
  const textsOf = (shapes: Element[]): string[] => shapes.map((shape) => reader.shape(shape)).filter(Boolean);

  const shapes = shapesIn(page);
  const title = shapes.find(({ attributes }) => attributes.class === "title");
  const name = reader.plain(title).replace(/\s+/g, " ");
  const isHidden = styles.property("drawing-page", page.attributes["style-name"], "visibility") === "hidden";

  draft.startPart(`Slide ${index + 1}${isHidden ? " (hidden)" : ""}${name && `: ${name}`}`);
  for (const text of textsOf(shapes.filter((shape) => shape !== title))) draft.add(text);

  const notes = textsOf(shapesIn(child(page, "notes")));
  if (notes.length > 0) draft.add(`[Notes: ${notes.join("\n")}]`);
  for (const annotation of findAll(page, "annotation")) draft.add(`[Comment: ${reader.plain(annotation)}]`);
}
