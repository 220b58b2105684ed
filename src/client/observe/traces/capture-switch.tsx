import { type ReactNode, useState } from "react";
import type { Capture } from "../../../protocol/traces.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { Switch } from "../../controls/switch.tsx";
import { call } from "../../state/connection/api.ts";
import { protocol } from "../../state/connection/protocol.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { language, t } from "../../text/translate.ts";

const loadCapture = (): Promise<Capture> => call("getCapture");

export function CaptureSwitch(): ReactNode {
  const [changes, setChanges] = useState(0);
  const { value, failure } = useLoaded(loadCapture, changes);
  const action = useAction();
  const until =
    value?.until && new Date(value.until).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });

  async function change(on: boolean): Promise<void> {
    await call("setCapture", { body: { hours: on ? protocol.captureHours : null } });
    setChanges(changes + 1);
  }

  return (
    <div className="space-y-1 border-t pt-4">
      <div className="flex items-center gap-3 font-medium text-sm">
        {t("traces.capture.label")}
        <Switch label={t("traces.capture.label")} on={Boolean(until)} onChange={(on) => action.run(() => change(on))} />
      </div>
      <p className="text-faint text-xs">
        {until ? t("traces.capture.on", { until }) : t("traces.capture.off", { hours: protocol.captureHours })}
      </p>
      <FailureNotice failure={action.failure ?? failure} />
    </div>
  );
}
