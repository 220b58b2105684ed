import { type Command, InvalidArgumentError, Option } from "commander";
import { totalTokens } from "../../protocol/reducer/usage.ts";
import type { ConversationUsage, Usage, UsageReport } from "../../protocol/usage.ts";
import { kindOf, modelOf, type Share, sumBy, sumOf, toShare } from "../../protocol/usage-sums.ts";
import { type Build, withHost } from "../command.ts";
import { findByPrefix } from "../conversations/find.ts";
import type { TurnFlags } from "../run/flags.ts";
import { describeUsage, formatCost, formatDuration, formatTokens } from "../terminal/figures.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, jsonLine } from "../terminal/text.ts";

const MAX_DAYS = 3660;
const HEADINGS = ["REQUESTS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "TOKENS", "TIME", "COST"];

interface UsageFlags extends Pick<TurnFlags, "conversation"> {
  days: number;
  json?: boolean;
}

export function define(command: Command, build: Build): void {
  command
    .description("show the requests, tokens, time and money that were used")
    .addOption(
      new Option("--days <n>", "how many days to add up, today included")
        .argParser(parseDays)
        .default(30)
        .conflicts("conversation"),
    )
    .option("--conversation <id>", "show this conversation's usage")
    .option("--json", "print one JSON object")
    .action(async ({ days, conversation, json }: UsageFlags) => {
      const found = await withHost(build, { attended: false }, async (host) =>
        conversation ? host.usage.ofConversation(findByPrefix(host, conversation).id) : host.usage.report(days),
      );

      if (json) process.stdout.write(jsonLine(found));
      else if ("rows" in found) printReport(found);
      else printConversation(found);
    });
}

function printReport({ from, today, rows }: UsageReport): void {
  const days = sumBy(rows, ({ day }) => day).sort(([a], [b]) => a.localeCompare(b));
  print(`${from} to ${today}`, rows, [table("DAY", days)]);
}

function printConversation({ requests, compactions }: ConversationUsage): void {
  const byRun = Map.groupBy(requests, ({ runId }) => runId);
  const runIds = [...byRun.keys()].filter(Boolean);
  const runs = [...byRun].map(([runId, own]): [string, Usage] => [
    runId ? String(runIds.indexOf(runId) + 1) : "none",
    sumOf(own.map(toShare)),
  ]);
  const shrinkings = compactions.map(
    ({ tokensBefore, tokensAfter }) =>
      `Compacted from ${formatTokens(tokensBefore)} to ${formatTokens(tokensAfter, true)} tokens`,
  );
  print("This conversation", requests.map(toShare), [table("RUN", runs), shrinkings.join("\n")]);
}

function print(subject: string, shares: Share[], more: string[]): void {
  if (shares.length === 0) {
    printNotice(`${subject}: no request was made.`);
    return;
  }

  const total = sumOf(shares);
  const parts = [
    `${subject}: ${describeUsage(total)}`,
    table("MODEL", sumBy(shares, modelOf)),
    table("KIND", sumBy(shares, kindOf)),
    ...more,
    total.estimated > 0 && "~ marks an estimate: the provider gave no count.",
  ];
  process.stdout.write(`${parts.filter(Boolean).join("\n\n")}\n`);
}

function table(heading: string, sums: [string, Usage][]): string {
  const rows = [[heading, ...HEADINGS], ...sums.map(([name, usage]) => [exactLine(name), ...cellsOf(usage)])];
  const pad = (cell: string, column: number): string => {
    const width = Math.max(...rows.map((row) => row[column]?.length ?? 0));
    return column === 0 ? cell.padEnd(width) : cell.padStart(width);
  };
  return rows.map((row) => row.map(pad).join("  ")).join("\n");
}

function cellsOf(usage: Usage): string[] {
  const { requests, input, output, cacheRead, cacheWrite, estimated, waitedMs, durationMs } = usage;
  return [
    formatTokens(requests),
    formatTokens(input, estimated),
    formatTokens(output, estimated),
    formatTokens(cacheRead),
    formatTokens(cacheWrite),
    formatTokens(totalTokens(usage), estimated),
    formatDuration(waitedMs + durationMs),
    formatCost(usage),
  ];
}

function parseDays(text: string): number {
  const days = /^\d+$/.test(text.trim()) ? Number(text) : 0;
  if (days < 1 || days > MAX_DAYS) throw new InvalidArgumentError(`Use a whole number from 1 to ${MAX_DAYS}.`);
  return days;
}
