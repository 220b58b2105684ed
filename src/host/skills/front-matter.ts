import { isMap, isScalar, LineCounter, parseDocument } from "yaml";
import type { Page } from "./page.ts";

export function parsePage(text: string): Page {
  const plain = { fields: {}, lines: {}, body: text, bodyLine: 1, hasFrontMatter: false };
  const rows = text.split("\n");
  const start = rows.findIndex((row) => row.trim() !== "");
  if (rows[start]?.trim() !== "---") return plain;

  const end = rows.findIndex((row, index) => index > start && row.trimEnd() === "---");
  if (end < 0) return { ...plain, mistake: { line: start + 1, message: "The front matter has no closing ---." } };

  const lineCounter = new LineCounter();
  // Text pasted from a web page brings no-break spaces, which YAML does not take for spaces.
  const source = rows
    .slice(start + 1, end)
    .join("\n")
    .replaceAll("\u00a0", " ");
  const document = parseDocument(source, { schema: "failsafe", lineCounter, prettyErrors: false, logLevel: "silent" });
  const lineAt = (offset = 0): number => start + 1 + Math.max(1, lineCounter.linePos(offset).line);

  const page: Page = { ...plain, body: rows.slice(end + 1).join("\n"), bodyLine: end + 2, hasFrontMatter: true };
  const refuse = (line: number, message: string): Page => ({ ...page, mistake: { line, message } });

  const [error] = document.errors;
  if (error) {
    const hint = error.code === "DUPLICATE_KEY" ? "" : ' Put a value that holds ": " or starts with a sign in quotes.';
    return refuse(lineAt(error.pos[0]), `The front matter is not YAML: ${error.message}.${hint}`);
  }
  if (!isMap(document.contents)) {
    return source.trim() ? refuse(lineAt(), 'The front matter must be lines of "key: value".') : page;
  }

  for (const { key, value } of document.contents.items) {
    if (!isScalar(key)) continue;
    const name = String(key.value).toLowerCase();
    page.fields[name] = value?.toJSON();
    page.lines[name] = lineAt(key.range[0]);
  }
  return page;
}
