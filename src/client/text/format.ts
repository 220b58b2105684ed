import { language, t } from "./translate.ts";

export function formatDuration(durationMs: number): string {
  if (durationMs < 9950) return t("common.seconds", { seconds: (Math.max(durationMs, 100) / 1000).toFixed(1) });

  const seconds = Math.round(durationMs / 1000);
  if (seconds < 60) return t("common.seconds", { seconds });

  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return t("common.minutes", { minutes, seconds: seconds % 60 });
  return t("common.hours", { hours: Math.floor(minutes / 60), minutes: minutes % 60 });
}

export function formatTime(at: number): string {
  return new Date(at).toLocaleTimeString(language, { timeStyle: "short" });
}

/** Short only where that loses nothing: 128,000 is 128K, and 131,072 stays as it is. */
export function formatCount(count: number): string {
  const isRound = Number(count.toPrecision(3)) === count;
  return count.toLocaleString(language, isRound ? { notation: "compact", maximumSignificantDigits: 3 } : {});
}

export function folderName(path: string): string {
  return path.split(/[/\\]/).findLast(Boolean) ?? path;
}

/** With the date, unless it is today's. */
export function formatMoment(at: number, timeStyle: "short" | "medium" = "short"): string {
  const isToday = new Date(at).toDateString() === new Date().toDateString();
  return new Date(at).toLocaleString(language, { dateStyle: isToday ? undefined : "medium", timeStyle });
}

/** For a list: the time if it is today's, and otherwise the date, with the year only if it is another. */
export function formatBriefly(at: number): string {
  const [date, now] = [new Date(at), new Date()];
  if (date.toDateString() === now.toDateString()) return formatTime(at);

  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString(language, { year, month: "short", day: "numeric" });
}

/** Without the empty ones. A Chinese full stop brings its own space. */
export function joinSentences(sentences: unknown[]): string {
  const said = sentences.filter(Boolean).map(String);
  return said.reduce((text, next) => text + (/(?:^|[。！？])$/.test(text) ? "" : " ") + next, "");
}

/** With the weekday, and the year only if it is another. */
export function formatDay(at: number, timeZone?: string): string {
  const year = new Date(at).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const parts = { weekday: "short", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" } as const;
  return new Date(at).toLocaleString(language, { ...parts, year, timeZone });
}
