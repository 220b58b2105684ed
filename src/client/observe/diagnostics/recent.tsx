import { RefreshCw } from "lucide-react";
import { type ReactNode, useState } from "react";
import { groupRepeats } from "../../../protocol/diagnostic-groups.ts";
import type { Diagnostic } from "../../../protocol/diagnostics.ts";
import type { Layer } from "../../../protocol/failure.ts";
import { Button, IconButton } from "../../controls/button.tsx";
import { Segments } from "../../controls/fields.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useHost } from "../../state/host.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { Entry, keyOf } from "./entry.tsx";

const SEVERITIES = ["all", "error", "warning"] as const;
const PAGE = 30;

const load = () => call("listDiagnostics", { query: {} });

export function Recent(): ReactNode {
  const [refreshes, setRefreshes] = useState(0);
  // It changes when a run starts or ends, and when a conversation is deleted.
  const runs = useHost(({ conversations }) => conversations?.map(({ status }) => status[0]).join(""));
  const { value, failure } = useLoaded(load, `${refreshes} ${runs}`);

  return (
    <section aria-label={t("diagnostics.recent.title")} className="space-y-3">
      <div className="flex items-center justify-between">
        <h2 className="font-semibold text-sm">{t("diagnostics.recent.title")}</h2>
        <IconButton label={t("diagnostics.recent.refresh")} onClick={() => setRefreshes(refreshes + 1)}>
          <RefreshCw />
        </IconButton>
      </div>
      <FailureNotice failure={failure} />
      {value ? <Filtered diagnostics={value} /> : !failure && <Loading />}
    </section>
  );
}

function Filtered({ diagnostics }: { diagnostics: Diagnostic[] }): ReactNode {
  const [severity, setSeverity] = useState<(typeof SEVERITIES)[number]>("all");
  const [layer, setLayer] = useState<Layer | "">("");
  const [shown, setShown] = useState(PAGE);
  if (diagnostics.length === 0) return <Empty text={t("diagnostics.recent.none")} />;

  const severe = diagnostics.filter((one) => severity === "all" || one.severity === severity);
  const groups = groupRepeats(severe.filter((one) => !layer || one.layer === layer));
  const layers = new Set([...diagnostics.map((one) => one.layer), ...(layer ? [layer] : [])]);

  return (
    <>
      <div className="flex flex-wrap justify-between gap-2">
        <Segments<typeof severity>
          label={t("diagnostics.recent.severity")}
          value={severity}
          options={SEVERITIES.map((value) => ({ value, label: t(`diagnostics.recent.${value}`) }))}
          onChange={setSeverity}
        />
        <select
          aria-label={t("diagnostics.recent.layer")}
          className="input w-auto"
          value={layer}
          onChange={(event) => setLayer(event.target.value as Layer | "")}
        >
          <option value="">{t("diagnostics.recent.allLayers")}</option>
          {[...layers].sort().map((value) => (
            <option key={value} value={value}>
              {`${t(`common.layer.${value}`)} (${severe.filter((one) => one.layer === value).length})`}
            </option>
          ))}
        </select>
      </div>

      {groups.length === 0 ? (
        <Empty text={t("diagnostics.recent.noneMatch")} />
      ) : (
        <ul className="divide-y rounded-xl border bg-surface">
          {groups.slice(0, shown).map((repeats) => (
            <li key={keyOf(repeats[0])} className="px-4 pt-3.5 pb-2.5">
              <Entry repeats={repeats} />
            </li>
          ))}
        </ul>
      )}
      {groups.length > shown && (
        <Button onClick={() => setShown(shown + PAGE)}>
          {t("diagnostics.recent.more", { count: Math.min(PAGE, groups.length - shown) })}
        </Button>
      )}
    </>
  );
}
