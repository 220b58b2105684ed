import { useCallback } from "react";
import { create } from "zustand";
import type { Conversation } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { call } from "./connection/api.ts";
import { useFollowed } from "./followed.ts";
import { useLoaded } from "./requests.ts";

/** The subagents that this page has heard of, by id. They are kept apart from the list of conversations. */
export const useSubagents = create<Record<string, Conversation>>(() => ({}));

export function leadIdOf({ id, extra }: Conversation): ConversationId {
  return extra.parent?.id ?? id;
}

export function hasTeam({ extra, state }: Conversation): boolean {
  return Boolean(extra.parent ?? state.subagents);
}

/** A reply may be older than a frame that overtook it. */
export function putSubagent(subagent: Conversation): void {
  const known = useSubagents.getState()[subagent.id];
  if (!known || known.updatedAt <= subagent.updatedAt) useSubagents.setState({ [subagent.id]: subagent });
}

/** Call it once for the conversation on screen. The socket keeps the team current from then on. */
export function useLoadedTeam(conversation: Conversation): Failure | undefined {
  const conversationId = leadIdOf(conversation);
  const load = useCallback(async () => {
    for (const one of await call("listSubagents", { params: { conversationId } })) putSubagent(one);
  }, [conversationId]);
  return useLoaded(load).failure;
}

export function useIsSubagent(): boolean {
  return useFollowed(({ snapshot }) => snapshot?.conversation.extra.parent !== undefined);
}
