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
