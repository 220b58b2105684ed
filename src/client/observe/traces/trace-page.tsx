import { type ReactNode, useCallback } from "react";
import { Redirect } from "wouter";
import type { LogRecord } from "../../../protocol/traces.ts";
import { Loading, Placeholder } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { conversationPath } from "../../state/navigation.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { useWords } from "../../text/words.ts";
import { Page } from "../../views/page.tsx";
import { Records } from "./records.tsx";

/** `/trace/ID`. */
export function TracePage({ id }: { id: string }): ReactNode {
  const word = useWords();
  const { value, failure } = useLoaded(useCallback(() => resolve(id), [id]));
  if (typeof value === "string") return <Redirect replace to={value} />;

  if (!value) {
    return (
      <Page>
        {failure ? <Placeholder title={t("traces.notFound")} text={word(failure, "message")} /> : <Loading />}
      </Page>
    );
  }

  return (
    <Page title={t("traces.records")}>
      <div className="min-h-0 flex-1 overflow-y-auto">
        <div className="mx-auto max-w-3xl space-y-3 p-4">
          <p className="wrap-anywhere text-muted text-sm">{t("traces.recordsOf", { id })}</p>
          <Records records={value} />
        </div>
      </div>
    </Page>
  );
}

/** The address of its waterfall, or else its records. */
async function resolve(id: string): Promise<string | LogRecord[]> {
  const target = await call("findTrace", { params: { id } });
  if (target.kind === "log") return target.records;

  const { conversationId } = target;
  const { conversation } = await call("getConversation", { params: { conversationId }, query: { limit: 1 } });
  return `${conversationPath(conversation)}?trace${target.kind === "run" ? `=${target.runId}` : ""}`;
}
