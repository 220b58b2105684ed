const DIGITS = "零一二三四五六七八九";
const WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const DAY = "[日天一二三四五六]";
const WEEK = "(?:周|星期|礼拜)";

/** In order: a later phrase may hold the characters of an earlier one. */
const PHRASES: [RegExp, string | ((match: string, ...groups: string[]) => string)][] = [
  [/(?:运行|执行)?[一1]次。?$|(?:运行|执行)。?$/g, ""],
  [/([每今明])([早晚])(?!上)/g, "$1天$2上"],
  [/工作日/g, " weekdays "],
  [/周末/g, " weekends "],
  [new RegExp(`${WEEK}(${DAY})(?:到|至|-)${WEEK}?(${DAY})`, "g"), (_, from, to) => ` ${weekday(from)}-${weekday(to)} `],
  [
    new RegExp(`${WEEK}(${DAY}(?:[、,和]?${DAY}(?![点十]))*)`, "g"),
    (_, days) => ` ${days.match(/[^、,和]/g)?.map(weekday)} `,
  ],
  [/点([一三])刻/g, (_, quarters) => (quarters === "一" ? "点15" : "点45")],
  [/中午$/g, "中午12点"],
  [/[零一二两三四五六七八九十]+/g, toDigits],
  [/(凌晨|早上|早晨|上午|中午|下午|傍晚|晚上)?\s*的?(\d\d?)(?::(\d\d)|点[钟整]?(半|\d\d?)?分?)/g, toTime],
  [/每个?月的?第?\s*(\d\d?)\s*[日号天]/g, " every month on the $1th "],
  [/每个?月的?(?:最后1天|月?[底末])/g, " every month on the last "],
  [/(?:(\d{4})年)?(\d\d?)月(\d\d?)[日号]/g, (_, year, month, day) => ` ${monthName(month)} ${day} ${year ?? ""} `],
  [/(\d+)个半小时/g, "$1.5小时"],
  [/半个?小时/g, "30分钟"],
  [/每[天日]/g, " daily "],
  [/每[隔个]?/g, "every "],
  [/后天/g, " day after tomorrow "],
  [/^(.+?)[以之]?后$/g, "in $1"],
  [/明天/g, " tomorrow "],
  [/今天/g, " today "],
  [/下个?/g, " next "],
  [/[、和]/g, ","],
  [/[的。]/g, " "],
];

/** Turns the Chinese phrases for a time into English ones. Anything else stays as it is. */
export function fromChinese(text: string): string {
  return PHRASES.reduce((english, [phrase, meaning]) => english.replace(phrase, meaning as string), text);
}

function weekday(name: string): string {
  return WEEKDAYS[Math.max(DIGITS.indexOf(name), 0)] as string;
}

function monthName(month: string): string {
  const isReal = Number(month) >= 1 && Number(month) <= 12;
  return isReal ? new Date(2000, Number(month) - 1).toLocaleString("en", { month: "long" }) : "月";
}

function toDigits(numeral: string): string {
  const digits = numeral.replaceAll("两", "二").replace(/[^十]/g, (digit) => String(DIGITS.indexOf(digit)));
  return digits.replace(/^(\d?)十(\d?)$/, (_, tens, ones) => `${tens || 1}${ones || 0}`);
}

function toTime(_: string, part = "", named = "", afterColon?: string, afterHour = "0"): string {
  const hour = Number(named);
  const minute = afterColon ?? (afterHour === "半" ? "30" : afterHour.padStart(2, "0"));
  // The small hours belong to the next day, which the English words know.
  if (part === "晚上" && (hour < 6 || hour === 12)) return ` ${hour}:${minute} night `;
  if (part === "凌晨" && hour === 12) return ` 0:${minute} `;

  const isLate = ["下午", "傍晚", "晚上"].includes(part) || (part === "中午" && hour < 6);
  return ` ${hour + (isLate && hour < 12 ? 12 : 0)}:${minute} `;
}
