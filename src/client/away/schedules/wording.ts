import { toString as describeCron } from "cronstrue";
import "cronstrue/locales/zh_CN";
import type { Schedule, Trigger, TriggerInput } from "../../../protocol/schedules.ts";
import { splitInterval } from "../../../protocol/times.ts";
import { formatDay } from "../../text/format.ts";
import { language, t } from "../../text/translate.ts";

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const PLAIN_CRON = /^(\d\d?) (\d\d?(?:,\d\d?){0,2}) (\*|L|\d\d?) \* (\*|1-5|[0-6](?:,[0-6])*)$/;

export function describeTrigger(trigger: Trigger): string {
  const zone = "timeZone" in trigger && trigger.timeZone !== OWN_ZONE ? ` (${trigger.timeZone})` : "";

  switch (trigger.kind) {
    case "cron": {
      const options = {
        locale: language.replace("-", "_"),
        use24HourTimeFormat: language !== "en",
        throwExceptionOnParseError: false,
      };
      return (inPlainWords(trigger.cron) ?? describeCron(trigger.cron, options)) + zone;
    }
    case "every": {
      const { count, unit } = splitInterval(trigger.seconds);
      return t(`schedules.every.${unit}`, { count });
    }
    case "once":
      return t("schedules.once", { time: formatIn(trigger, trigger.at) }) + zone;
    case "watch":
      return t("schedules.watches", { glob: trigger.glob });
    case "webhook":
      return t("schedules.onWebhook");
  }
}

/** For the patterns that plain words make, in words that mean the same when they are typed. */
function inPlainWords(cron: string): string | undefined {
  const [, minute, hours, date, weekdays = ""] = PLAIN_CRON.exec(cron) ?? [];
  if (!hours || (date !== "*" && weekdays !== "*")) return undefined;

  const list = new Intl.ListFormat(language);
  const clock = new Intl.DateTimeFormat(language, { hour: "numeric", minute: "2-digit", timeZone: "UTC" });
  const times = list.format(hours.split(",").map((hour) => clock.format(Date.UTC(2023, 0, 1, +hour, Number(minute)))));

  if (date === "L") return t("schedules.repeats.monthEnd", { times });
  if (date !== "*") return t("schedules.repeats.monthly", { date: Number(date), times });
  if (weekdays === "*") return t("schedules.repeats.daily", { times });
  if (weekdays === "1-5") return t("schedules.repeats.weekdays", { times });

  // The year 2023 began on a Sunday.
  const name = new Intl.DateTimeFormat(language, { weekday: language === "en" ? "long" : "short", timeZone: "UTC" });
  const days = weekdays.split(",").map((day) => name.format(Date.UTC(2023, 0, 1 + Number(day))));
  return t("schedules.repeats.weekly", { days: list.format(days), times });
}

/** In the trigger's own time zone. */
export function formatIn(trigger: Trigger, at: number): string {
  return formatDay(at, "timeZone" in trigger ? trigger.timeZone : undefined);
}

/** What to show in the form, so that it reads back as the same trigger. */
export function toInput(trigger: Trigger): TriggerInput {
  switch (trigger.kind) {
    case "cron":
      return { when: inPlainWords(trigger.cron) ?? trigger.cron, timeZone: trigger.timeZone };
    case "every": {
      // "Every day" would ask for a time of day.
      const isOneDay = trigger.seconds === 86_400;
      return { when: isOneDay ? t("schedules.every.hour", { count: 24 }) : describeTrigger(trigger) };
    }
    case "once":
      return {
        when: new Date(trigger.at).toLocaleString("sv", { timeZone: trigger.timeZone }),
        timeZone: trigger.timeZone,
      };
    case "watch":
      return { watch: trigger.glob };
    case "webhook":
      return { webhook: true };
  }
}

export function writeRules(rules: Schedule["allow"] = []): string {
  return rules.map(({ tool, match }) => (match ? `${tool}:${match}` : tool)).join("\n");
}
