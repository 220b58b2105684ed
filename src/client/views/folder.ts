import type { Extra } from "../../protocol/conversations.ts";

/** The person's folder that a conversation is about, also where it works on a copy. Undefined for one of its own. */
export function pickedFolder({ workspace, ownWorkspace, draft }: Extra): string | undefined {
  if (draft?.copy) return draft.folder + workspace.slice(draft.copy.length);
  return ownWorkspace ? undefined : workspace;
}
