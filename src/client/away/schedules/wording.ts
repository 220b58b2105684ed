import { toString as describeCron } from "cronstrue";
import "cronstrue/locales/zh_CN";
import type { Schedule, Trigger, TriggerInput } from "../../../protocol/schedules.ts";
import { splitInterval } from "../../../protocol/times.ts";
import { formatDay } from "../../text/format.ts";
import { language, t } from "../../text/translate.ts";

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function describeTrigger(trigger: Trigger): string {
  const zone = "timeZone" in trigger && trigger.timeZone !== OWN_ZONE ? ` (${trigger.timeZone})` : "";

  switch (trigger.kind) {
    case "cron": {
      const options = {
        locale: language.replace("-", "_"),
        use24HourTimeFormat: language !== "en",
        throwExceptionOnParseError: false,
      };
      return describeCron(trigger.cron, options) + zone;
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

/** In the trigger's own time zone. */
export function formatIn(trigger: Trigger, at: number): string {
  return formatDay(at, "timeZone" in trigger ? trigger.timeZone : undefined);
}

/** What to show in the form, so that it reads back as the same trigger. */
export function toInput(trigger: Trigger): TriggerInput {
  switch (trigger.kind) {
    case "cron":
      return { when: trigger.cron, timeZone: trigger.timeZone };
    case "every": {
      const { count, unit } = splitInterval(trigger.seconds);
      return { when: `every ${count} ${unit}${count === 1 ? "" : "s"}` };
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
