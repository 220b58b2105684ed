import { toString as describeCron } from "cronstrue";
import "cronstrue/locales/zh_CN";
import { splitInterval } from "../../protocol/intervals.ts";
import type { Trigger, TriggerInput } from "../../protocol/schedules.ts";
import { language, t } from "../text/translate.ts";

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function describeTrigger(trigger: Trigger): string {
  const zone = "timeZone" in trigger && trigger.timeZone !== OWN_ZONE ? ` (${trigger.timeZone})` : "";

  switch (trigger.kind) {
    case "cron": {
      const options = { locale: language.replace("-", "_"), throwExceptionOnParseError: false };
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

/** In the trigger's own time zone, with the year only if it is another. */
export function formatIn(trigger: Trigger, at: number): string {
  const timeZone = "timeZone" in trigger ? trigger.timeZone : undefined;
  const year = new Date(at).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const parts = { weekday: "short", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" } as const;
  return new Date(at).toLocaleString(language, { ...parts, year, timeZone });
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
