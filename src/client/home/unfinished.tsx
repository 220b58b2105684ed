import { Play } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import type { Conversation } from "../../protocol/conversations.ts";
import { call } from "../connection/api.ts";
import { Button } from "../controls/button.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { conversationPath } from "../shell/navigation.ts";
import { useHost, useOnline } from "../state/host.ts";
import { useAction } from "../state/requests.ts";
import { shortPath } from "../text/format.ts";
import { t } from "../text/translate.ts";

/** The conversations that ended without the person's say. */
export function Unfinished(): ReactNode {
  const conversations = useHost((host) => host.conversations);
  const action = useAction();
  const disabled = !useOnline() || action.busy;

  const unfinished = conversations?.filter(({ state }) => ["interrupted", "paused"].includes(state.lastOutcome ?? ""));
  if (!unfinished?.length) return null;

  async function resume(conversation: Conversation): Promise<void> {
    await call("continueRun", { params: { conversationId: conversation.id } });
    navigate(conversationPath(conversation));
  }

  return (
    <section aria-label={t("home.unfinished.title")} className="mt-8 space-y-2">
      <h2 className="px-4 font-medium text-faint text-xs">{t("home.unfinished.title")}</h2>
      <ul className="max-h-56 divide-y overflow-y-auto rounded-xl border bg-surface">
        {unfinished.map((conversation) => (
          <li key={conversation.id} className="flex items-center gap-3 py-2 pr-2 pl-4">
            <Link href={conversationPath(conversation)} className="group min-w-0 flex-1">
              <span className="block truncate font-medium text-sm group-hover:underline">{conversation.name}</span>
              <span className="block truncate text-faint text-xs">{describe(conversation)}</span>
            </Link>
            <Button disabled={disabled} onClick={() => action.run(() => resume(conversation))}>
              <Play className="size-3.5" />
              {t("conversation.continue")}
            </Button>
          </li>
        ))}
      </ul>
      <FailureNotice failure={action.failure} />
    </section>
  );
}

function describe({ state, extra }: Conversation): string {
  const facts = [
    t(state.lastOutcome === "paused" ? "home.unfinished.paused" : "conversation.outcome.interrupted"),
    state.unresolved > 0 && t("home.unfinished.unknown", { count: state.unresolved }),
    extra.ownWorkspace ? t("common.ownFolder") : shortPath(extra.workspace),
  ];
  return facts.filter(Boolean).join(" · ");
}
