import { lazy, type ReactNode, Suspense, useEffect } from "react";
import { Link } from "wouter";
import type { Status } from "../../protocol/api.ts";
import { needsAnswer, useInbox } from "../away/inbox/state.ts";
import { isReady } from "../composer/agents/agent-notes.tsx";
import { Logo } from "../controls/placeholders.tsx";
import { refreshStatus } from "../state/host.ts";
import { t } from "../text/translate.ts";
import { Page } from "../views/page.tsx";
import { FirstRun, TourLink } from "./first-run.tsx";
import { NewConversation } from "./new-conversation.tsx";

const InboxList = lazy(async () => ({ default: (await import("../away/inbox/inbox-list.tsx")).InboxList }));

const ROWS_SHOWN = 3;

export function HomePage({ status }: { status: Status }): ReactNode {
  const ready = status.agents.find((agent) => isReady(agent, status.routes));
  const { value: items = [] } = useInbox();
  // More than one card, or a few rows, would push the composer out of sight. A newer card never takes the place.
  const [card] = items.filter(needsAnswer).sort((one, other) => one.at - other.at);
  const shown = card ? [card] : items.slice(0, ROWS_SHOWN);

  // The recent folders change with each new conversation.
  useEffect(() => void refreshStatus(), []);

  return (
    <Page>
      <div className="flex min-h-0 flex-1 overflow-y-auto">
        <div className={`column my-auto max-w-184 pt-4 ${items.length > 0 ? "pb-6" : "pb-[12dvh]"}`}>
          {items.length > 0 && (
            <div className="mb-8 space-y-2">
              <Suspense>
                <InboxList items={shown} isBrief />
              </Suspense>
              {items.length > shown.length && (
                <Link href="/inbox" className="block px-1 text-accent text-sm hover:underline pointer-coarse:py-2">
                  {t("inbox.more", { count: items.length - shown.length })}
                </Link>
              )}
            </div>
          )}
          <div className={`flex flex-col items-center text-center ${items.length > 0 ? "mb-4" : "mb-8"}`}>
            {items.length === 0 && <Logo className="mb-5 size-11 short:hidden" />}
            <h1 className="font-semibold text-2xl tracking-tight">{t(ready ? "home.title" : "home.welcome")}</h1>
            {(items.length === 0 || !ready) && (
              <p className="mt-2 max-w-md text-balance text-muted">{t(ready ? "home.subtitle" : "home.welcomeText")}</p>
            )}
          </div>
          {ready ? <NewConversation status={status} firstAgent={ready} /> : <FirstRun />}
          {ready && <TourLink />}
        </div>
      </div>
    </Page>
  );
}
