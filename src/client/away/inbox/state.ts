import { useCallback } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { InboxItem } from "../../../protocol/inbox.ts";
import { isUnread } from "../../../protocol/reducer/conversation.ts";
import { call } from "../../state/connection/api.ts";
import { useHost } from "../../state/host.ts";
import { type Loaded, useLoaded } from "../../state/requests.ts";

function hasNews(conversation: Conversation): boolean {
  const { waiting, unresolved } = conversation.state;
  return waiting > 0 || unresolved > 0 || isUnread(conversation);
}

/** It is loaded again whenever the list of conversations shows that it may have changed. */
export function useInbox(): Loaded<InboxItem[]> {
  const revision = useHost(({ conversations = [], revisions }) => {
    const news = conversations.filter(hasNews).map(({ id, name, updatedAt }) => `${id} ${name} ${updatedAt}`);
    return [revisions.inbox, ...news].join();
  });
  return useLoaded(
    useCallback(() => call("listInbox"), []),
    revision,
  );
}

export function needsAnswer({ kind }: InboxItem): boolean {
  return kind === "approval" || kind === "question" || kind === "unknown";
}
