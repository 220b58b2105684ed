import { type ComponentProps, type ReactNode, type SubmitEvent, useState } from "react";
import type { Spending } from "../../../protocol/config.ts";
import { Button } from "../../controls/button.tsx";
import { Field } from "../../controls/fields.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";

const SCOPES = ["conversation", "day"] as const;
const UNITS = ["dollars", "tokens"] as const;
const LIMITS = ["maxSteps", "maxIdenticalFailures", "maxRepeats"] as const;

const WHOLE = { min: 1, step: 1 };
const RANGES = { dollars: { min: 0.0001, step: "any" }, tokens: WHOLE };

export function SpendingForm({ spending }: { spending: Spending }): ReactNode {
  const [base, setBase] = useState(spending);
  const [typed, setTyped] = useState<Record<string, string>>({});
  const saving = useAction();
  const [saved, setSaved] = useState(false);
  const { budgets, limits } = base;

  const input = (name: string, stored: number | undefined): ComponentProps<"input"> => ({
    type: "number",
    name,
    value: typed[name] ?? stored ?? "",
    onChange: ({ target }) => setTyped({ ...typed, [name]: target.value }),
  });

  function save(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const read = (name: string): number | undefined => (form.get(name) ? Number(form.get(name)) : undefined);
    const budget = (scope: string) => ({ dollars: read(`${scope}.dollars`), tokens: read(`${scope}.tokens`) });
    const body = {
      budgets: { conversation: budget("conversation"), day: budget("day") },
      limits: {
        ...limits,
        maxSteps: Number(form.get("maxSteps")),
        maxIdenticalFailures: Number(form.get("maxIdenticalFailures")),
        maxRepeats: Number(form.get("maxRepeats")),
      },
    };

    void saving.run(async () => {
      setBase(await call("saveSpending", { body: { ...body, base } }));
      setTyped({});
      setSaved(true);
    });
  }

  return (
    <form onSubmit={save} onChange={() => setSaved(false)} className="space-y-4">
      <p className="text-muted text-sm">{t("usage.form.text")}</p>
      <div className="grid gap-4 sm:grid-cols-2">
        {SCOPES.flatMap((scope) =>
          UNITS.map((unit) => (
            <Field key={`${scope}.${unit}`} label={t(`usage.form.${scope}.${unit}`)}>
              {(control) => (
                <input
                  {...control}
                  {...RANGES[unit]}
                  {...input(`${scope}.${unit}`, budgets[scope][unit])}
                  placeholder={t("usage.form.noBudget")}
                />
              )}
            </Field>
          )),
        )}
        {LIMITS.map((name) => (
          <Field key={name} label={t(`usage.form.${name}`)}>
            {(control) => <input {...control} {...WHOLE} {...input(name, limits[name])} required />}
          </Field>
        ))}
      </div>
      <FailureNotice failure={saving.failure} />
      <div className="flex items-center gap-3">
        <Button type="submit" tone="primary" disabled={saving.busy}>
          {t("common.save")}
        </Button>
        <span role="status" className="text-muted text-sm">
          {saved && t("usage.form.saved")}
        </span>
      </div>
    </form>
  );
}
