import { join } from "node:path";
import pino, { type Logger } from "pino";
import type { Home } from "./home.ts";

export type Log = Pick<Logger, "info" | "warn" | "error">;

/** Records hold ids and causes, never keys, prompts or file contents. */
export function openLog(home: Home): Log {
  const file = pino.destination({ dest: join(home.logs, "belay.log"), sync: true, mode: 0o600, maxLength: 1 << 20 });
  // The log is not a safeguard: a full disk must surface where the store is written, not here.
  file.on("error", () => {});
  return pino({ base: { pid: process.pid } }, file);
}
