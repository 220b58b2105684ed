import { isAbsolute } from "node:path";
import { Cron } from "croner";
import { type BelayError, messageOf, usageError } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Trigger, TriggerInput } from "../../../protocol/schedules.ts";
import { readPlainWords, readSeconds } from "./plain-words.ts";

const LONGEST_INTERVAL_SECONDS = 366 * 86_400;
const LOCAL_TIME = /^(?:(\d{4}-\d\d-\d\d)[t ])?(\d\d?):(\d\d)(?::(\d\d))?$/i;
const TIME_WITH_OFFSET = /^(\d{4}-\d\d-\d\d)[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d\d:?\d\d)$/i;

/** Throws, with the cause, for one that is not understood or would never fire. */
export function readTrigger({ timeZone: typedZone, ...ways }: TriggerInput, now: number): Trigger {
  if (Object.values(ways).filter((value) => value !== undefined).length !== 1) {
    throw invalid(say("away.oneTrigger"), say("away.triggers"));
  }

  const timeZone = readZone(typedZone);
  const { cron, every, at, watch } = ways.when === undefined ? ways : readPlainWords(ways.when, now, timeZone);
  if (cron !== undefined) return readCron(cron, timeZone, now);
  if (every !== undefined) return { kind: "every", seconds: readInterval(every) };
  if (at !== undefined) return { kind: "once", at: readMoment(at, timeZone, now), timeZone };
  return watch === undefined ? { kind: "webhook" } : { kind: "watch", glob: readGlob(watch) };
}

/** The first time after `now`. An interval keeps in step with `lastDueAt`, however late that was served. */
export function nextTime(trigger: Trigger, now: number, lastDueAt = now): number | null {
  switch (trigger.kind) {
    case "cron":
      return nextOfCron(trigger.cron, trigger.timeZone, now);
    case "every": {
      const stepMs = trigger.seconds * 1000;
      return lastDueAt + (Math.floor((now - lastDueAt) / stepMs) + 1) * stepMs;
    }
    case "once":
      return trigger.at > now ? trigger.at : null;
    default:
      return null;
  }
}

export function timesFrom(trigger: Trigger, first: number | null): number[] {
  const times = [];
  for (let at = first; at !== null && times.length < 3; at = nextTime(trigger, at)) times.push(at);
  return times;
}

function nextOfCron(cron: string, timezone: string, now: number): number | null {
  const pattern = new Cron(cron, { timezone });
  let next = pattern.nextRun(new Date(now));
  // In the second pass through an hour that repeats, a time of day may be given as its first pass.
  for (let from = now; next && next.getTime() <= now; next = pattern.nextRun(new Date(from))) from += 15 * 60_000;
  return next?.getTime() ?? null;
}

function readZone(typed: string | undefined): string {
  try {
    return new Intl.DateTimeFormat("en", { timeZone: typed?.trim() }).resolvedOptions().timeZone;
  } catch {
    throw invalid(say("away.noTimeZone", { typed: String(typed) }), say("away.timeZones"));
  }
}

function readCron(typed: string, timeZone: string, now: number): Trigger {
  const cron = typed.trim().replace(/\s+/g, " ");
  const hint = say("away.cronFields");
  const fields = cron.split(" ").length;
  if (!cron.startsWith("@") && (fields < 5 || fields > 6)) {
    throw invalid(say("away.cronTooShort", { typed, count: cron ? fields : 0 }), hint);
  }

  let next: number | null;
  try {
    next = nextOfCron(cron, timeZone, now);
  } catch (error) {
    throw invalid(say("away.notCron", { typed, cause: messageOf(error).replace(/^CronPattern: |\.$/g, "") }), hint);
  }
  if (next === null) throw invalid(say("away.neverComes", { typed }));
  return { kind: "cron", cron, timeZone };
}

function readInterval(typed: string): number {
  const seconds = readSeconds(typed);
  if (seconds === undefined) throw invalid(say("away.notInterval", { typed }), say("away.intervals"));
  if (seconds < 1 || seconds > LONGEST_INTERVAL_SECONDS) throw invalid(say("away.intervalRange"));
  return seconds;
}

function readMoment(typed: string, timeZone: string, now: number): number {
  const text = typed.trim();
  const [isLocal, localDay, hour = "", minute = "", second = "00"] = LOCAL_TIME.exec(text) ?? [];
  const day = localDay ?? TIME_WITH_OFFSET.exec(text)?.[1];
  const isRealDay = !day || new Date(day).toJSON()?.startsWith(day);
  const isRealTime = isLocal
    ? Number(hour) < 24 && Number(minute) < 60 && Number(second) < 60
    : day && Date.parse(text);
  if (!isRealDay || !isRealTime) {
    throw invalid(say("away.notTime", { typed }), say("away.times"));
  }

  const [year = "*", month = "*", date = "*"] = day?.split("-") ?? [];
  const at = isLocal
    ? nextOfCron(`${second} ${minute} ${hour} ${date} ${month} * ${year}`, timeZone, now)
    : Date.parse(text);
  if (at === null || at <= now)
    throw invalid(say("away.passed", { text, zone: isLocal ? say("away.inZone", { timeZone }) : "" }));
  return at;
}

function readGlob(typed: string): string {
  const glob = typed
    .trim()
    .replace(/^(?:\.\/)+/, "")
    .replace(/\/$/, "/**");
  if (!glob || isAbsolute(glob) || glob.startsWith("~") || glob.split("/").includes("..")) {
    throw invalid(say("away.badPattern", { typed }), say("away.patterns"));
  }
  return glob;
}

function invalid(message: Text, hint?: Text): BelayError {
  return usageError("INVALID_INPUT", message, hint);
}
