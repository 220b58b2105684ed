import photon from "@silvia-odwyer/photon-node";
import { Unreadable } from "../draft.ts";
import type { Pictures } from "../exchange.ts";
import { prepare } from "../image.ts";
import { bytesAt, openPdf, pdfium, withPage } from "./pdfium.ts";

const LONG_SIDE = 1568;
/** A long, narrow page, such as a receipt, stays legible and is cut into pieces. */
const MIN_SHORT_SIDE = 700;
const MAX_LONG_SIDE = 6000;

const WHITE = 0xffffffff;
/** With annotations, and with the colours in the order red, green, blue. */
const FLAGS = 0x01 | 0x10;

export function drawPages(bytes: Uint8Array, pages: number[]): Pictures {
  const pdf = openPdf(bytes);
  const drawn = pages.map((number) => withPage(pdf, number, (page) => drawPage(page, pdf.form)));

  return {
    images: drawn.flatMap((pictures) => pictures?.images ?? []),
    notes: drawn.flatMap((pictures, index) => {
      return (pictures?.notes ?? ["It is damaged, and has no image."]).map((note) => `Page ${pages[index]}: ${note}`);
    }),
  };
}

function drawPage(page: number, form: number): Pictures {
  const sides = [pdfium.FPDF_GetPageWidthF(page), pdfium.FPDF_GetPageHeightF(page)];
  const [long, short] = [Math.max(...sides), Math.min(...sides)];
  const scale = Math.min(Math.max(LONG_SIDE / long, MIN_SHORT_SIDE / short), MAX_LONG_SIDE / long);
  const [width = 1, height = 1] = sides.map((side) => Math.max(1, Math.round(side * scale)));

  const bitmap = pdfium.FPDFBitmap_Create(width, height, 1);
  if (!bitmap) throw new Unreadable("memory");

  pdfium.FPDFBitmap_FillRect(bitmap, 0, 0, width, height, WHITE);
  pdfium.FPDF_RenderPageBitmap(bitmap, page, 0, 0, width, height, 0, FLAGS);
  pdfium.FPDF_FFLDraw(form, bitmap, page, 0, 0, width, height, 0, FLAGS);
  const pixels = bytesAt(pdfium.FPDFBitmap_GetBuffer(bitmap), width * height * 4);
  pdfium.FPDFBitmap_Destroy(bitmap);

  return prepare(new photon.PhotonImage(pixels, width, height), true);
}
