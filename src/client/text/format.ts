import { useHost } from "../state/host.ts";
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

export function formatCount(count: number): string {
  return count.toLocaleString(language, { notation: "compact", maximumFractionDigits: 0 });
}

/** Writes the person's home as `~`. */
export function shortPath(path: string): string {
  const home = useHost.getState().status?.userHome;
  const inHome = home && path.startsWith(home) && /^([/\\]|$)/.test(path.slice(home.length));
  return inHome ? `~${path.slice(home.length)}` : path;
}

export function folderName(path: string): string {
  return path.split(/[/\\]/).findLast(Boolean) ?? path;
}
