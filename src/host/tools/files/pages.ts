import { hash } from "node:crypto";
import { type FileHandle, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { Source } from "../documents/documents.ts";
import type { DocumentText, Pictures } from "../documents/parser/exchange.ts";
import { makeRoom } from "../output.ts";
import { type Outcome, ToolError } from "../tool.ts";
import type { Viewer } from "./image.ts";

/** Of one result. */
const MAX_PAGES = 5;

const NEEDS_OCR = "Run OCR on the file (such as ocrmypdf) for the text of a scan.";

export type OpenPdf = Viewer & { file: Source };

/** The pages from `line` on that have to be seen, and the line before which the text stops so that none is skipped. */
export function choosePages(
  { parts }: DocumentText,
  line: number,
  asImage: boolean | undefined,
  { images }: Viewer,
): { pages: number[]; endLine: number } {
  const current = parts.findLastIndex((part) => part.line <= line) + 1;
  if (asImage) return { pages: [current], endLine: parts[current]?.line ?? Infinity };

  const scans = parts.flatMap((part, index) => (part.scanned && index + 1 >= current ? index + 1 : []));
  const surplus = images ? scans[MAX_PAGES] : undefined;
  if (surplus === undefined) return { pages: scans, endLine: Infinity };
  return { pages: scans.slice(0, MAX_PAGES), endLine: parts[surplus - 1]?.line ?? Infinity };
}

export async function showPages(pages: number[], { file, images, documents, signal }: OpenPdf): Promise<Pictures> {
  if (pages.length === 0) return { images: [], notes: [] };
  if (!images) return { images: [], notes: [`This model cannot see images, so no page is shown. ${NEEDS_OCR}`] };

  const which = `${pages.length > 1 ? "pages" : "page"} ${pages.join(", ")}`;
  const drawn = await documents.drawPages(file, pages, signal);
  if ("problem" in drawn) return { images: [], notes: [`There is no image of ${which}: the file ${drawn.message}`] };
  return { images: drawn.images, notes: [`The images show ${which}.`, ...drawn.notes] };
}

/** An Office file's pages as LibreOffice lays them out: the one that is asked for, or else the first few. */
export async function showPrinted(
  file: FileHandle,
  name: string,
  page: number | undefined,
  viewer: Viewer & { boundary: Boundary },
): Promise<Outcome> {
  const { documents, signal } = viewer;
  if (!viewer.images) throw new ToolError("This model cannot see images. Read the file without asImage.");

  const pdf = await documents.print(file, signal);
  if ("problem" in pdf) throw new ToolError(`${name} ${pdf.message} Without asImage, read gives its text.`);

  const reading = await documents.text(pdf, signal);
  if (!reading || "problem" in reading) throw new ToolError(`The PDF of ${name} ${reading?.message ?? "is empty."}`);

  const count = reading.parts.length;
  if (page && page > count) throw new ToolError(`${name} has no page ${page}: it has ${count}.`);

  const pages = page ? [page] : Array.from({ length: Math.min(count, MAX_PAGES) }, (_, index) => index + 1);
  const { images, notes } = await showPages(pages, { ...viewer, file: pdf });
  const whole = `In LibreOffice, ${name} has ${count} ${count === 1 ? "page" : "pages"}.`;
  const text = [whole, ...notes, ...(count > pages.length ? ["page=N shows another."] : [])].join(" ");
  if (images.length === 0) return { state: "completed", text };

  const { output } = viewer.boundary.own;
  await makeRoom(output);
  const pictures = images.map(async ({ mimeType, data }) => {
    const path = join(output, `page-${hash("sha256", data).slice(0, 12)}.${basename(mimeType)}`);
    await writeFile(path, data, { encoding: "base64", mode: 0o600 });
    return path;
  });
  return { state: "completed", text, images, pictures: await Promise.all(pictures) };
}
