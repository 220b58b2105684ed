import pino from "pino";
import type { LogRecord } from "../../../protocol/traces.ts";
import type { Home } from "../home.ts";
import { type Fields, screen } from "../redact.ts";
import { CaptureFolder } from "./capture.ts";
import { appendToLog } from "./files.ts";

const BATCH_MS = 250;

const OPTIONS: pino.LoggerOptions = {
  base: { pid: process.pid },
  timestamp: false,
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
  /** Puts off work that makes records until the batch is written. They keep their order, and get this time. */
  later(work: () => void): void;
  flush(): void;
}

/** Records hold ids, names and figures, never content. A warning or an error is written at once, the rest in batches. */
export function openLog(home: Home): OpenLog {
  const capture = new CaptureFolder(home);
  const lines: string[] = [];
  // pino's own destination holds its file open, and would go on writing to one that another process has rotated away.
  const logger = pino(OPTIONS, { write: (line) => void lines.push(line) });
  const waiting: { at: number; work(): void }[] = [];
  let findContext: (fields: Fields) => Fields | undefined = () => undefined;
  let timer: NodeJS.Timeout | undefined;
  /** Set while a batch is being made. */
  let time: string | undefined;

  function later(work: () => void): void {
    if (waiting.push({ at: Date.now(), work }) > 1) return;
    timer = setTimeout(flush, BATCH_MS).unref();
    process.on("exit", flush);
  }

  function flush(): void {
    clearTimeout(timer);
    process.off("exit", flush);

    try {
      for (const { at, work } of waiting.splice(0)) {
        time = new Date(at).toISOString();
        work();
      }
      if (lines.length > 0) appendToLog(home, lines.splice(0).join(""));
    } catch {
      // The log is not a safeguard: a full disk must surface where the store is written, not here.
    }
    time = undefined;
  }

  function format(level: LogRecord["level"], fields: Fields, msg: string | undefined): void {
    const { kept, withheld } = screen({ event: "log", ...findContext(fields), ...fields });
    logger[level]({ time, ...kept, msg, withheld: withheld && Object.keys(withheld) });
    if (withheld) capture.write(() => ({ time, level, pid: process.pid, ...kept, msg, content: withheld }));
  }

  function writer(level: LogRecord["level"]): Write {
    return (fields, msg) => {
      if (time) return format(level, fields, msg);

      later(() => format(level, fields, msg));
      if (level !== "info") flush();
    };
  }

  return {
    ...{ info: writer("info"), warn: writer("warn"), error: writer("error"), capture, later, flush },
    setContext(find) {
      findContext = find;
    },
  };
}
