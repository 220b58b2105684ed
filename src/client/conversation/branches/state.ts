import { useCallback } from "react";
import { create } from "zustand";
import type { Junction } from "../../../protocol/conversations.ts";
import type { ConversationId, MessageId } from "../../../protocol/ids.ts";
import type { Message } from "../../../protocol/messages.ts";
import { call } from "../../state/connection/api.ts";
import { loadNewest, useFollowed } from "../../state/followed.ts";
import { useAbility } from "../../state/host.ts";
import { useLoaded } from "../../state/requests.ts";
import { useCanRewind } from "../../state/rewind.ts";
import { useIsSubagent } from "../../state/team.ts";
import { useSentCount } from "../../state/unsent.ts";
import { goToMessage } from "../target.ts";

export type TextMessage = Extract<Message, { type: "text" }>;

/** A message of the person's, to be sent in its own place. The id makes sending it twice harmless. */
export interface Resend {
  id: string;
  message: TextMessage;
  text: string;
}

interface Branching {
  /** Waits for the person's word on the files that the turns from `turn` on have changed. */
  asking?: Resend & { turn: number };
}

/** Kept outside the rows, which the virtual list unmounts. */
export const useBranching = create<Branching>(() => ({}));

/** Where the text of a message is kept while the person rewrites it. */
export function rewriteKey({ id }: TextMessage): string {
  return `rewrite.${id}`;
}

/** Whether the agent can branch at all. */
export function useHasBranches(): boolean {
  const agent = useFollowed(({ snapshot }) => snapshot?.conversation.type);
  const isSubagent = useIsSubagent();
  return useAbility("branch", agent) && !isSubagent;
}

/** Whether it can do so now. */
export function useCanBranch(): boolean {
  const idle = useCanRewind();
  return useHasBranches() && idle;
}

export function useJunctions(conversationId: ConversationId): Junction[] | undefined {
  const revision = useFollowed(({ branchRevision }) => branchRevision);
  const load = useCallback(() => call("listJunctions", { params: { conversationId } }), [conversationId]);
  return useLoaded(load, revision).value;
}

export async function switchBranch(
  conversationId: ConversationId,
  messageId: MessageId,
  summarise = false,
): Promise<void> {
  await call("switchBranch", { params: { conversationId }, body: { messageId, summarise } });
  await loadNewest();

  // The summary is written at the end, so that is where the reader waits for it.
  if (summarise) useSentCount.setState((count) => count + 1);
  else await goToMessage(messageId);
}
