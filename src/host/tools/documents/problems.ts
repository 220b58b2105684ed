import type { Limits, Problem } from "./parser/exchange.ts";

const MB = 2 ** 20;

export const MAX_FILE_BYTES = 100 * MB;
export const LIMITS: Limits = { timeMs: 60_000, memoryBytes: 1024 * MB, unpackedBytes: 256 * MB, characters: 16e6 };

const SPLIT = "Split it, or take out the part that is needed with a command.";

export function explainProblem(problem: Problem, limits: Limits): string {
  const messages: Record<Problem, string> = {
    scanned:
      "is a PDF with no text: its pages are scans, pictures or blank. Run OCR on it (such as ocrmypdf), or save its pages as images and read those.",
    encrypted: "is encrypted. It needs a copy that was saved without the password.",
    old: "is in an old binary Office format (.doc, .xls, .xlsb or .ppt). Save it as DOCX, XLSX or PPTX, for example with `soffice --convert-to`.",
    open_document: "is an OpenDocument file. Save it as DOCX, XLSX or PPTX, for example with `soffice --convert-to`.",
    other: "is not a PDF, XLSX, DOCX or PPTX file.",
    broken: "is damaged or incomplete. Get a new copy, or open and save it in the program that made it.",
    time: `took more than ${limits.timeMs / 1000} s to read. ${SPLIT}`,
    memory: `needs more than ${limits.memoryBytes / MB} MB of memory to read. ${SPLIT}`,
    size: `is too large to read: the limits are ${MAX_FILE_BYTES / MB} MB, ${limits.unpackedBytes / MB} MB unpacked and ${limits.characters} characters of text. ${SPLIT}`,
  };
  return messages[problem];
}
