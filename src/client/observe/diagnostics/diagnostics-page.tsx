import type { ReactNode } from "react";
import { t } from "../../text/translate.ts";
import { Page } from "../../views/page.tsx";
import { Checks } from "./checks.tsx";
import { Recent } from "./recent.tsx";

export function DiagnosticsPage(): ReactNode {
  return (
    <Page title={t("diagnostics.title")}>
      <div className="min-h-0 flex-1 overflow-y-auto">
        <div className="column space-y-7 py-6">
          <Checks />
          <Recent />
        </div>
      </div>
    </Page>
  );
}
