import type { Conversation } from "../../../protocol/conversations.ts";
import { MODE_LABELS, type Mode } from "../../../protocol/permission.ts";
import { choose } from "./panels.ts";
import type { Session } from "./session.ts";

export const YOLO_WARNING = "This conversation is in YOLO mode: the agent acts without asking. Shift-Tab leaves it.";
/** YOLO takes more than one stray key. */
const CYCLED_MODES: Mode[] = ["default", "auto_edit", "auto", "plan"];

export function cycledModes(session: Session): Mode[] {
  const agent = session.around.host?.agents.find(({ id }) => id === session.snapshot.conversation.type);
  return CYCLED_MODES.filter((mode) => agent?.modes.includes(mode) ?? true);
}

export async function cycleMode(session: Session): Promise<void> {
  const modes = cycledModes(session);
  const params = { conversationId: session.id };
  const { conversation } = await session.api.getConversation({ params, query: { limit: 1 } });
  const mode = modes[(modes.indexOf(conversation.extra.sessionMode) + 1) % modes.length];
  await session.api.changeConversation({ params, body: { mode } });
}

/** A script or a schedule may have set it. A turn that is going keeps the mode that it was given. */
export async function announceYolo(session: Session, { id, status }: Conversation): Promise<void> {
  session.stage.say(YOLO_WARNING, "red");
  if (status === "running") return;

  const { defaultMode } = await session.readHost();
  const mode = defaultMode === "yolo" ? "default" : defaultMode;
  const choices = [
    { key: "n", label: `go on in ${MODE_LABELS[mode]} mode`, answer: false },
    { key: "y", label: "stay in YOLO mode", answer: true },
  ];
  const stays = await session.stage.ask(choose("Stay in YOLO mode?", [], choices), undefined, true);
  if (!stays) await session.api.changeConversation({ params: { conversationId: id }, body: { mode } });
}
