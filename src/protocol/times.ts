const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** In the largest unit that divides it. */
export function splitInterval(seconds: number): { count: number; unit: "day" | "hour" | "minute" | "second" } {
  const [unit, length] = UNITS.find(([, length]) => seconds % length === 0) ?? (["second", 1] as const);
  return { count: seconds / length, unit };
}

/** As in "Mon 2027-01-04 09:00", by default in this machine's zone. */
export function writeMoment(at: number, timeZone?: string): string {
  const weekday = new Date(at).toLocaleDateString("en", { timeZone, weekday: "short" });
  return `${weekday} ${new Date(at).toLocaleString("sv", { timeZone }).replace(/:00$/, "")}`;
}

export function listTimes({ nextTimes, timeZone }: { nextTimes: number[]; timeZone: string }): string {
  return `${nextTimes.map((at) => writeMoment(at, timeZone)).join(", ")} (${timeZone})`;
}
