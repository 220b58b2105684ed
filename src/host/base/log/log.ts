import pino, { type DestinationStream } from "pino";
import type { LogRecord } from "../../../protocol/traces.ts";
import type { Home } from "../home.ts";
import { type Fields, screen } from "../redact.ts";
import { CaptureFolder } from "./capture.ts";
import { appendToLog } from "./files.ts";

const BATCH_MS = 250;

const OPTIONS: pino.LoggerOptions = {
  base: { pid: process.pid },
  timestamp: pino.stdTimeFunctions.isoTime,
  formatters: { level: (level) => ({ level }) },
  // `screen` has already made an outline of it.
  serializers: { err: (outline: unknown) => outline },
};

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
  const capture = new CaptureFolder(home);
  const destination = openDestination(home);
  const logger = pino(OPTIONS, destination);
  let findContext: (fields: Fields) => Fields | undefined = () => undefined;

  function writer(level: LogRecord["level"]): Write {
    return (fields, msg) => {
      const { kept, withheld } = screen({ event: "log", ...findContext(fields), ...fields });
      logger[level]({ ...kept, msg, withheld: withheld && Object.keys(withheld) });

      if (level !== "info") destination.flush();
      if (withheld)
        capture.write(() => ({ time: new Date(), level, pid: process.pid, ...kept, msg, content: withheld }));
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
    flush: destination.flush,
  };
}

/** pino's own destination holds its file open, and would go on writing to one that another process has rotated away. */
function openDestination(home: Home): DestinationStream & { flush(): void } {
  let lines: string[] = [];
  let timer: NodeJS.Timeout | undefined;

  function write(line: string): void {
    if (lines.push(line) > 1) return;
    timer = setTimeout(flush, BATCH_MS).unref();
    process.on("exit", flush);
  }

  function flush(): void {
    clearTimeout(timer);
    process.off("exit", flush);
    try {
      if (lines.length > 0) appendToLog(home, lines.join(""));
    } catch {
      // The log is not a safeguard: a full disk must surface where the store is written, not here.
    }
    lines = [];
  }

  return { write, flush };
}
