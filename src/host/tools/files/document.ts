import type { DocumentText } from "../documents/parser/exchange.ts";
import { ToolError } from "../tool.ts";

const MAX_LISTED = 40;
const UNITS = { pdf: "page", xlsx: "sheet", pptx: "slide", docx: "heading" };

/** The line on which a page, sheet, slide or heading starts. */
export function lineOfPart({ kind, parts }: DocumentText, number: number, name: string): number {
  const part = parts[number - 1];
  if (!part) throw new ToolError(`${name} has no ${UNITS[kind]} ${number}: it has ${parts.length}.`);
  return part.line;
}

/** Tells a reader who has seen only some of a document, from `line` on, how to reach the rest. */
export function describeParts({ kind, parts }: DocumentText, line: number): string[] {
  if (parts.length < 2) return [];

  const unit = UNITS[kind];
  const current = parts.findLastIndex((part) => part.line <= line) + 1 || 1;
  const notes = [`This starts at ${unit} ${current} of ${parts.length}; page=N starts at ${unit} N.`];

  if (kind !== "pdf" && line === 1) {
    const listed = parts.slice(0, MAX_LISTED).map((part) => `${JSON.stringify(part.title)} offset=${part.line}`);
    notes.push(`Contents: ${listed.join(", ")}${parts.length > MAX_LISTED ? " and more" : ""}.`);
  }
  return notes;
}
