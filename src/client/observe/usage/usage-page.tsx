import { type ReactNode, useCallback, useState } from "react";
import type { UsageReport } from "../../../protocol/usage.ts";
import { sumOf } from "../../../protocol/usage-sums.ts";
import { Segments } from "../../controls/fields.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useStored } from "../../state/edits.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { Page } from "../../views/page.tsx";
import { Breakdown, Figures, Section } from "./breakdown.tsx";
import { DayChart, type Measure } from "./day-chart.tsx";
import { SpendingForm } from "./spending-form.tsx";

const PERIODS = [7, 30, 90];
const MEASURES: Measure[] = ["tokens", "cost"];

const loadSpending = () => call("getSpending");

export function UsagePage(): ReactNode {
  const [days, setDays] = useState(30);
  const [measure, setMeasure] = useState<Measure>("tokens");
  const report = useLoaded(useCallback(() => call("getUsage", { query: { days } }), [days]));
  const spending = useStored(loadSpending);

  return (
    <Page title={t("usage.title")}>
      <div className="min-h-0 flex-1 overflow-y-auto">
        <div className="column space-y-7 py-6">
          <div className="flex flex-wrap justify-between gap-2">
            <Segments
              label={t("usage.period")}
              value={String(days)}
              options={PERIODS.map((count) => ({ value: String(count), label: t("usage.days", { count }) }))}
              onChange={(value) => setDays(Number(value))}
            />
            <Segments<Measure>
              label={t("usage.measure")}
              value={measure}
              options={MEASURES.map((value) => ({ value, label: t(`usage.column.${value}`) }))}
              onChange={setMeasure}
            />
          </div>

          <FailureNotice failure={report.failure} />
          {report.value ? <Report report={report.value} measure={measure} /> : !report.failure && <Loading />}

          <Section title={t("usage.form.title")}>
            <FailureNotice failure={spending.failure} />
            {spending.value && <SpendingForm spending={spending.value} refresh={spending.refresh} />}
          </Section>
        </div>
      </div>
    </Page>
  );
}

function Report({ report, measure }: { report: UsageReport; measure: Measure }): ReactNode {
  if (report.rows.length === 0) return <Empty text={t("usage.noneInPeriod")} />;

  return (
    <>
      <Figures large usage={sumOf(report.rows)} columns={["tokens", "cost", "requests"]} />
      <Section title={t("usage.byDay")}>
        <DayChart report={report} measure={measure} />
      </Section>
      <Breakdown shares={report.rows} />
    </>
  );
}
