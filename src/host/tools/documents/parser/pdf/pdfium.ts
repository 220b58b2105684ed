import { readFileSync } from "node:fs";
import { init } from "@embedpdf/pdfium";
import { Unreadable } from "../draft.ts";

const SCRATCH_BYTES = 64;
/** The errors for a missing password and for an unknown kind of encryption. */
const LOCKED = [4, 5];

/** PDFium's functions take and give pointers into its own memory. It ends with the process, so little is freed. */
export const pdfium = await init({ wasmBinary: readFileSync(new URL("pdfium.wasm", import.meta.url)).buffer });
pdfium.PDFiumExt_Init();

const memory = pdfium.pdfium as typeof pdfium.pdfium & { HEAPU8: Uint8Array };
const { malloc, free } = memory.wasmExports;
const scratch = malloc(SCRATCH_BYTES);

export interface Pdf {
  handle: number;
  form: number;
  pageCount: number;
}

export function openPdf(bytes: Uint8Array): Pdf {
  const data = malloc(bytes.length);
  if (!data) throw new Unreadable("memory");
  memory.HEAPU8.set(bytes, data);

  const handle = pdfium.FPDF_LoadMemDocument(data, bytes.length, "");
  if (!handle) throw new Unreadable(LOCKED.includes(pdfium.FPDF_GetLastError()) ? "encrypted" : "broken");

  const form = pdfium.PDFiumExt_InitFormFillEnvironment(handle, pdfium.PDFiumExt_OpenFormFillInfo());
  return { handle, form, pageCount: pdfium.FPDF_GetPageCount(handle) };
}

/** Undefined if the page is damaged. */
export function withPage<Result>(pdf: Pdf, number: number, use: (page: number) => Result): Result | undefined {
  const page = pdfium.FPDF_LoadPage(pdf.handle, number - 1);
  if (!page) return undefined;

  const result = use(page);
  pdfium.FPDF_ClosePage(page);
  return result;
}

/** The numbers that a function writes at a pointer, or none if it fails. */
export function numbers(type: "float" | "double" | "i32", count: number, fill: (at: number) => boolean): number[] {
  const values: number[] = [];
  if (!fill(scratch)) return values;

  const width = type === "double" ? 8 : 4;
  for (let index = 0; index < count; index++) values.push(memory.getValue(scratch + index * width, type));
  return values;
}

/** The text that a function writes at a pointer. With no room, it says how many bytes it needs. */
export function string(encoding: "utf8" | "utf16le", fill: (at: number, room: number) => number): string {
  const length = fill(0, 0);
  const at = malloc(length);
  fill(at, length);

  const text = Buffer.from(bytesAt(at, length)).toString(encoding);
  free(at);
  return text.replaceAll("\0", "");
}

export function bytesAt(at: number, length: number): Uint8Array {
  return memory.HEAPU8.slice(at, at + length);
}
