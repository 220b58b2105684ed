import type { RanCommand, Receipt } from "../../protocol/receipt.ts";
import { countOf, describeCheck } from "../../protocol/receipt-text.ts";
import { describeUsage, formatDuration } from "../terminal/figures.ts";
import { exactLine, shorten } from "../terminal/text.ts";

const COMMAND_CHARS = 100;
const SHOWN_IN_BRIEF = 5;

export function hasEffects({ totalFiles, totalCommands, hosts, refusals, unknown }: Receipt): boolean {
  return totalFiles + totalCommands + hosts.length + refusals.length + unknown > 0;
}

export function describeCost({ durationMs, usage }: Pick<Receipt, "durationMs" | "usage">): string {
  return `${formatDuration(durationMs)} · ${describeUsage(usage)}`;
}

/** In brief, it leaves out the commands, which the person has just seen go by. */
export function drawReceipt(receipt: Receipt, manner: "brief" | "whole"): string {
  const { files, totalFiles, commands, totalCommands, checks, hosts, refusals, unknown, uncovered = [] } = receipt;
  const cut = (text: string): string => (manner === "brief" ? shorten(text, COMMAND_CHARS) : text);

  function listed(items: string[], total = items.length): string[] {
    const shown = manner === "brief" ? items.slice(0, SHOWN_IN_BRIEF) : items;
    return total > shown.length ? [...shown, `and ${(total - shown.length).toLocaleString("en")} more`] : shown;
  }

  const last = commands.at(-1);
  const tally = `${countOf(totalCommands, "command")}${last ? `; the last: ${describeEnd(last)}` : ""}`;
  const ran = commands.map(
    (one) => `${describeEnd(one).padEnd(8)} ${one.subagent ? `[${one.subagent}] ` : ""}${one.command}`,
  );
  const unchecked = totalFiles > 0 ? ["none ran"] : [];

  const rows: [string, string[]][] = [
    [
      "Files",
      listed(
        files.map(({ kind, path, duringJob }) => `${kind.padEnd(8)} ${path}${duringJob ? " (while a job ran)" : ""}`),
        totalFiles,
      ),
    ],
    ["No copy", listed(uncovered.map(({ subject, why }) => `${cut(subject)}: ${why}`))],
    ["Commands", manner === "whole" ? listed(ran, totalCommands) : last ? [tally] : []],
    ["Checks", checks.length > 0 ? checks.map((check) => describeCheck(check, cut(check.command))) : unchecked],
    ["Hosts", listed(hosts)],
    ["Refused", listed(refusals.map(({ tool, target, by }) => `${tool} ${cut(target)} (${by.replace("_", " ")})`))],
    ["Unknown", unknown > 0 ? [`${countOf(unknown, "call")} with an unknown outcome`] : []],
    ["Cost", [describeCost(receipt)]],
  ];
  const lines = rows.flatMap(([name, values]) =>
    values.map((value, index) => `  ${(index === 0 ? name : "").padEnd(9)} ${exactLine(value)}\n`),
  );
  return `Receipt for turn ${receipt.turn}\n${lines.join("")}`;
}

function describeEnd({ exitCode, state }: RanCommand): string {
  if (exitCode !== null) return `exit ${exitCode}`;
  return { completed: "ran", failed: "failed", indeterminate: "unknown" }[state as string] ?? "stopped";
}
