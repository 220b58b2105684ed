import { lazy, type ReactNode, Suspense, useEffect } from "react";
import { Link, Route, Switch, useRoute } from "wouter";
import type { Status } from "../../protocol/api.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { Button, buttonClass } from "../controls/button.tsx";
import { Loading, Placeholder } from "../controls/placeholders.tsx";
import { HomePage } from "../home/home-page.tsx";
import { useRefused } from "../state/connection/api.ts";
import { readToken } from "../state/connection/identity.ts";
import { refreshHost, useHost } from "../state/host.ts";
import { t } from "../text/translate.ts";
import { useWords } from "../text/words.ts";
import { Page } from "../views/page.tsx";
import { Shell } from "./shell.tsx";

/** A second `import()` would take a task, for which React shows the fallback, and then holds it for 300 ms. */
function once<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loading: Promise<Module> | undefined;
  return () => {
    loading ??= load();
    return loading;
  };
}

const loadConversationPage = once(() => import("../conversation/conversation-page.tsx"));
const ConversationPage = lazy(async () => ({ default: (await loadConversationPage()).ConversationPage }));
const loadSettingsPage = once(() => import("../settings/settings-page.tsx"));
const SettingsPage = lazy(async () => ({ default: (await loadSettingsPage()).SettingsPage }));
const DiagnosticsPage = lazy(async () => ({
  default: (await import("../observe/diagnostics/diagnostics-page.tsx")).DiagnosticsPage,
}));
const ComparePage = lazy(async () => ({ default: (await import("../panel/drafts/compare-page.tsx")).ComparePage }));
const InboxPage = lazy(async () => ({ default: (await import("../away/inbox/inbox-page.tsx")).InboxPage }));
const SchedulesPage = lazy(async () => ({
  default: (await import("../away/schedules/schedules-page.tsx")).SchedulesPage,
}));
const TracePage = lazy(async () => ({ default: (await import("../observe/traces/trace-page.tsx")).TracePage }));
const UsagePage = lazy(async () => ({ default: (await import("../observe/usage/usage-page.tsx")).UsagePage }));

export function App(): ReactNode {
  const word = useWords();
  const refused = useRefused();
  const status = useHost((host) => host.status);
  const failure = useHost((host) => host.failure);
  // These two need no status, and matter most when it cannot be had.
  const [diagnosing] = useRoute(/^\/(diagnostics$|trace\/)/);

  if (refused || !readToken()) {
    return (
      <Placeholder title={t(refused ? "connection.wrongToken" : "connection.noToken")} text={t("connection.tokenHint")}>
        <code className="rounded-lg border bg-surface px-4 py-2 font-mono text-sm">belay serve</code>
      </Placeholder>
    );
  }

  if (!status && failure && !diagnosing) {
    return (
      <Placeholder title={word(failure, "message")} text={word(failure, "hint")}>
        <Button onClick={refreshHost}>{t("common.retry")}</Button>
        {failure.code !== "UNREACHABLE" && (
          <Link href="/diagnostics" className={buttonClass({ tone: "quiet" })}>
            {t("diagnostics.title")}
          </Link>
        )}
      </Placeholder>
    );
  }

  return (
    <Shell>
      <Suspense fallback={<Loading />}>
        <Switch>
          <Route path="/diagnostics">
            <DiagnosticsPage />
          </Route>
          <Route path="/trace/:id">{({ id }) => <TracePage key={id} id={id} />}</Route>
          <Route>{status ? <Pages status={status} /> : <Loading />}</Route>
        </Switch>
      </Suspense>
    </Shell>
  );
}

/** After the first page, so that a conversation opens at once, even if the server has just gone. */
function fetchAhead(): void {
  // If a reload cuts off an import of this many files, WebKit retries them without end, and the page hangs.
  if (navigator.vendor.startsWith("Apple")) return;
  setTimeout(() => Promise.allSettled([loadConversationPage(), loadSettingsPage()]));
}

function Pages({ status }: { status: Status }): ReactNode {
  useEffect(fetchAhead, []);

  return (
    <Switch>
      <Route path="/">
        <HomePage status={status} />
      </Route>
      <Route path="/conversation/:agent/:id">
        {({ id }) => <ConversationPage key={id} conversationId={id as ConversationId} status={status} />}
      </Route>
      <Route path="/compare/:id">{({ id }) => <ComparePage key={id} id={id} status={status} />}</Route>
      <Route path="/inbox">
        <InboxPage />
      </Route>
      <Route path="/schedules">
        <SchedulesPage status={status} />
      </Route>
      <Route path="/usage">
        <UsagePage />
      </Route>
      <Route path="/settings/:section?">{({ section }) => <SettingsPage section={section} status={status} />}</Route>
      <Route>
        <Page>
          <Placeholder title={t("common.noPage")}>
            <Link href="/" className={buttonClass()}>
              {t("common.goHome")}
            </Link>
          </Placeholder>
        </Page>
      </Route>
    </Switch>
  );
}
