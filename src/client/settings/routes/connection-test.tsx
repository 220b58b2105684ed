import { CircleCheck } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { ConnectionTest } from "../../../protocol/models.ts";
import { Button, Spinner } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { t } from "../../text/translate.ts";
import { useChange } from "../confirming.tsx";

/** The button, with `children` beside it, and what came of it below. */
export function ConnectionTester({ routeId, children }: { routeId: string; children: ReactNode }): ReactNode {
  const [results, setResults] = useState<ConnectionTest[]>([]);
  const testing = useChange();

  async function test(): Promise<void> {
    setResults([]);
    setResults(await call("testRoute", { params: { routeId }, body: {} }));
  }

  return (
    <div>
      <div className="flex flex-wrap items-center gap-2">
        <Button title={t("routes.test.hint")} disabled={testing.busy} onClick={() => testing.run(test)}>
          {testing.busy && <Spinner />}
          {t("routes.test.run")}
        </Button>
        {children}
      </div>
      <div aria-live="polite" className="*:mt-2">
        <FailureNotice failure={testing.failure} />
        {results.map((result) => (
          <Result key={result.account ?? ""} result={result} />
        ))}
      </div>
    </div>
  );
}

function Result({ result: { account, model, durationMs, failure } }: { result: ConnectionTest }): ReactNode {
  const whose = account ? `${account}: ` : "";
  if (failure) return <FailureNotice failure={failure} title={account ?? undefined} />;

  return (
    <p className="flex items-center gap-2 text-sm wrap-anywhere">
      <CircleCheck className="text-accent" />
      {whose + t("routes.test.passed", { model, milliseconds: durationMs })}
    </p>
  );
}
