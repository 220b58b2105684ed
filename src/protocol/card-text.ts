import type { Approval, ApprovalItem, Preview, Question, Risk } from "./permission.ts";
import { listTimes } from "./times.ts";
import { exact, exactLine } from "./visible-text.ts";

type Ink = "green" | "yellow" | "red" | "cyan" | "bold" | "dim";
type Style = Ink | Ink[];
type Paint = (style: Style, text: string) => string;

const RISKS: Record<Risk, [Style, string]> = {
  read_only: ["green", "looks read-only"],
  changing: ["yellow", "changes things"],
  destructive: [["red", "bold"], "destructive"],
  unknown: ["yellow", "unknown"],
};

const DIFF_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan" };

/** All that a person needs to judge some calls. Foreign text stays behind a margin, so it cannot pose as Belay's. */
export function drawCalls(items: ApprovalItem[], paint: Paint, offersAlways: boolean): string[] {
  return items.flatMap((item, place) => drawItem(item, items.length > 1 ? `${place + 1}. ` : "", paint, offersAlways));
}

/** A model chose the name, so it stands in quotes. */
export function drawAsker({ subagent }: Pick<Approval, "subagent">): string | undefined {
  return subagent === undefined ? undefined : `The subagent ${exactLine(JSON.stringify(subagent))} asks:`;
}

export function drawQuestion({ question, options = [] }: Question, paint: Paint): string[] {
  const choices = options.map((option, place) => `  ${paint("bold", `${place + 1}.`)} ${exactLine(option)}`);
  return [...exact(question).split("\n"), ...choices].map((line) => margin(line, paint));
}

/** Whether a card must show the description beside the preview: a path alone does not say what a search looks for. */
export function needsDescription({ tool, preview }: Pick<ApprovalItem, "tool" | "preview">): boolean {
  return preview.kind === "path" && !["read", "ls", "write", "edit"].includes(tool);
}

function drawItem(
  { tool, description, preview, reasons, risk, always }: ApprovalItem,
  number: string,
  paint: Paint,
  offersAlways: boolean,
): string[] {
  const lines = [
    `${number}${paint("bold", exactLine(tool))} ${drawSubject(preview, paint)}`,
    ...drawBody(preview, paint),
  ];

  if (needsDescription({ tool, preview })) {
    lines.push(margin(exactLine(description), paint));
  }
  if (risk) lines.push(`  Risk: ${paint(...RISKS[risk])}`);
  for (const { text } of reasons) lines.push(paint("yellow", `  ! ${exactLine(text)}`));
  if (offersAlways && !always) lines.push(paint("dim", '  "Always" allows this call only once.'));
  return lines;
}

function drawSubject(preview: Preview, paint: Paint): string {
  switch (preview.kind) {
    case "diff":
      return `${exactLine(preview.path)}${preview.created ? paint("dim", " (new file)") : ""}`;
    case "command":
      return paint("dim", `in ${exactLine(preview.cwd)}`);
    case "path":
      return exactLine(preview.path);
    case "url":
      return exactLine(preview.url);
    case "questions":
      return "";
    case "search":
      return paint("dim", exactLine(preview.place));
    case "memory":
      return paint("dim", preview.target === "user" ? "about you" : "about this folder");
    case "arguments":
      return paint("dim", exactLine(preview.provider));
    case "task":
      return exactLine(preview.type);
    case "schedule":
      return `${exactLine(preview.when)} ${paint("dim", `in ${exactLine(preview.folder ?? "a new folder each time")}`)}`;
  }
}

function drawBody(preview: Preview, paint: Paint): string[] {
  const quote = (text: string): string[] =>
    exact(text)
      .split("\n")
      .map((line) => margin(line, paint));

  if (preview.kind === "command") return quote(preview.command);
  if (preview.kind === "arguments") return quote(preview.json);
  if (preview.kind === "task") return quote(preview.prompt ?? "Take in its report and its changes");
  if (preview.kind === "search") return quote(preview.query);
  if (preview.kind === "questions") return preview.questions.flatMap((question) => drawQuestion(question, paint));
  if (preview.kind === "memory") {
    const { removed, added } = preview;
    const lines = [
      removed && paint("red", `- ${exactLine(removed)}`),
      added && paint("green", `+ ${exactLine(added)}`),
    ];
    return lines.flatMap((line) => (line ? margin(line, paint) : []));
  }
  if (preview.kind === "schedule") return [...quote(preview.prompt), `  Next: ${listTimes(preview)}`];
  if (preview.kind !== "diff") return [];

  const lines = preview.patch.split("\n").filter((line) => line !== "");
  // Where every line ends in CRLF, that is the file's habit and no part of the change.
  const allCrlf = lines.every((line) => /^[@\\]/.test(line) || line.endsWith("\r"));
  const drawn = lines.map((line) => {
    const text = exact(allCrlf ? line.replace(/\r$/, "") : line);
    const style = DIFF_STYLES[line.charAt(0)];
    return margin(style ? paint(style, text) : text, paint);
  });
  return preview.note ? [...drawn, paint("yellow", `  ${exactLine(preview.note)}`)] : drawn;
}

function margin(line: string, paint: Paint): string {
  return `  ${paint("dim", "│")} ${line}`;
}
