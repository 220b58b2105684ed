import { type ReactNode, use, useCallback, useDeferredValue } from "react";
import type { TriggerInput } from "../../../protocol/schedules.ts";
import { Field, FormErrors, Segments } from "../../controls/fields.tsx";
import { call } from "../../state/connection/api.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords, wordFailure } from "../../text/words.ts";
import { describeTrigger, formatIn, OWN_ZONE } from "./wording.ts";

const BLANK = { time: { when: "" }, files: { watch: "" }, webhook: { webhook: true } } satisfies Record<
  string,
  TriggerInput
>;
const KINDS = ["time", "files", "webhook"] as const;
const EXAMPLES = ["weekdays", "hours", "weekly", "tomorrow"] as const;

interface TriggerProps {
  value: TriggerInput;
  onChange(value: TriggerInput): void;
}

export function TriggerField({ value, onChange }: TriggerProps): ReactNode {
  const { when, watch, timeZone = OWN_ZONE } = value;
  const kind = when !== undefined ? "time" : watch !== undefined ? "files" : "webhook";
  const isRefused = use(FormErrors).errors.has("trigger");

  return (
    <div className="space-y-3">
      <Segments
        label={t("schedules.trigger")}
        value={kind}
        options={KINDS.map((option) => ({ value: option, label: t(`schedules.kind.${option}`) }))}
        onChange={(picked) => onChange(BLANK[picked])}
      />
      {kind === "webhook" && <p className="text-muted text-sm">{t("schedules.webhookHint")}</p>}
      {kind === "files" && (
        <Field name="trigger" label={t("schedules.files")} hint={t("schedules.filesHint")}>
          {(control) => (
            <input
              {...control}
              required
              placeholder="scans/*.pdf"
              value={watch}
              onChange={({ target }) => onChange({ watch: target.value })}
            />
          )}
        </Field>
      )}
      {when !== undefined && (
        <>
          <div className="flex gap-3 max-sm:flex-col sm:*:first:flex-2">
            <Field name="trigger" label={t("schedules.when")}>
              {(control) => (
                <input
                  {...control}
                  required
                  placeholder={t("schedules.example.weekdays")}
                  value={when}
                  onChange={({ target }) => onChange({ when: target.value, timeZone })}
                />
              )}
            </Field>
            <Field label={t("schedules.zone")}>
              {(control) => (
                <select
                  {...control}
                  value={timeZone}
                  onChange={({ target }) => onChange({ when, timeZone: target.value })}
                >
                  {[...new Set([timeZone, "UTC", ...Intl.supportedValuesOf("timeZone")])].sort().map((zone) => (
                    <option key={zone}>{zone}</option>
                  ))}
                </select>
              )}
            </Field>
          </div>
          {when.trim() ? (
            !isRefused && <Preview when={when} timeZone={timeZone} />
          ) : (
            <div className="flex min-h-16 flex-wrap content-start gap-1.5">
              {EXAMPLES.map((example) => t(`schedules.example.${example}`)).map((words) => (
                <button
                  key={words}
                  type="button"
                  className="rounded-full border px-2.5 py-1 text-muted text-xs hover:bg-hover pointer-coarse:py-2"
                  onClick={() => onChange({ when: words, timeZone })}
                >
                  {words}
                </button>
              ))}
            </div>
          )}
        </>
      )}
    </div>
  );
}

/** Says back what the host has understood. */
function Preview({ when: typed, timeZone }: { when: string; timeZone: string }): ReactNode {
  const word = useWords();
  const when = useDeferredValue(typed);
  const { value, failure } = useLoaded(
    useCallback(() => call("previewTrigger", { body: { when, timeZone } }), [when, timeZone]),
  );

  return (
    <div role="status" className="min-h-16 rounded-lg bg-hover px-3 py-2 text-sm">
      {failure && <p className="text-muted wrap-anywhere">{defuse(wordFailure(failure, word))}</p>}
      {value && !failure && (
        <>
          <p className="font-medium">{describeTrigger(value.trigger)}</p>
          <ul aria-label={t("schedules.nextTimes")} className="text-muted">
            {value.nextTimes.map((at) => (
              <li key={at}>{formatIn(value.trigger, at)}</li>
            ))}
          </ul>
        </>
      )}
    </div>
  );
}
