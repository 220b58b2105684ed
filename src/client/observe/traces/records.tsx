import type { ReactNode } from "react";
import type { LogRecord } from "../../../protocol/traces.ts";
import { language } from "../../text/translate.ts";

const TONES = { info: "text-muted", warn: "text-ink", error: "text-danger" };

export function Records({ records }: { records: LogRecord[] }): ReactNode {
  return (
    <ol className="divide-y text-sm">
      {records.map((record, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: records have no id, and are only ever added to
        <li key={index}>
          <details>
            <summary className="flex cursor-pointer flex-wrap items-baseline gap-x-3 py-2">
              <time className="text-faint text-xs tabular-nums">
                {new Date(record.time).toLocaleString(language, { dateStyle: "medium", timeStyle: "medium" })}
              </time>
              <span className={`font-medium ${TONES[record.level]}`}>{String(record.msg ?? record.event)}</span>
              <code className="text-code text-muted">{[record.layer, record.result].filter(Boolean).join(": ")}</code>
            </summary>
            <pre className="wrap-anywhere mb-2 whitespace-pre-wrap rounded-lg bg-sunken p-3 text-code">
              {JSON.stringify(record, null, 2)}
            </pre>
          </details>
        </li>
      ))}
    </ol>
  );
}
