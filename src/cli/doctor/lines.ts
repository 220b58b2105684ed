import { styleText } from "node:util";
import { groupRepeats } from "../../protocol/diagnostic-groups.ts";
import type { Check, Diagnostic } from "../../protocol/diagnostics.ts";
import type { Style } from "../terminal/output.ts";
import { exactLine, proseLine, shorten } from "../terminal/text.ts";

const LISTED_GROUPS = 8;
const DETAIL_LINES = 10;
const INDENT = "    ";

const MARKS: Record<Check["status"] | Diagnostic["severity"], [string, Style]> = {
  ok: ["✓", "green"],
  warning: ["!", "yellow"],
  error: ["✗", "red"],
  info: ["i", "dim"],
  skipped: ["-", "dim"],
};

export function mark(status: keyof typeof MARKS): string {
  const [sign, style] = MARKS[status];
  return styleText(style, sign);
}

export function checkLines({ name, status, summary, diagnostics }: Check): string[] {
  return [
    `${mark(status)} ${styleText("bold", name.padEnd(11))}${exactLine(summary)}`,
    ...diagnostics.flatMap((diagnostic) => diagnosticLines(diagnostic)).map((line) => INDENT + line),
  ];
}

/** `facts` follow the layer and the code. */
export function diagnosticLines(diagnostic: Diagnostic, facts: string[] = []): string[] {
  const { severity, message, detail, action, layer, code, recoverable } = diagnostic;
  const quoted = detail?.trim().split(/\r?\n/).slice(-DETAIL_LINES) ?? [];
  const footer = [layer, code, ...(recoverable ? [] : ["not fully recoverable"]), ...facts].join(" · ");

  return [
    `${mark(severity)} ${proseLine(message)}`,
    ...quoted.map((line) => styleText("dim", `  │ ${shorten(exactLine(line), 400)}`)),
    `  ${proseLine(action)}`,
    styleText("dim", `  ${exactLine(footer)}`),
  ];
}

/** What needs no action is left to the page and to --json. */
export function recentLines(recent: Diagnostic[]): string[] {
  const groups = groupRepeats(recent.filter(({ severity, resolved }) => severity !== "info" && !resolved));
  if (groups.length === 0) return [];

  const lines = groups.slice(0, LISTED_GROUPS).flatMap(([latest, ...earlier]) => {
    const when = new Date(latest.at).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
    const facts = [earlier.length > 0 ? `${earlier.length + 1} times, last ${when}` : when];
    return diagnosticLines({ ...latest, detail: undefined }, [...facts, `belay trace ${latest.correlationId}`]);
  });
  const more = groups.length > LISTED_GROUPS ? [`And ${groups.length - LISTED_GROUPS} more, which --json lists.`] : [];
  return ["", styleText("bold", "In the last 7 days"), ...lines, ...more];
}
