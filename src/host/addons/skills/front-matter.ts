import type { Document } from "yaml";
import { isMap, isScalar, LineCounter, parseDocument } from "yaml";

/** Only the fields of prose, whose meaning cannot be mistaken, with their indented lines. */
const LOOSE_FIELD = /^((?:description|argument-hint):) +(\S.*(?:\n +.*)*)/gim;

const MAX_CHARS = 20_000;

/** A Markdown file that may begin with YAML between two lines of `---`. Every plain value is text. */
export interface Page {
  fields: Record<string, unknown>;
  /** The line of each field. */
  lines: Record<string, number>;
  body: string;
  bodyLine: number;
  hasFrontMatter: boolean;
  mistake?: { line: number; message: string };
  /** A mistake in spite of which the fields were read. */
  forgiven?: Page["mistake"];
}

export function textField({ fields }: Page, name: string): string {
  const value = fields[name];
  return typeof value === "string" ? value.replace(/\s+/g, " ").trim() : "";
}

export function parsePage(text: string): Page {
  const plain = { fields: {}, lines: {}, body: text, bodyLine: 1, hasFrontMatter: false };
  const rows = text.split("\n");
  const start = rows.findIndex((row) => row.trim() !== "");
  if (rows[start]?.trim() !== "---") return plain;

  const end = rows.findIndex((row, index) => index > start && row.trimEnd() === "---");
  if (end < 0) return { ...plain, mistake: { line: start + 1, message: "The front matter has no closing ---." } };

  // Text pasted from a web page brings no-break spaces, which YAML does not take for spaces.
  const source = rows
    .slice(start + 1, end)
    .join("\n")
    .replaceAll("\u00a0", " ");
  if (source.length > MAX_CHARS) {
    const message = `The front matter is longer than ${MAX_CHARS.toLocaleString("en")} characters.`;
    return { ...plain, mistake: { line: start + 1, message } };
  }

  const strict = parseYaml(source, start + 1);
  const [error] = strict.document.errors;
  const { document, lineAt } = error ? parseYaml(quoteLooseValues(source), start + 1) : strict;

  const page: Page = { ...plain, body: rows.slice(end + 1).join("\n"), bodyLine: end + 2, hasFrontMatter: true };
  const refuse = (line: number, message: string): Page => ({ ...page, mistake: { line, message } });

  if (error?.code === "RESOURCE_EXHAUSTION")
    return refuse(lineAt(error.pos[0]), "The front matter is nested too deeply.");
  if (error) {
    const hint = error.code === "DUPLICATE_KEY" ? "" : ' Put a value that holds ": " or starts with a sign in quotes.';
    const line = strict.lineAt(error.pos[0]);
    const message = `The front matter is not YAML: ${error.message}.${hint}`;
    if (document.errors.length > 0) return refuse(line, message);
    page.forgiven = { line, message: `${message} Belay reads it as text, but other agents may refuse it.` };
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

function parseYaml(
  source: string,
  linesBefore: number,
): { document: Document.Parsed; lineAt(offset?: number): number } {
  const lineCounter = new LineCounter();
  const document = parseDocument(source, { schema: "failsafe", lineCounter, prettyErrors: false, logLevel: "silent" });
  return { document, lineAt: (offset = 0) => linesBefore + Math.max(1, lineCounter.linePos(offset).line) };
}

/** People write `description: Use when: asked` and `argument-hint: [from] [to]`. Every field stays on its line. */
function quoteLooseValues(source: string): string {
  return source.replace(LOOSE_FIELD, (field, key: string, value: string) => {
    if (parseYaml(field, 0).document.errors.length === 0) return field;
    return `${key} ${JSON.stringify(value)}${value.replace(/[^\n]/g, "")}`;
  });
}
