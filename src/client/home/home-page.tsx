import { type ReactNode, useEffect } from "react";
import type { Status } from "../../protocol/api.ts";
import { isReady } from "../agents/agent-notes.tsx";
import { Logo } from "../controls/placeholders.tsx";
import { Page } from "../shell/page.tsx";
import { refreshStatus } from "../state/host.ts";
import { t } from "../text/translate.ts";
import { FirstRun, TourLink } from "./first-run.tsx";
import { NewConversation } from "./new-conversation.tsx";
import { Unfinished } from "./unfinished.tsx";

export function HomePage({ status }: { status: Status }): ReactNode {
  const ready = status.agents.find((agent) => isReady(agent, status.routes));

  // The recent folders change with each new conversation.
  useEffect(() => void refreshStatus(), []);

  return (
    <Page>
      <div className="flex min-h-0 flex-1 overflow-y-auto">
        <div className="column my-auto max-w-184 pt-4 pb-[12dvh]">
          <div className="mb-8 flex flex-col items-center text-center">
            <Logo className="mb-5 size-11" />
            <h1 className="font-semibold text-2xl tracking-tight">{t(ready ? "home.title" : "home.welcome")}</h1>
            <p className="mt-2 max-w-md text-balance text-muted">{t(ready ? "home.subtitle" : "home.welcomeText")}</p>
          </div>
          {ready ? <NewConversation status={status} firstAgent={ready} /> : <FirstRun />}
          {ready && <TourLink />}
          <Unfinished />
        </div>
      </div>
    </Page>
  );
}
