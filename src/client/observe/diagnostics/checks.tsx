import { Download } from "lucide-react";
import type { ReactNode } from "react";
import { create } from "zustand";
import type { Check, DoctorReport } from "../../../protocol/diagnostics.ts";
import { Button, Spinner } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { saveFile } from "../../controls/save-file.ts";
import { call } from "../../state/connection/api.ts";
import { useAction } from "../../state/requests.ts";
import { formatTime } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { Entry, keyOf, StatusIcon } from "./entry.tsx";

/** It outlives the page, so that it is still there on the way back from a trace or from Settings. */
const useReport = create<DoctorReport | null>(() => null);

async function runChecks(): Promise<void> {
  useReport.setState(await call("runDoctor"), true);
}

async function saveBundle(): Promise<void> {
  const text = `${JSON.stringify(await call("makeSupportBundle"), null, 2)}\n`;
  saveFile(
    new Blob([text], { type: "application/json" }),
    `belay-support-${new Date().toISOString().slice(0, 10)}.json`,
  );
}

/** They run only when asked for, since they start the person's extensions and MCP servers. */
export function Checks(): ReactNode {
  const report = useReport();
  const checking = useAction();
  const saving = useAction();

  return (
    <section aria-label={t("diagnostics.checks.title")} className="space-y-2">
      <div className="divide-y rounded-xl border bg-surface text-sm">
        <div className="flex flex-wrap items-center gap-x-6 gap-y-3 p-4">
          <div role="status" className="min-w-52 flex-1 space-y-0.5">
            <h2 className="font-semibold">{report ? verdictOf(report) : t("diagnostics.checks.title")}</h2>
            <p className="text-muted">
              {report ? t("diagnostics.checks.at", { time: formatTime(report.at) }) : t("diagnostics.checks.intro")}
            </p>
          </div>
          <Button tone={report || checking.busy ? "plain" : "primary"} onClick={() => checking.run(runChecks)}>
            {checking.busy && <Spinner />}
            {t(`diagnostics.checks.${checking.busy ? "running" : report ? "again" : "run"}`)}
          </Button>
        </div>
        {report && (
          <ul className="divide-y">
            {report.checks.map((check) => (
              <Row key={check.name} check={check} />
            ))}
          </ul>
        )}
        <div className="flex flex-wrap items-center gap-x-6 py-2 pr-2 pl-4">
          <p className="min-w-52 flex-1 text-faint text-xs">{t("diagnostics.checks.bundleNote")}</p>
          <Button tone="quiet" shape="chip" onClick={() => saving.run(saveBundle)}>
            {saving.busy ? <Spinner /> : <Download />}
            {t("diagnostics.checks.bundle")}
          </Button>
        </div>
      </div>
      <FailureNotice failure={checking.failure ?? saving.failure} />
    </section>
  );
}

function verdictOf({ checks }: DoctorReport): string {
  const count = checks.filter(({ status }) => status === "error" || status === "warning").length;
  return count > 0
    ? t("diagnostics.checks.found", { count })
    : t("diagnostics.checks.passed", { count: checks.length });
}

function Row({ check }: { check: Check }): ReactNode {
  const word = useWords();
  const { name, status, diagnostics } = check;
  return (
    <li className="space-y-2.5 px-4 py-2.5">
      <div className="flex gap-2.5">
        <StatusIcon status={status} />
        <div className="min-w-0 flex-1 gap-3 sm:flex">
          <h3 className="w-28 shrink-0 font-medium">{t(`diagnostics.check.${name}`)}</h3>
          <p className="min-w-0 text-muted wrap-anywhere">{defuse(word(check, "summary"))}</p>
        </div>
      </div>
      {diagnostics.map((diagnostic) => (
        <div key={keyOf(diagnostic)} className="rounded-lg border bg-page px-3 pt-3 pb-1.5 sm:ml-6.5">
          <Entry repeats={[diagnostic]} />
        </div>
      ))}
    </li>
  );
}
