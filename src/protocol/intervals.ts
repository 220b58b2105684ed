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
