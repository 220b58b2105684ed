import { CircleAlert, CirclePause, Clock, Hand } from "lucide-react";
import { memo, type ReactNode } from "react";
import { Link } from "wouter";
import type { Conversation } from "../../../protocol/conversations.ts";
import { isUnread } from "../../../protocol/reducer/conversation.ts";
import { Spinner } from "../../controls/button.tsx";
import { useOnline } from "../../state/host.ts";
import { conversationPath, useDrawer } from "../../state/navigation.ts";
import { t } from "../../text/translate.ts";
import { DraftTag } from "../../views/draft-marks.tsx";
import { commandsFor } from "./actions.ts";
import { CommandMenu } from "./command-menu.tsx";

const MARKS = {
  running: <Spinner />,
  waiting: <Hand className="size-3.5 text-warning" />,
  failed: <CircleAlert className="size-3.5 text-danger" />,
  interrupted: <CircleAlert className="size-3.5 text-warning" />,
  paused: <CirclePause className="size-3.5 text-warning" />,
  sleeping: <Clock className="size-3.5 text-faint" />,
  unread: <span className="m-1 block size-1.5 rounded-full bg-accent" />,
};

interface LinkProps {
  conversation: Conversation;
  current: boolean;
}

export const ConversationLink = memo(function ConversationLink({ conversation, current }: LinkProps): ReactNode {
  const mark = markOf(conversation, useOnline());

  return (
    <li className={`group flex items-center rounded-lg hover:bg-hover ${current ? "bg-hover" : "text-muted"}`}>
      <Link
        href={conversationPath(conversation)}
        aria-current={current ? "page" : undefined}
        title={conversation.name}
        onClick={() => useDrawer.setState(false)}
        className="flex h-8 min-w-0 flex-1 items-center gap-2 rounded-lg pl-2.5 text-sm pointer-coarse:h-11"
      >
        {mark ? (
          <span role="img" aria-label={t(`list.mark.${mark}`)} title={t(`list.mark.${mark}`)}>
            {MARKS[mark]}
          </span>
        ) : (
          <span className="w-3.5 shrink-0" />
        )}
        <span className="truncate">{conversation.name}</span>
        <DraftTag conversation={conversation} />
      </Link>

      <CommandMenu
        label={t("list.actions", { name: conversation.name })}
        className="opacity-0 group-focus-within:opacity-100 group-hover:opacity-100 data-popup-open:opacity-100 pointer-coarse:opacity-100"
        commands={commandsFor(conversation)}
      />
    </li>
  );
});

function markOf(conversation: Conversation, online: boolean): keyof typeof MARKS | undefined {
  const { status, state } = conversation;
  if (status === "running") return !online ? undefined : state.waiting > 0 ? "waiting" : "running";
  if (state.waiting + state.unresolved > 0) return "waiting";
  if (state.resumesAt !== undefined) return "sleeping";
  if (status === "error") return state.lastOutcome === "interrupted" ? "interrupted" : "failed";
  if (state.lastOutcome === "paused") return "paused";
  return isUnread(conversation) && state.lastOutcome !== "stopped" ? "unread" : undefined;
}
