import type { ReactNode } from "react";
import type { Patience } from "../../../protocol/models.ts";
import { Checkbox } from "../../controls/fields.tsx";
import { More, NumberField } from "../../controls/form.tsx";
import { nameFailure } from "../../text/failures.ts";
import { t } from "../../text/translate.ts";

const NUMBERS = [
  "maxRetries",
  "totalSeconds",
  "firstDelayMs",
  "longestDelayMs",
  "longestRetryAfterSeconds",
  "coolDownSeconds",
  "longestReplySeconds",
] as const;

/** The failures that are not retried unless the person says so. */
const OPTIONAL = ["AUTH", "BLOCKED", "INVALID_REQUEST"] as const;

interface PatienceProps {
  value: Patience;
  usual?: Patience;
  onChange(value: Patience): void;
}

export function PatienceFields({ value, usual, onChange }: PatienceProps): ReactNode {
  const { retry = {}, idleTimeoutSeconds } = value;
  const { alsoRetry = [], afterOutput = usual?.retry?.afterOutput ?? true } = retry;
  const set = (part: Patience["retry"]): void => onChange({ ...value, retry: { ...retry, ...part } });

  function tick(code: (typeof OPTIONAL)[number], on: boolean): void {
    const codes = on ? [...alsoRetry, code] : alsoRetry.filter((other) => other !== code);
    set({ alsoRetry: codes.length > 0 ? codes : undefined });
  }

  return (
    <More title={t("patience.title")}>
      <p className="text-faint text-xs">{t("patience.hint")}</p>
      <div className="grid gap-4 sm:grid-cols-2">
        {NUMBERS.map((key) => (
          <NumberField
            key={key}
            name={`patience.retry.${key}`}
            label={t(`patience.${key}`)}
            placeholder={String(usual?.retry?.[key] ?? "")}
            value={retry[key]}
            onChange={(number) => set({ [key]: number })}
          />
        ))}
        <NumberField
          name="patience.idleTimeoutSeconds"
          label={t("patience.idleTimeoutSeconds")}
          placeholder={String(usual?.idleTimeoutSeconds ?? "")}
          value={idleTimeoutSeconds}
          onChange={(seconds) => onChange({ ...value, idleTimeoutSeconds: seconds })}
        />
      </div>
      <Checkbox
        label={t("patience.afterOutput")}
        checked={afterOutput}
        onChange={(on) => set({ afterOutput: on === usual?.retry?.afterOutput ? undefined : on })}
      />
      <fieldset className="space-y-2">
        <legend className="text-muted">{t("patience.alsoRetry")}</legend>
        {OPTIONAL.filter((code) => !usual?.retry?.alsoRetry?.includes(code)).map((code) => (
          <Checkbox
            key={code}
            label={nameFailure(code)}
            checked={alsoRetry.includes(code)}
            onChange={(on) => tick(code, on)}
          />
        ))}
      </fieldset>
    </More>
  );
}
