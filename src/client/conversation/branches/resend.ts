import { call } from "../../state/connection/api.ts";
import { randomId } from "../../state/connection/identity.ts";
import { useFollowed } from "../../state/followed.ts";
import { keep } from "../../state/kept.ts";
import { useSentCount } from "../../state/unsent.ts";
import { type Resend, rewriteKey, type TextMessage, useBranching } from "./state.ts";

/** Starts a new branch with `text`, or first asks what is to become of the files that the old one changed. */
export async function resend(message: TextMessage, text: string): Promise<void> {
  const runs = useFollowed.getState().snapshot?.runs ?? [];
  const turn = runs.find(({ askedIn }) => askedIn === message.id)?.turn;
  const order = { id: randomId(), message, text };

  if (turn && runs.some((run) => run.turn >= turn && run.changes?.total)) {
    useBranching.setState({ asking: { ...order, turn } });
  } else {
    await sendInPlace(order);
  }
}

export async function sendInPlace({ id, message, text }: Resend): Promise<void> {
  const { conversationId, content } = message;

  // A folder that the person has detached since stays detached.
  const attached = useFollowed.getState().snapshot?.conversation.extra.attachedDirs ?? [];
  const folders = content.attachedDirs?.filter((folder) => attached.includes(folder));

  const body = { id, text, files: content.attachedFiles, folders, replaces: message.id };
  await call("sendMessage", { params: { conversationId }, body });
  keep(rewriteKey(message), undefined);
  useBranching.setState({}, true);
  useSentCount.setState((count) => count + 1);
}
