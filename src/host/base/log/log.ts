import type { LogRecord } from "../../../protocol/traces.ts";
import type { Home } from "../home.ts";
import { type Fields, screen } from "../redact.ts";
import { type CaptureFolder, openCapture } from "./capture.ts";
import { appendToLog } from "./files.ts";

const BATCH_MS = 250;

/** The message is written as it is, so it must be a literal. Whatever varies goes in a field, and is screened. */
type Write = <Message extends string>(fields: Fields, message?: string extends Message ? never : Message) => void;

/** Its methods never throw. */
export type Log = Record<LogRecord["level"], Write>;

export interface OpenLog extends Log {
  capture: CaptureFolder;
  /** `find` adds what is known of the run that a record names. */
  setContext(find: (fields: Fields) => Fields | undefined): void;
  flush(): void;
}

/** Records hold ids, names and figures, never content. A warning or an error is written at once, the rest in batches. */
export function openLog(home: Home): OpenLog {
  const capture = openCapture(home);
  let findContext: (fields: Fields) => Fields | undefined = () => undefined;
  let waiting: (() => string)[] = [];
  let timer: NodeJS.Timeout | undefined;

  function format(level: LogRecord["level"], at: number, fields: Fields, msg?: string): string {
    const { kept, withheld } = screen(fields);
    const time = new Date(at).toISOString();
    const record = { time, level, pid: process.pid, event: "log", ...kept, msg };
    if (!withheld) return `${JSON.stringify(record)}\n`;

    capture.write(() => ({ ...record, content: withheld }));
    return `${JSON.stringify({ ...record, withheld: Object.keys(withheld) })}\n`;
  }

  function flush(): void {
    const batch = waiting;
    waiting = [];
    clearTimeout(timer);
    timer = undefined;
    process.off("exit", flush);
    try {
      if (batch.length > 0) appendToLog(home, batch.map((line) => line()).join(""));
    } catch {
      // The log is not a safeguard: a full disk must surface where the store is written, not here.
    }
  }

  function writer(level: LogRecord["level"]): Write {
    return (given, message) => {
      const at = Date.now();
      const context = findContext(given);
      waiting.push(() => format(level, at, { ...context, ...given }, message));
      if (level !== "info") return flush();
      if (timer) return;

      timer = setTimeout(flush, BATCH_MS).unref();
      process.on("exit", flush);
    };
  }

  return {
    info: writer("info"),
    warn: writer("warn"),
    error: writer("error"),
    capture,
    setContext(find) {
      findContext = find;
    },
    flush,
  };
}
