import type { Command } from "commander";
import { DEFAULT_CAPTURE_HOURS, MAX_CAPTURE_HOURS } from "../../protocol/traces.ts";
import { type Build, usageError } from "../command.ts";
import { printNotice } from "../terminal/output.ts";
import type { ShowFlags } from "../traces/show.ts";

export function define(command: Command, build: Build): void {
  command
    .description("show where a run's time went, as a waterfall")
    .argument("[id]", "a conversation, run or correlation id, or the start of one; by default the latest run")
    .option("--last <count>", "how many of a conversation's runs to show", readCount, 10)
    .option("--log", "print its log records instead")
    .option("--content", "print what was captured for it, as JSON Lines")
    .option("--json", "print one JSON object")
    .action(async (id: string | undefined, flags: ShowFlags) =>
      (await import("../traces/show.ts")).show(build, id, flags),
    );

  command
    .command("capture")
    .description("keep prompts, replies, tool content and error messages for a while; alone, say whether it is on")
    .argument("[on|off]", "turning it off also deletes what was captured")
    .option(
      "--hours <hours>",
      `until it stops and is deleted, at most ${MAX_CAPTURE_HOURS}`,
      readHours,
      DEFAULT_CAPTURE_HOURS,
    )
    .action((choice: string | undefined, { hours }: { hours: number }) => switchCapture(choice, hours));
}

async function switchCapture(choice: string | undefined, hours: number): Promise<void> {
  if (choice !== undefined && choice !== "on" && choice !== "off")
    throw usageError(`"${choice}" is neither on nor off.`);

  const { openHome } = await import("../../host/base/home.ts");
  const { CaptureFolder } = await import("../../host/base/log/capture.ts");
  const capture = new CaptureFolder(openHome(process.env));
  const { until } = choice ? capture.set(choice === "on" ? hours : null) : capture.state();
  if (until === null) return printNotice("Content is not captured, and none is kept.");

  const time = new Date(until).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  printNotice(`Content is captured until ${time}, and deleted then. Read it with: belay trace ID --content`);
}

function readCount(typed: string): number {
  if (/^[1-9]\d*$/.test(typed)) return Number(typed);
  throw usageError("--last takes a whole number from 1.");
}

function readHours(typed: string): number {
  const hours = Number(typed);
  if (hours > 0 && hours <= MAX_CAPTURE_HOURS) return hours;
  throw usageError(`--hours takes a number above 0 and at most ${MAX_CAPTURE_HOURS}.`);
}
