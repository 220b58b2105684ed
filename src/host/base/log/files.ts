import { join } from "node:path";
import type { Home } from "../home.ts";
import { appendRotating, listRotated, type RotationLimits } from "./rotating-file.ts";

const LIMITS: RotationLimits = { fileBytes: 5 * 2 ** 20, keptBytes: 30 * 2 ** 20 };

export function currentLog({ logs }: Pick<Home, "logs">): string {
  return join(logs, "belay.log");
}

/** The latest first. */
export function rotatedLogs(home: Pick<Home, "logs">): string[] {
  return listRotated(currentLog(home));
}

export function appendToLog(home: Pick<Home, "logs">, lines: string, limits = LIMITS): void {
  appendRotating(currentLog(home), lines, limits);
}
