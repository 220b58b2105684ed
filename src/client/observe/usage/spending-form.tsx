import type { ReactNode } from "react";
import type { Spending } from "../../../protocol/config.ts";
import { Form, NumberField, SaveRow } from "../../controls/form.tsx";
import { call } from "../../state/connection/api.ts";
import { useEdit } from "../../state/edits.ts";
import { t } from "../../text/translate.ts";

const SCOPES = ["conversation", "day"] as const;
const UNITS = ["dollars", "tokens"] as const;
const LIMITS = ["maxSteps", "maxIdenticalFailures", "maxRepeats"] as const;

export function SpendingForm({ spending, refresh }: { spending: Spending; refresh(): Promise<void> }): ReactNode {
  const edit = useEdit("spending", spending, {
    save: (draft, base) => call("saveSpending", { body: { ...draft, base } }),
    refresh,
  });
  const { budgets, limits } = edit.draft;

  return (
    <Form failure={edit.failure} onSubmit={edit.save} className="space-y-4">
      <p className="text-muted text-sm">{t("usage.form.text")}</p>
      <div className="grid gap-4 sm:grid-cols-2">
        {SCOPES.flatMap((scope) =>
          UNITS.map((unit) => (
            <NumberField
              key={`${scope}.${unit}`}
              name={`budgets.${scope}.${unit}`}
              label={t(`usage.form.${scope}.${unit}`)}
              placeholder={t("usage.form.noBudget")}
              value={budgets[scope][unit]}
              onChange={(most) =>
                edit.change({ budgets: { ...budgets, [scope]: { ...budgets[scope], [unit]: most } } })
              }
            />
          )),
        )}
        {LIMITS.map((key) => (
          <NumberField
            key={key}
            required
            name={`limits.${key}`}
            label={t(`usage.form.${key}`)}
            value={limits[key]}
            onChange={(most) => edit.change({ limits: { ...limits, [key]: most } })}
          />
        ))}
      </div>
      <SaveRow edit={edit} />
    </Form>
  );
}
