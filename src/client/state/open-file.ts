import { create } from "zustand";
import type { ConversationId } from "../../protocol/ids.ts";
import { useFollowed } from "./followed.ts";
import { showPanel } from "./panel.ts";

/** The file that the Files tab shows, and the conversation in which it was opened. */
export const useOpenFile = create<{ conversationId?: ConversationId; path?: string }>(() => ({}));

/** Previews a file of the conversation on screen. The path is absolute, or relative to the workspace. */
export function openFile(path: string): void {
  useOpenFile.setState({ conversationId: useFollowed.getState().conversationId, path });
  showPanel("files");
}

export function closeFile(): void {
  useOpenFile.setState({}, true);
}
