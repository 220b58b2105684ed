import type { DocumentText, Problem } from "./exchange.ts";

const MAX_TITLE_LENGTH = 80;

/** Stands in a cell that would otherwise pass for an empty one. */
export const MERGED_UP = "[merged with above]";

export interface Block {
  text: string;
  kind: "heading" | "item" | "paragraph";
}

export class Unreadable extends Error {
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(problem);
    this.problem = problem;
  }
}

/** A document's text while it is being gathered. */
export class Draft {
  private readonly lines: string[] = [];
  private readonly parts: DocumentText["parts"] = [];
  private room: number;

  constructor(maxCharacters: number) {
    this.room = maxCharacters;
  }

  add(text: string): void {
    this.room -= text.length + 1;
    if (this.room < 0) throw new Unreadable("size");

    for (const line of text.split(/\r\n?|\n/)) this.lines.push(line.trimEnd());
  }

  /** A text's paragraphs. Each heading starts a part. */
  addBlocks(blocks: Block[]): void {
    for (const [index, { text, kind }] of blocks.entries()) {
      if (kind !== "item" || blocks[index - 1]?.kind !== "item") this.gap();
      if (kind === "heading") this.startPart(text, { heading: text });
      else this.add(text);
    }
  }

  /** Leaves one empty line, however often it is called. */
  gap(): void {
    if (this.lines.at(-1)) this.add("");
  }

  startPart(title: string, { heading = `--- ${title} ---`, scanned = false } = {}): void {
    this.gap();
    const short = title.replace(/\s+/g, " ").slice(0, MAX_TITLE_LENGTH);
    this.parts.push({ title: short, line: this.lines.length + 1, scanned });
    this.add(heading);
  }

  finish(kind: DocumentText["kind"]): DocumentText {
    return { kind, text: this.lines.join("\n").trimEnd(), parts: this.parts };
  }
}

/** One line, in which no cell's text can pass for the border of a cell or row. */
export function tableRow(cells: string[]): string {
  const escaped = cells.map((cell) =>
    cell
      .trim()
      .replaceAll("|", "\\|")
      .replace(/\r\n?|\n/g, "<br>"),
  );
  return `| ${escaped.join(" | ")} |`;
}
