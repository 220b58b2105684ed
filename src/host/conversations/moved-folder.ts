import { existsSync } from "node:fs";
import { relative } from "node:path";
import { conflict } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { say } from "../../protocol/phrases/say.ts";
import { movePaths } from "../base/paths.ts";
import { enclosingWorkTree } from "../sandbox/boundary/folders.ts";
import { followMovedFolder } from "../store/relocation.ts";
import { carryMemory } from "../tools/memory/files.ts";
import type { ConversationParts } from "./conversations.ts";

/** Points a conversation at the place to which its folder has moved. */
export function followFolder(
  { home, store, runtimes, runner }: ConversationParts,
  id: ConversationId,
  workspace: string,
): Promise<void> {
  return runner.exclusively(id, () => {
    const conversation = store.conversation(id);
    const { workspace: old, ownWorkspace, attachedDirs, workTree } = conversation.extra;
    if (workspace === old) return;
    if (ownWorkspace) throw conflict(say("conversations.ownFolderMoves"));

    // The repository round it has come along if the old one is gone, or the folder has the same place in the new one.
    const top = workTree && enclosingWorkTree(home, workspace);
    const cameAlong =
      top && top !== workTree && (!existsSync(workTree) || relative(workTree, old) === relative(top, workspace));
    const moves = [{ from: [old], to: workspace }, ...(cameAlong ? [{ from: [workTree], to: top }] : [])];

    for (const move of moves) followMovedFolder(home, id, move);
    carryMemory(home, old, workspace);
    store.transaction(() => {
      const attached = attachedDirs && moves.reduce((folders, move) => movePaths(folders, move), attachedDirs);
      const { draft } = conversation.extra;
      const extra = {
        workspace,
        ...(draft && { draft: moves.reduce((moved, move) => movePaths(moved, move), draft) }),
        ...(attached && { attachedDirs: attached }),
        ...(cameAlong && { workTree: top }),
      };
      store.append({ conversationId: id }, { type: "conversation.changed", extra });
      const text = `The working folder has moved from ${old} to ${workspace}. Use the new paths.`;
      store.append({ conversationId: id }, { type: "note.added", text });
      runtimes.retire(conversation);
    });
  });
}
