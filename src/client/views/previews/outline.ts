export type Block =
  | { kind: "text"; text: string }
  | { kind: "heading"; text: string; level: number }
  | { kind: "table"; rows: string[][] };

/** Of cells and headings together. What follows stays plain text, which costs the page far less. */
const MAX_PIECES = 15_000;

const SHEET_OR_SLIDE = /^--- ((?:Sheet|Slide) \d.*) ---$/;
const HEADING = /^(#{1,9}) (.+)$/;
const ROW = /^\| (.*) \|$/;

/** Finds the headings and tables in the text that the agent gets of an XLSX, DOCX or PPTX file. */
export function outline(text: string): Block[] {
  const blocks: Block[] = [];
  let pieces = 0;

  for (const line of text.split("\n")) {
    const block: Block = pieces < MAX_PIECES ? readLine(line) : { kind: "text", text: line };
    if (block.kind !== "text") pieces += block.kind === "table" ? block.rows.flat().length : 1;

    const last = blocks.at(-1);
    if (last?.kind === "table" && block.kind === "table") last.rows.push(...block.rows);
    else if (last?.kind === "text" && block.kind === "text") last.text += `\n${line}`;
    else blocks.push(block);
  }
  return blocks.filter((block) => block.kind !== "text" || block.text.trim());
}

function readLine(line: string): Block {
  const [, title] = SHEET_OR_SLIDE.exec(line) ?? [];
  if (title) return { kind: "heading", text: title, level: 2 };

  const [, marks, heading] = HEADING.exec(line) ?? [];
  if (marks && heading) return { kind: "heading", text: heading, level: marks.length };

  const [, row] = ROW.exec(line) ?? [];
  if (row === undefined) return { kind: "text", text: line };

  const cells = row.split(" | ").map((cell) => cell.replaceAll("\\|", "|").replaceAll("<br>", "\n"));
  return { kind: "table", rows: [cells] };
}
