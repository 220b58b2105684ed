import { join } from "node:path";
import { getDocument, type PDFPageProxy, Util, VerbosityLevel } from "pdfjs-dist/legacy/build/pdf.mjs";
// Once loaded, it is used in this thread, and PDF.js starts no other.
import "pdfjs-dist/legacy/build/pdf.worker.mjs";
import { type Draft, Unreadable } from "./draft.ts";

export async function read(data: Uint8Array, draft: Draft): Promise<"pdf"> {
  const pdf = await getDocument({
    data,
    cMapUrl: `${join(import.meta.dirname, "cmaps")}/`,
    useWasm: false,
    verbosity: VerbosityLevel.ERRORS,
  }).promise.catch((error: Error) => {
    throw error.name === "PasswordException" ? new Unreadable("encrypted") : error;
  });

  let anyText = false;
  let anyDamage = false;

  for (let number = 1; number <= pdf.numPages; number++) {
    const text = await pdf
      .getPage(number)
      .then(readPage)
      .catch(() => undefined);
    anyText ||= Boolean(text);
    anyDamage ||= text === undefined;

    draft.startPart(`Page ${number}`);
    if (text === undefined) draft.add("[This page is damaged and cannot be read.]");
    else draft.add(text || "[This page has no text: it is a scan, a picture or blank.]");
  }

  if (!anyText) throw new Unreadable(anyDamage ? "broken" : "scanned");
  return "pdf";
}

async function readPage(page: PDFPageProxy): Promise<string> {
  const { transform } = page.getViewport({ scale: 1 });
  let text = "";

  for (const item of (await page.getTextContent()).items) {
    if (!("str" in item)) continue;

    // A gap wider than the letters are high separates columns, not words.
    const [, , skew = 0, height = 0] = Util.transform(transform, item.transform);
    text += item.str === " " && item.width > Math.hypot(skew, height) ? "\t" : item.str;
    if (item.hasEOL) text += "\n";
  }

  const lines = [text.trim(), ...(await readAnnotations(page))];
  page.cleanup();
  return lines.join("\n").trim();
}

/** What was typed into a form or a comment is not part of the page's own text. */
async function readAnnotations(page: PDFPageProxy): Promise<string[]> {
  return (await page.getAnnotations()).flatMap(({ subtype, fieldName, fieldValue, contentsObj }) => {
    if (subtype === "Widget") return fieldValue?.length ? [`[Field ${fieldName}: ${fieldValue}]`] : [];
    return contentsObj?.str && subtype !== "Popup" && subtype !== "Link" ? [`[Comment: ${contentsObj.str}]`] : [];
  });
}
