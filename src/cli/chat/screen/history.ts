import type { Snapshot } from "../../../protocol/conversations.ts";
import type { Session } from "./session.ts";

const RECALLED_CONVERSATIONS = 4;

/** Up reaches back into the folder's last conversations, so no second record of what was typed is needed. */
export async function recallHistory(session: Session): Promise<void> {
  const query = { workspace: session.folder, limit: RECALLED_CONVERSATIONS };
  const earlier = (await session.api.listConversations({ query })).filter(({ id }) => id !== session.id).reverse();
  const pages = await Promise.all(
    earlier.map(({ id }) => session.api.getConversation({ params: { conversationId: id }, query: { limit: 100 } })),
  );
  if (!session.hasSpoken)
    session.stage.composer.remember(typedIn([...pages, session.snapshot].flatMap(({ messages }) => messages)));
}

export function typedIn(messages: Snapshot["messages"]): string[] {
  return messages.flatMap((message) =>
    message.type === "text" && message.position === "right" ? message.content.content : [],
  );
}
