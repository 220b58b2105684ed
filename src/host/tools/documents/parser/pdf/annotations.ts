import { readBox } from "./content.ts";
import { type Box, boxAround, type Glyph, isBeside, spans, turnBox } from "./geometry.ts";
import { numbers, type Pdf, pdfium, string } from "./pdfium.ts";

const KIND = { link: 2, highlight: 9, strikeOut: 12, popup: 16, widget: 20 };
const FIELD = { checkBox: 2, radioButton: 3 };

/** Marks the glyphs that are linked, highlighted or struck out. Returns comments and what was typed into a form. */
export function applyAnnotations(pdf: Pdf, page: number, glyphs: Glyph[]): string[] {
  const notes = new Set<string>();
  const count = pdfium.FPDFPage_GetAnnotCount(page);

  for (let index = 0; index < count; index++) {
    const annotation = pdfium.FPDFPage_GetAnnot(page, index);
    const kind = pdfium.FPDFAnnot_GetSubtype(annotation);
    const mark = readMark(pdf, annotation, kind);

    for (const box of mark ? readAreas(annotation) : []) {
      for (const glyph of glyphs) {
        const area = turnBox(box, glyph.angle);
        if (isBeside(area, glyph) && spans(area, glyph)) Object.assign(glyph, mark);
      }
    }

    if (kind === KIND.widget) notes.add(readField(pdf, annotation));
    else if (kind !== KIND.link && kind !== KIND.popup) notes.add(readComment(annotation));
    pdfium.FPDFPage_CloseAnnot(annotation);
  }
  return [...notes].filter(Boolean);
}

function readMark(pdf: Pdf, annotation: number, kind: number): Partial<Glyph> | undefined {
  if (kind === KIND.highlight) return { highlighted: true };
  if (kind === KIND.strikeOut) return { struck: true };
  if (kind !== KIND.link) return undefined;

  const action = pdfium.FPDFLink_GetAction(pdfium.FPDFAnnot_GetLink(annotation));
  const link = action && string("utf8", (at, room) => pdfium.FPDFAction_GetURIPath(pdf.handle, action, at, room));
  return link ? { link } : undefined;
}

/** One for each line that it covers. */
function readAreas(annotation: number): Box[] {
  const length = pdfium.FPDFAnnot_CountAttachmentPoints(annotation);
  if (length === 0) return [readBox((at) => pdfium.FPDFAnnot_GetRect(annotation, at))];

  return Array.from({ length }, (_, index) => {
    const corners = numbers("float", 8, (at) => pdfium.FPDFAnnot_GetAttachmentPoints(annotation, index, at));
    return boxAround([0, 2, 4, 6].map((at) => [corners[at] ?? 0, corners[at + 1] ?? 0]));
  });
}

function readField({ form }: Pdf, widget: number): string {
  const read = (get: typeof pdfium.FPDFAnnot_GetFormFieldName): string =>
    string("utf16le", (at, room) => get(form, widget, at, room));

  const name = read(pdfium.FPDFAnnot_GetFormFieldAlternateName) || read(pdfium.FPDFAnnot_GetFormFieldName);
  const value = read(pdfium.FPDFAnnot_GetFormFieldValue);
  const isChoice = Object.values(FIELD).includes(pdfium.FPDFAnnot_GetFormFieldType(form, widget));
  if (!isChoice) return value && `[Field ${name}: ${value}]`;

  // PDFium takes a ticked box for empty if its picture has another name than its state, as LibreOffice may save it.
  const state = string("utf16le", (at, room) => pdfium.FPDFAnnot_GetStringValue(widget, "AS", at, room));
  return `[Field ${name}: ${(value !== "Off" && value) || state || "Off"}]`;
}

function readComment(annotation: number): string {
  const text = string("utf16le", (at, room) => pdfium.FPDFAnnot_GetStringValue(annotation, "Contents", at, room));
  return text && `[Comment: ${text}]`;
}
