import { type KeyId, matchesKey } from "@earendil-works/pi-tui";
import { suspendJob } from "../../suspend.ts";
import { cycleMode } from "./modes.ts";
import { page } from "./panels.ts";
import { drawWhole } from "./rows.ts";
import type { Session } from "./session.ts";

export const KEYS: [string, string][] = [
  ["Enter", "send; during a turn, queue, and again to steer"],
  ["Ctrl-J, \\ Enter", "start a new line; also Shift-Enter or Alt-Enter"],
  ["@", "name a file; an image goes along with the message"],
  ["Tab", "complete a path"],
  ["↑ ↓", "earlier messages"],
  ["Esc", "stop the turn"],
  ["Shift-Tab", "the next mode"],
  ["Ctrl-O", "the conversation with every row expanded"],
  ["Ctrl-G", "write the message in $EDITOR"],
  ["Ctrl-C", "clear the message, stop the turn, or leave"],
  ["Ctrl-D", "leave"],
];

/** Returns false for a key that is the editor's. One who `onlyWatches` leaves with Ctrl-C, and the turn goes on. */
export function pressKey(session: Session, key: string, onlyWatches: boolean): boolean {
  const { stage, snapshot, isRunning, around } = session;
  const { composer } = stage;
  const { queue, resumesAt, waiting } = snapshot.conversation.state;
  const canStop = isRunning || waiting > 0 || resumesAt !== undefined;
  const queued = queue.at(-1);

  async function editMessage(): Promise<void> {
    composer.text = await session.edit(composer.text, "message.md");
  }

  function interrupt(): unknown {
    if (!composer.isEmpty) composer.clear();
    else if (onlyWatches) session.leave("SIGINT");
    else return isRunning && !around.isStopping ? session.stop() : session.leave();
    return undefined;
  }

  const bindings: [KeyId, boolean, () => unknown][] = [
    ["escape", canStop && !composer.isCompleting, () => session.stop()],
    ["ctrl+c", true, interrupt],
    ["ctrl+d", composer.isEmpty, () => session.leave()],
    ["ctrl+z", true, suspendJob],
    ["shift+tab", true, () => cycleMode(session)],
    ["ctrl+g", true, editMessage],
    ["ctrl+o", true, () => stage.ask(page("Expanded", (width) => drawWhole(session.snapshot, width), "end"))],
    ["up", composer.isEmpty && queued !== undefined, () => queued && session.takeBack(queued.id)],
  ];
  const action = bindings.find(([name, applies]) => applies && matchesKey(key, name))?.[2];
  if (action) session.attempt(action);
  return action !== undefined;
}
