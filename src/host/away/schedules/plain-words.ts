import { usageError } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { TriggerInput } from "../../../protocol/schedules.ts";
import { fromChinese } from "./chinese-words.ts";

const DAY_MS = 86_400_000;

const UNITS: [RegExp, number][] = [
  [/^(?:s|secs?|seconds?|秒钟?)$/, 1],
  [/^(?:m|mins?|minutes?|分钟?)$/, 60],
  [/^(?:h|hrs?|hours?|个?小时)$/, 3600],
  [/^(?:d|days?|天)$/, 86_400],
  [/^(?:w|weeks?|周)$/, 604_800],
];

const DAYS = ["sundays", "mondays", "tuesdays", "wednesdays", "thursdays", "fridays", "saturdays"];
const MONTHS = "january february march april may june july august september october november december".split(" ");
const DAYS_AHEAD = ["today", "tomorrow", "day after tomorrow"];

const SYNONYMS: [RegExp, string][] = [
  [/\b([ap])\.m\.?/g, "$1m"],
  [/[.!]$/, ""],
  [/\bnoon\b/, "12pm"],
  [/\bmidnight\b/, "12am"],
  [/\bnightly\b/, "every night"],
  [/\btonight\b/, "today night"],
  [/\bthis (?=morning|afternoon|evening)/, "today "],
  [/\bhourly\b/, "every hour"],
  [/\bhalf (?:an )?hour\b/, "30 minutes"],
  [/\bweekly\b|\b(?:every|each) week(?= )/, "every"],
  [/ ?- ?(?=[a-z])| (?:to|through|until) /g, "-"],
];

const CRON = /^(?:@\w+|[\d*][\d*,/-]*\s+[\d*][\d*,/-]*(?:\s+[\d*?L]\S*)(?:\s+\S+){2,3})$/;
const TIME =
  /\b(?:(?<=at |at \d\d? and )(\d\d?)(?![:.\d]|\s?[ap]m)|(\d\d?)(?:[:.](\d\d))?\s?([ap]m)|(\d\d?)[:.](\d\d))\b/g;
const PART_OF_DAY = /\b(?:in the )?(morning|afternoon|evening|night)s?\b/;
const FILLER = /\b(?:every|each|on|at|the|and|of|o'clock)\b|,/g;

interface TimeOfDay {
  hour: number;
  minute: number;
}

/** As in "2h", "1h 30m" or "15 minutes". A capital M alone may mean months, and is not taken for minutes. */
export function readSeconds(typed: string): number | undefined {
  const text = typed.trim().toLowerCase();
  if (!/^(?:\d+(?:\.\d+)?\s*[^\d\s.]+\s*)+$/.test(text) || /^\s*\d+\s*M\s*$/.test(typed)) return undefined;

  const parts = Array.from(text.matchAll(/([\d.]+)\s*([^\d\s.]+)/g), ([, count, unit = ""]) => {
    return Number(count) * (UNITS.find(([names]) => names.test(unit))?.[1] ?? Number.NaN);
  });
  const seconds = Math.round(parts.reduce((sum, part) => sum + part));
  return Number.isNaN(seconds) ? undefined : seconds;
}

/** Every word must be understood, since a schedule that fires at other times than were meant is worse than none. */
export function readPlainWords(typed: string, now: number, timeZone: string): TriggerInput {
  const given = typed.normalize("NFKC").trim();
  if (CRON.test(given)) return { cron: given };
  if (/^\d{4}-\d\d-\d\d[t ]\d\d:\d\d:?[\d.z:+-]*$/i.test(given)) return { at: given };

  const english = tidy(fromChinese(given).toLowerCase());
  const text = SYNONYMS.reduce((words, [phrase, meaning]) => words.replace(phrase, meaning), english);
  const today = new Date(new Date(now).toLocaleDateString("sv", { timeZone }));
  const understood = readInterval(text, now) ?? readCalendar(text, today);
  if (understood) return understood;

  if (readCalendar(`${text} at 9`, today)) {
    throw usageError("NO_TIME_OF_DAY", say("away.noTimeOfDay", { typed }), say("away.addTime", { given }));
  }
  const examples = '"every weekday at 9", "Mondays at 17:30", "every 2 hours", "tomorrow at 8am" or a cron expression';
  throw usageError("UNCLEAR_TIME", say("away.unclearTime", { typed }), say("away.tryExamples", { examples }));
}

function readInterval(text: string, now: number): TriggerInput | undefined {
  const [, way, rest = ""] = /^(every|in) (.+)$/.exec(text) ?? [];
  const seconds = readSeconds(rest.replace(/^an? /, "1").replace(/^(?=\D)/, "1"));
  // "Every day" means a time of day, which must then be named.
  if (seconds === undefined || /^(?:day|week|周)$/.test(rest)) return undefined;
  return way === "every" ? { every: `${seconds}s` } : { at: new Date(now + seconds * 1000).toISOString() };
}

/** `today` is the date in the schedule's zone, as midnight in UTC. */
function readCalendar(text: string, today: Date): TriggerInput | undefined {
  const part = PART_OF_DAY.exec(text)?.[1];
  const times = Array.from(text.matchAll(TIME), (match) => readTime(match, part));
  const minute = times[0]?.minute;
  if (times.length === 0 || times.some((time) => Number.isNaN(time.hour) || time.minute !== minute)) return undefined;

  const hours = times.map(({ hour }) => hour).join(",");
  const days = tidy(text.replace(TIME, " ").replace(PART_OF_DAY, " ").replace(FILLER, " "));
  const cron = (date: string, weekday: string): TriggerInput => ({ cron: `${minute} ${hours} ${date} * ${weekday}` });
  const repeats = /\b(?:every|each)\b|days\b|[a-z]-[a-z]/.test(text);

  if (/^(?:daily|day)$/.test(days) || (days === "" && part && repeats)) return cron("*", "*");
  // Whether Friday night at 1 falls on Friday or on Saturday is for the person to say.
  if (part === "night" && times.some(({ hour }) => hour < 12)) return undefined;
  if (/^(?:week|work)days?$/.test(days)) return cron("*", "1-5");
  if (/^weekends?$/.test(days)) return cron("*", "0,6");

  const date = /^(?:month(?:ly)? (?:day )?(\w+)(?: day)?|(\w+) (?:day )?month)$/.exec(days)?.slice(1).join("");
  const ordinal = /^([1-9]|[12]\d|3[01])(?:st|nd|rd|th)?$/.exec(date ?? "")?.[1];
  const dayOfMonth = date === "first" ? "1" : date === "last" ? "L" : ordinal;
  // "Every 3rd month" names no day.
  if (dayOfMonth) return /\b(?:every|each) \w+ month/.test(text) ? undefined : cron(dayOfMonth, "*");

  if (repeats) {
    const weekdays = days.split(" ").map(readWeekdays);
    return weekdays.includes(undefined) ? undefined : cron("*", weekdays.join(","));
  }

  const day = days && readDate(days, today);
  if (day === undefined || times.length > 1) return undefined;
  return { at: `${day} ${hours}:${String(minute).padStart(2, "0")}`.trim() };
}

/** One day, or a range such as "mon-fri", as cron writes it. */
function readWeekdays(word: string): string | undefined {
  const [from = -1, to = from, ...more] = word.split("-").map((name) => findName(DAYS, name));
  if (from === -1 || to === -1 || more.length > 0) return undefined;

  const range = (first: number, last: number): string => (first === last ? `${first}` : `${first}-${last}`);
  return from <= to ? range(from, to) : `${range(from, 6)},${range(0, to)}`;
}

/** As in "tomorrow", "friday", "next monday" or "jan 5". A week begins on Monday. */
function readDate(words: string, today: Date): string | undefined {
  const inDays = (count: number): string => new Date(today.getTime() + count * DAY_MS).toISOString().slice(0, 10);
  if (/^\d{4}-\d\d-\d\d$/.test(words)) return words;
  if (DAYS_AHEAD.includes(words)) return inDays(DAYS_AHEAD.indexOf(words));

  const weekday = findName(DAYS, words.replace(/^(?:this|next) /, ""));
  if (weekday !== -1 && words.startsWith("next "))
    return inDays(7 + ((weekday + 6) % 7) - ((today.getUTCDay() + 6) % 7));
  if (weekday !== -1) return inDays((weekday - today.getUTCDay() + 7) % 7);

  const monthFirst = words.replace(/(?<=\d)(?:st|nd|rd|th)\b/, "").replace(/^(\d\d?) ([a-z]+)/, "$2 $1");
  const [, name = "", day = "", year] = /^([a-z]+) (\d\d?)(?: (\d{4}))?$/.exec(monthFirst) ?? [];
  const month = findName(MONTHS, name) + 1;
  if (month === 0) return undefined;

  const inYear = `${String(month).padStart(2, "0")}-${day.padStart(2, "0")}`;
  return `${year ?? today.getUTCFullYear() + Number(inYear < inDays(0).slice(5))}-${inYear}`;
}

/** An hour that no clock shows, or that does not lie in the part of the day that was named, is NaN. */
function readTime(
  [, bare, twelve, minuteOfTwelve, half, clock, minuteOfClock]: RegExpExecArray,
  part?: string,
): TimeOfDay {
  const named = Number(bare ?? twelve ?? clock);
  const minute = Number(minuteOfTwelve ?? minuteOfClock ?? 0);
  if (minute > 59 || (half ? named < 1 || named > 12 : named > 23)) return { hour: Number.NaN, minute };

  const isTwelveHour = part !== undefined && named <= 12;
  const isLate = half ? half === "pm" : part === "night" ? named >= 6 && named < 12 : part !== "morning";
  const hour = half || isTwelveHour ? (named % 12) + (isLate ? 12 : 0) : named;
  const fits = { morning: hour < 12, afternoon: hour >= 12, evening: hour >= 16, night: hour < 6 || hour >= 18 };
  return { hour: !part || fits[part as keyof typeof fits] ? hour : Number.NaN, minute };
}

function findName(names: string[], word: string): number {
  return names.findIndex((name) => word.length > 2 && name.startsWith(word));
}

function tidy(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}
