import { isWithin } from "../../host/base/paths.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Client } from "../client/client.ts";
import { usageError } from "../command.ts";
import { pickByPrefix } from "../conversations/find.ts";
import { findFolder } from "../run/begin.ts";

export interface DraftFlags {
  cwd?: string;
  json?: boolean;
  yes?: boolean;
}

/** The one that is named, or the folder's newest that holds work or, if `isApplied`, the one last applied to it. */
export async function findDraft(
  client: Client,
  typed: string | undefined,
  { cwd }: DraftFlags,
  isApplied: boolean,
): Promise<ConversationId> {
  const { api } = client;
  if (typed !== undefined) return pickByPrefix(await api.listConversations({ query: {} }), typed).id;

  const folder = findFolder(cwd, client);
  const [newest] = isApplied
    ? (await api.listConversations({ query: {} })).filter(
        ({ extra, state }) => extra.draft && state.draft?.canUndo && isWithin(extra.draft.folder, folder),
      )
    : await api.listDrafts({ query: { folder } });
  if (newest) return newest.id;

  if (isApplied) throw usageError(`No draft has been applied to ${folder}.`);
  throw usageError(`${folder} has no draft with changes.`, 'To start one: belay run --draft "the task"');
}
