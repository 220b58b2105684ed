import { Archive, ChevronRight, Hand, ShieldOff, WifiOff } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { FailureNotice } from "../controls/notice.tsx";
import { useHost, useOnline } from "../state/host.ts";
import { conversationPath, useOpenConversation, useOpenId } from "../state/navigation.ts";
import { t } from "../text/translate.ts";
import { useWords } from "../text/words.ts";
import { change } from "./list/actions.ts";

const BANNER = "flex items-center justify-center gap-2 border-b px-4 py-2 text-sm";

export function Banners(): ReactNode {
  const word = useWords();
  const online = useOnline();
  const status = useHost((host) => host.status);

  return (
    <>
      {!online && (
        <div role="alert" className={`${BANNER} bg-danger-soft`}>
          <WifiOff className="text-danger" />
          {t("connection.lost")}
        </div>
      )}
      {status?.sandbox.kind === "none" && (
        <div role="note" className={`${BANNER} bg-warning-soft`}>
          <ShieldOff className="text-warning" />
          <span>
            {t("connection.unconfined")}{" "}
            <span className="text-muted max-sm:hidden">{word(status.sandbox, "reason")}</span>
          </span>
        </div>
      )}
      {online && <WaitingElsewhere />}
      <Archived />
      {status?.configFailure && (
        <div className="column pt-3">
          <FailureNotice failure={status.configFailure} />
        </div>
      )}
    </>
  );
}

/** On a phone the list is out of sight, so this is the one tap that leads to an approval. */
function WaitingElsewhere(): ReactNode {
  const openId = useOpenId();
  const waiting = useHost(({ conversations }) =>
    conversations?.find(({ id, state }) => state.waiting > 0 && id !== openId),
  );
  // The inbox shows all that waits.
  const [path] = useLocation();
  if (!waiting || path === "/inbox") return null;

  return (
    <Link href={conversationPath(waiting)} className={`${BANNER} min-h-11 shrink-0 bg-warning-soft md:hidden`}>
      <Hand className="text-warning" />
      <span className="shrink-0 font-medium">{t("list.mark.waiting")}</span>
      <span className="flex-1 truncate text-muted">{waiting.name}</span>
      <ChevronRight />
    </Link>
  );
}

function Archived(): ReactNode {
  const conversation = useOpenConversation();
  if (!conversation?.extra.archived) return null;

  return (
    <div role="status" className={`${BANNER} bg-sunken text-muted`}>
      <Archive />
      {t("list.isArchived")}
      <button
        type="button"
        className="font-medium text-accent hover:underline"
        onClick={() => change(conversation, { archived: false })}
      >
        {t("list.unarchive")}
      </button>
    </div>
  );
}
