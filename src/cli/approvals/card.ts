import type { Approval, ApprovalItem, Preview, Risk } from "../../protocol/permission.ts";
import { needsDescription } from "../../protocol/permission.ts";
import { paint, type Style } from "../terminal/output.ts";
import { exact, exactLine } from "../terminal/text.ts";

const RISKS: Record<Risk, [Style, string]> = {
  read_only: ["green", "looks read-only"],
  changing: ["yellow", "changes things"],
  destructive: [["red", "bold"], "destructive"],
  unknown: ["yellow", "unknown"],
};

const DIFF_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan" };

/** All that a person needs to judge an approval. Foreign text stays behind a margin, so it cannot pose as Belay's. */
export function drawCard({ items }: Approval, withChoices = true): string {
  const wants = items[0]?.wants;
  const subject = wants ? ` to reach ${exactLine(wants)}` : "";
  const title = `Approval needed${items.length === 1 ? subject : ` for ${items.length} calls`}`;
  const offersAlways = items.some(({ always }) => always);
  const drawn = items.flatMap((item, place) => drawItem(item, items.length > 1 ? `${place + 1}. ` : "", offersAlways));
  return ["", paint(["yellow", "bold"], title), ...drawn, "", ...(withChoices ? drawChoices(items) : []), ""].join(
    "\n",
  );
}

function drawItem(
  { tool, description, preview, reasons, risk, always }: ApprovalItem,
  number: string,
  offersAlways: boolean,
): string[] {
  const lines = [`${number}${paint("bold", exactLine(tool))} ${drawSubject(preview)}`, ...drawBody(preview)];

  if (needsDescription({ tool, preview })) {
    lines.push(margin(exactLine(description)));
  }
  if (risk) lines.push(`  Risk: ${paint(...RISKS[risk])}`);
  for (const { text } of reasons) lines.push(paint("yellow", `  ! ${exactLine(text)}`));
  if (offersAlways && !always) lines.push(paint("dim", '  "Always" allows this call only once.'));
  return lines;
}

function drawSubject(preview: Preview): string {
  switch (preview.kind) {
    case "diff":
      return `${exactLine(preview.path)}${preview.created ? paint("dim", " (new file)") : ""}`;
    case "command":
      return paint("dim", `in ${exactLine(preview.cwd)}`);
    case "path":
      return exactLine(preview.path);
    case "url":
      return exactLine(preview.url);
    case "arguments":
      return paint("dim", exactLine(preview.provider));
  }
}

function drawBody(preview: Preview): string[] {
  if (preview.kind === "command") return exact(preview.command).split("\n").map(margin);
  if (preview.kind === "arguments") return exact(preview.json).split("\n").map(margin);
  if (preview.kind !== "diff") return [];

  const lines = preview.patch.split("\n").filter((line) => line !== "");
  // Where every line ends in CRLF, that is the file's habit and no part of the change.
  const allCrlf = lines.every((line) => /^[@\\]/.test(line) || line.endsWith("\r"));
  const drawn = lines.map((line) => {
    const text = exact(allCrlf ? line.replace(/\r$/, "") : line);
    const style = DIFF_STYLES[line.charAt(0)];
    return margin(style ? paint(style, text) : text);
  });
  return preview.note ? [...drawn, paint("yellow", `  ${exactLine(preview.note)}`)] : drawn;
}

function drawChoices(items: ApprovalItem[]): string[] {
  const scopes = [...new Set(items.flatMap(({ always }) => (always ? [exactLine(always)] : [])))];
  const choice = (key: string, meaning: string): string => `  ${paint("bold", key.padEnd(4))}${meaning}`;

  const choices = [choice("y", items.length > 1 ? "allow all, once" : "allow once")];
  if (scopes.length > 0) {
    choices.push(choice("a", `always allow, in this conversation: ${scopes.join("; ")}`));
    choices.push(choice("f", "the same, in every conversation in this folder"));
  }
  if (items.length > 1) choices.push(choice("1 2", "allow only these, and deny the rest"));
  choices.push(choice("n", `deny ${paint("dim", '(to tell the agent why: "n your reason")')}`));
  return choices;
}

function margin(line: string): string {
  return `  ${paint("dim", "│")} ${line}`;
}
