import type { LogRecord } from "../../protocol/traces.ts";
import { exactLine } from "../terminal/text.ts";

/** One line each: the time, the level, the event or the message, and the other fields. */
export function formatRecords(records: LogRecord[]): string {
  const lines = records.map(({ time, level, event, msg, ...fields }) => {
    const pairs = Object.entries(fields).map(
      ([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`,
    );
    const title = [event !== "log" && event, msg].filter(Boolean).join(": ");
    return `${exactLine([time, level.padEnd(5), title, pairs.join(" ")].join("  "))}\n`;
  });
  return lines.join("");
}
