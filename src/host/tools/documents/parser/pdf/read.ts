import { type Draft, Unreadable } from "../draft.ts";
import { applyAnnotations } from "./annotations.ts";
import { readGlyphs, readGraphics, UNKNOWN } from "./content.ts";
import { type LatestTable, layOut } from "./layout.ts";
import { openPdf, type Pdf, pdfium, withPage } from "./pdfium.ts";

/** A scan may bear a little text, such as a stamp or the scanner's name. */
const MAX_STAMP_GLYPHS = 200;
/** Shares of the page's area. */
const SCAN_SHARE = 0.5;
const PICTURE_SHARE = 0.05;
/** Paths with this many segments may be letters that were turned into outlines. */
const OUTLINE_SEGMENTS = 1000;

const SCAN = "[This page has no text that can be read: it is a scan or a picture.]";
const STAMPED = "[The rest of this page is a scan or a picture.]";
const PICTURES = "[This page has pictures.]";

interface Page {
  text: string;
  /** What it says can only be seen. */
  scanned: boolean;
}

export function read(bytes: Uint8Array, draft: Draft): "pdf" {
  const pdf = openPdf(bytes);
  const latest: LatestTable = { lines: [] };
  let anyWhole = false;

  for (let number = 1; number <= pdf.pageCount; number++) {
    const page = withPage(pdf, number, (handle) => readPage(pdf, handle, latest));
    anyWhole ||= page !== undefined;

    draft.startPart(`Page ${number}`, { scanned: page?.scanned });
    draft.add(page ? page.text || "[This page is blank.]" : "[This page is damaged and cannot be read.]");
  }

  if (!anyWhole) throw new Unreadable("broken");
  return "pdf";
}

function readPage(pdf: Pdf, page: number, latest: LatestTable): Page {
  const found = readGlyphs(page);
  // A font need not say which letters its shapes are.
  const isGarbled = found.filter(({ text }) => text === UNKNOWN || /\p{Co}/u.test(text)).length > found.length / 4;
  const glyphs = isGarbled ? [] : found;
  const notes = applyAnnotations(pdf, page, glyphs);

  const { lines, images, segments } = readGraphics(page);
  const covered = images.reduce((sum, { left, right, bottom, top }) => sum + (right - left) * (top - bottom), 0);
  const share = covered / (pdfium.FPDF_GetPageWidthF(page) * pdfium.FPDF_GetPageHeightF(page));
  const scanned =
    glyphs.length === 0
      ? isGarbled || images.length > 0 || segments > 5
      : glyphs.length < MAX_STAMP_GLYPHS && (share > SCAN_SHARE || segments > OUTLINE_SEGMENTS);

  const mark = scanned ? (glyphs.length === 0 ? SCAN : STAMPED) : share > PICTURE_SHARE ? PICTURES : "";
  return { text: [layOut(glyphs, lines, latest), mark, ...notes].filter(Boolean).join("\n").toWellFormed(), scanned };
}
