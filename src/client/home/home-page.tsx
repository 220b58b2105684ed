import { lazy, type ReactNode, Suspense, useEffect } from "react";
import { Link } from "wouter";
import type { Status } from "../../protocol/api.ts";
import { isReady } from "../agents/agent-notes.tsx";
import { Logo } from "../controls/placeholders.tsx";
import { useInbox } from "../inbox/state.ts";
import { Page } from "../shell/page.tsx";
import { refreshStatus } from "../state/host.ts";
import { t } from "../text/translate.ts";
import { FirstRun, TourLink } from "./first-run.tsx";
import { NewConversation } from "./new-conversation.tsx";

const InboxList = lazy(async () => ({ default: (await import("../inbox/inbox-list.tsx")).InboxList }));

/** More would push the composer out of sight. */
const ITEMS_SHOWN = 3;

export function HomePage({ status }: { status: Status }): ReactNode {
  const ready = status.agents.find((agent) => isReady(agent, status.routes));
  const { value: items = [] } = useInbox();

  // The recent folders change with each new conversation.
  useEffect(() => void refreshStatus(), []);

  return (
    <Page>
      <div className="flex min-h-0 flex-1 overflow-y-auto">
        <div className="column my-auto max-w-184 pt-4 pb-[12dvh]">
          {items.length > 0 && (
            <div className="mb-10 space-y-2">
              <Suspense>
                <InboxList items={items.slice(0, ITEMS_SHOWN)} />
              </Suspense>
              {items.length > ITEMS_SHOWN && (
                <Link href="/inbox" className="block px-1 text-accent text-sm hover:underline">
                  {t("inbox.more", { count: items.length - ITEMS_SHOWN })}
                </Link>
              )}
            </div>
          )}
          <div className="mb-8 flex flex-col items-center text-center">
            {items.length === 0 && <Logo className="mb-5 size-11" />}
            <h1 className="font-semibold text-2xl tracking-tight">{t(ready ? "home.title" : "home.welcome")}</h1>
            <p className="mt-2 max-w-md text-balance text-muted">{t(ready ? "home.subtitle" : "home.welcomeText")}</p>
          </div>
          {ready ? <NewConversation status={status} firstAgent={ready} /> : <FirstRun />}
          {ready && <TourLink />}
        </div>
      </div>
    </Page>
  );
}
