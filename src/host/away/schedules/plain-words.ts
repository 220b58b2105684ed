import { usageError } from "../../../protocol/failure.ts";
import type { TriggerInput } from "../../../protocol/schedules.ts";

const UNITS: [RegExp, number][] = [
  [/^(?:s|secs?|seconds?|秒钟?)$/, 1],
  [/^(?:m|mins?|minutes?|分钟?)$/, 60],
  [/^(?:h|hrs?|hours?|个?小时)$/, 3600],
  [/^(?:d|days?|天)$/, 86_400],
  [/^(?:w|weeks?|周)$/, 604_800],
];

const DAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
const CHINESE_DAYS = "日一二三四五六";

/** Chinese phrases become the English ones that the rest of this file reads. */
const CHINESE: [RegExp, string | ((match: string, ...groups: string[]) => string)][] = [
  [/(凌晨|早上|上午|中午|下午|晚上)?\s*(\d\d?)(?:[:：](\d\d)|点(半|\d\d?)?分?)/g, chineseTime],
  [/每个?工作日/g, " weekdays "],
  [/每个?周末/g, " weekends "],
  [/每?(?:周|星期)([日天一二三四五六])/g, (_, day) => ` ${DAYS[Math.max(CHINESE_DAYS.indexOf(day), 0)]}s `],
  [/每个?月\s*(\d\d?)\s*[日号]/g, " every month on the $1th "],
  [/每[天日]/g, " daily "],
  [/每隔?/g, "every "],
  [/^(.+)[以之]?后$/g, "in $1"],
  [/明天/g, " tomorrow "],
  [/今天/g, " today "],
  [/[、，和]/g, ","],
];

const TIME = /\b(?:at (\d\d?)(?![:.\d]|\s?[ap]m)|(\d\d?)(?:[:.](\d\d))?\s?([ap]m)|(\d\d?)[:.](\d\d))\b/g;
const FILLER = /\b(?:every|each|on|at|the|and|of|o'clock)\b|,/g;

/** As in "2h", "1h 30m" or "15 minutes". */
export function readSeconds(typed: string): number | undefined {
  const text = typed.trim().toLowerCase();
  if (!/^(?:\d+(?:\.\d+)?\s*[^\d\s.]+\s*)+$/.test(text)) return undefined;

  const parts = Array.from(text.matchAll(/([\d.]+)\s*([^\d\s.]+)/g), ([, count, unit = ""]) => {
    return Number(count) * (UNITS.find(([names]) => names.test(unit))?.[1] ?? Number.NaN);
  });
  const seconds = Math.round(parts.reduce((sum, part) => sum + part));
  return Number.isNaN(seconds) ? undefined : seconds;
}

/** Every word must be understood, since a schedule that fires at other times than were meant is worse than none. */
export function readPlainWords(typed: string, now: number, timeZone: string): TriggerInput {
  const given = typed.trim();
  if (/^(?:@\w+|[\d*]\S*(?:\s+\S+){4,5})$/.test(given) && /[*@]|^[^a-z:]+$/i.test(given) && !/^\d{4}-/.test(given))
    return { cron: given };
  if (/^\d{4}-\d\d-\d\d/.test(given)) return { at: given.replace(/\s+(?:at\s+)?/, " ") };

  const text = CHINESE.reduce((english, [phrase, meaning]) => english.replace(phrase, meaning as string), given)
    .toLowerCase()
    .replace(/\s+/g, " ")
    .replace(/\bnoon\b/, "12:00")
    .replace("midnight", "0:00")
    .trim();
  const understood = readInterval(text, now) ?? readCalendar(text, now, timeZone);
  if (understood) return understood;

  const examples = '"every weekday at 9", "Mondays at 17:30", "every 2 hours", "tomorrow at 8am" or a cron expression';
  throw usageError("INVALID_INPUT", `Belay cannot tell when "${typed}" is.`, `Try ${examples}.`);
}

function readInterval(text: string, now: number): TriggerInput | undefined {
  const [, way, rest = ""] = /^(every|in) (.+)$/.exec(text === "hourly" ? "every hour" : text) ?? [];
  const seconds = readSeconds(rest.replace(/^an? /, "1").replace(/^(?=\D)/, "1"));
  // "Every day" means a time of day, which must then be named.
  if (seconds === undefined || /^(?:day|week)$/.test(rest)) return undefined;
  return way === "every" ? { every: `${seconds}s` } : { at: new Date(now + seconds * 1000).toISOString() };
}

function readCalendar(text: string, now: number, timeZone: string): TriggerInput | undefined {
  const times = Array.from(text.matchAll(TIME), readTime);
  const minute = times[0]?.minute;
  if (times.length === 0 || times.some((time) => Number.isNaN(time.hour) || time.minute !== minute)) return undefined;

  const hours = times.map(({ hour }) => hour).join(",");
  const days = text.replace(TIME, " ").replace(FILLER, " ").replace(/\s+/g, " ").trim();
  const cron = (date: string, weekday: string): TriggerInput => ({ cron: `${minute} ${hours} ${date} * ${weekday}` });
  const repeats = /\b(?:every|each)\b|days\b/.test(text);

  if (["", "today", "tomorrow"].includes(days) && !repeats && times.length === 1) {
    const today = new Date(now).toLocaleDateString("sv", { timeZone });
    const day = new Date(Date.parse(today) + (days === "tomorrow" ? 86_400_000 : 0)).toISOString().slice(0, 11);
    return { at: `${days && day}${hours}:${String(minute).padStart(2, "0")}` };
  }
  if (/^(?:daily|day|morning|night)$/.test(days))
    return days === "night" && !/pm|[:.]/.test(text) ? undefined : cron("*", "*");
  if (/^(?:week|work)days?$/.test(days)) return cron("*", "1-5");
  if (/^weekends?$/.test(days)) return cron("*", "0,6");

  const date = /^(?:month(?:ly)? (\w+)|(\w+) month)$/.exec(days)?.slice(1).join("");
  const dayOfMonth = (date && { first: "1", last: "L" }[date]) || /^(\d\d?)(?:st|nd|rd|th)?$/.exec(date ?? "")?.[1];
  if (dayOfMonth) return cron(dayOfMonth, "*");

  const weekdays = days
    .split(" ")
    .map((word) => DAYS.findIndex((name) => word.length > 2 && `${name}s`.startsWith(word)));
  return repeats && !weekdays.includes(-1) ? cron("*", weekdays.join(",")) : undefined;
}

function readTime([, bare, twelve, minuteOfTwelve, half, hourOfDay, minuteOfDay]: RegExpExecArray): {
  hour: number;
  minute: number;
} {
  const named = Number(bare ?? twelve ?? hourOfDay);
  const minute = Number(minuteOfTwelve ?? minuteOfDay ?? 0);
  const isReal = minute < 60 && (half ? named >= 1 && named <= 12 : named < 24);
  return { hour: !isReal ? Number.NaN : half ? (named % 12) + (half === "pm" ? 12 : 0) : named, minute };
}

function chineseTime(_: string, part = "", hour = "", afterColon?: string, afterHour = "0"): string {
  const isLate = ["下午", "晚上"].includes(part) || (part === "中午" && Number(hour) < 6);
  const isMidnight = Number(hour) === 12 && ["凌晨", "晚上"].includes(part);
  const minute = afterColon ?? (afterHour === "半" ? "30" : afterHour.padStart(2, "0"));
  return ` ${isMidnight ? 0 : Number(hour) + (isLate && Number(hour) < 12 ? 12 : 0)}:${minute} `;
}
