import type { Finding } from "../../../../protocol/skills.ts";

/** A finding that does not know its file yet. */
export type Remark = Omit<Finding, "file">;

export function error(code: Finding["code"], line: number, message: string): Remark {
  return { level: "error", code, line, message };
}

export function warning(code: Finding["code"], line: number, message: string): Remark {
  return { level: "warning", code, line, message };
}

const MAX_LINE_CHARS = 2000;

export interface Line {
  number: number;
  text: string;
  /** The language of the code block that it is in, which may be empty. */
  fence?: string;
}

/** Without the lines that open and close code blocks. A very long line is cut, which bounds every search in it. */
export function markdownLines(text: string, firstLine = 1): Line[] {
  const lines: Line[] = [];
  let open: { marks: string; language: string } | undefined;

  for (const [index, whole] of text.split("\n").entries()) {
    const row = whole.slice(0, MAX_LINE_CHARS);
    const [, marks, language = ""] = /^\s*(`{3,}(?!.*`)|~{3,})\s*(\S*)/.exec(row) ?? [];

    if (marks && !open) open = { marks, language: language.toLowerCase() };
    else if (open && marks?.startsWith(open.marks) && !language) open = undefined;
    else lines.push({ number: firstLine + index, text: row, fence: open?.language });
  }
  return lines;
}

export function isShell({ fence }: Line): boolean {
  return /^(bash|sh|shell|zsh|console)$/.test(fence ?? "");
}
