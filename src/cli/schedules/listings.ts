import { toString as describeCron } from "cronstrue";
import type { Home } from "../../host/base/home.ts";
import { findServer } from "../../host/server/claim.ts";
import { MODE_LABELS } from "../../protocol/permission.ts";
import { countOf } from "../../protocol/receipt-text.ts";
import type { ListedSchedule, PastFiring, ScheduleDetails, Trigger } from "../../protocol/schedules.ts";
import { splitInterval, writeMoment } from "../../protocol/times.ts";
import { formatDollars } from "../../protocol/usage-sums.ts";
import { shortId } from "../conversations/find.ts";
import { type JsonFlag, printList } from "../routes/shared.ts";
import { exactLine, shorten } from "../terminal/text.ts";

export function printSchedules(schedules: ListedSchedule[], flags: JsonFlag): void {
  printList(schedules, flags, 'There are no schedules. Add one with "belay schedule add".', {
    ID: ({ id }) => shortId(id),
    NAME: ({ name }) => shorten(name, 40),
    WHEN: ({ trigger }) => describeTrigger(trigger),
    NEXT: ({ paused, nextAt, trigger }) => (paused ? "paused" : nextAt ? formatMoment(nextAt, trigger) : ""),
    LAST: ({ last }) => last?.state.replace("_", " "),
  });
}

export function printDetails(details: ScheduleDetails, home: Home, output: NodeJS.WriteStream): void {
  const {
    name,
    prompt,
    trigger,
    paused,
    nextTimes,
    workspace,
    mode = "default",
    allow = [],
    budget,
    webhook,
  } = details;
  const server = webhook && findServer(home);
  const rows: [string, (string | false | undefined)[]][] = [
    ["Name", [name]],
    ["Task", [prompt !== name && prompt]],
    ["When", [describeTrigger(trigger), paused && "paused"]],
    ["Next", nextTimes.map((at) => formatMoment(at, trigger))],
    ["Folder", [workspace ?? "a new one each time"]],
    ["Mode", [MODE_LABELS[mode]]],
    ["Agent", [details.agent !== "builtin" && details.agent]],
    ["Model", [details.model]],
    ["Allows", allow.map(({ tool, match }) => [tool, match].filter(Boolean).join(":"))],
    ["Budget", [budget?.dollars !== undefined && `${formatDollars(budget.dollars)} a run`]],
    ["Address", [webhook && `${server ? new URL(server.url).origin : "the server's, with "}${webhook.path}`]],
    ["Secret", [webhook?.secret]],
    ["History", details.history.map((firing) => describeFiring(firing, trigger))],
  ];

  for (const [label, values] of rows) {
    const lines = values.flatMap((value) => (value ? exactLine(value) : []));
    output.write(lines.map((line, index) => `${(index === 0 ? label : "").padEnd(9)}${line}\n`).join(""));
  }
}

function describeFiring({ dueAt, state, conversationId, detail, deliveries }: PastFiring, trigger: Trigger): string {
  const conversation = conversationId && state !== "not_started" ? shortId(conversationId) : "";
  const reports = deliveries.map(({ channel, state }) => `[${channel}: ${state}]`);
  return [formatMoment(dueAt, trigger), state.replace("_", " ").padEnd(11), conversation, ...reports, detail]
    .filter(Boolean)
    .join("  ");
}

function describeTrigger(trigger: Trigger): string {
  switch (trigger.kind) {
    case "cron":
      return `${describeCron(trigger.cron, { use24HourTimeFormat: true, throwExceptionOnParseError: false })} (${trigger.timeZone})`;
    case "every": {
      const { count, unit } = splitInterval(trigger.seconds);
      return `Every ${count === 1 ? unit : countOf(count, unit)}`;
    }
    case "once":
      return `Once, at ${formatMoment(trigger.at, trigger)} (${trigger.timeZone})`;
    case "watch":
      return `When ${trigger.glob} changes`;
    case "webhook":
      return "On a webhook";
  }
}

function formatMoment(at: number, trigger: Trigger): string {
  return writeMoment(at, "timeZone" in trigger ? trigger.timeZone : undefined);
}
