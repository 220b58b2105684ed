import type { ReactNode } from "react";
import { Link } from "wouter";
import type { AgentInfo } from "../../../protocol/api.ts";
import type { RouteInfo } from "../../../protocol/models.ts";
import { Button, buttonClass } from "../../controls/button.tsx";
import { Notice } from "../../controls/notice.tsx";
import { isUsable, refreshStatus, useHost } from "../../state/host.ts";
import { joinSentences } from "../../text/format.ts";
import { language, t } from "../../text/translate.ts";
import { useWords } from "../../text/words.ts";
import { routesFor } from "./offer.ts";

export function isReady(agent: AgentInfo, routes: RouteInfo[]): boolean {
  return !agent.problem && (agent.ownModels || routesFor(agent, routes).some(isUsable));
}

/** What an agent that is not ready needs. */
export function AgentObstacle({ agent: { name, problem } }: { agent: AgentInfo }): ReactNode {
  const word = useWords();
  return (
    <Notice level="warning">
      <p className="font-medium">{problem ? word(problem, "message") : t("agents.noRoute", { name })}</p>
      <p className="pb-1">{problem ? word(problem, "hint") : t("agents.noRouteHint")}</p>
      {problem ? (
        <Button onClick={refreshStatus}>{t("agents.lookAgain")}</Button>
      ) : (
        <Link href="/settings/providers" className={buttonClass({})}>
          {t("home.setUp")}
        </Link>
      )}
    </Notice>
  );
}

/** Where the guarantee is weaker with an agent that runs its own tools. */
export function AgentCaveat({ agent: { name, ownTools } }: { agent: AgentInfo }): ReactNode {
  const unconfined = useHost(({ status }) => status?.sandbox.kind === "none");
  if (!ownTools) return null;

  const tools = new Intl.ListFormat(language).format(ownTools.neverAsk);
  const sentences = [
    t("agents.ownTools", { name }),
    tools && t("agents.neverAsk", { tools }),
    t(unconfined ? "agents.unconfined" : "agents.confined"),
    !unconfined && ownTools.sharesSignIn && t("agents.sharesSignIn"),
  ];
  return <>{joinSentences(sentences)}</>;
}
