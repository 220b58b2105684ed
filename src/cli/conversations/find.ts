import type { Host } from "../../host/host.ts";
import type { Api } from "../../protocol/api.ts";
import type { Conversation } from "../../protocol/conversations.ts";
import { usageError } from "../command.ts";

export function shortId(id: string): string {
  return id.slice(0, 8);
}

/** By its id, or enough of the start to tell it from the others. */
export function findByPrefix({ conversations }: Host, typed: string): Conversation {
  return pickByPrefix(conversations.list({ withSubagents: true }), typed);
}

export function pickByPrefix(conversations: Conversation[], typed: string): Conversation {
  const start = typed.trim().toLowerCase();
  const [match, ...others] = start ? conversations.filter(({ id }) => id.startsWith(start)) : [];
  if (!match) throw usageError(`There is no conversation "${typed}".`, '"belay conversations list" shows the ids.');
  if (others.length === 0) return match;
  throw usageError(
    `${others.length + 1} conversations begin with "${typed}".`,
    "Give more of the id; --json shows it all.",
  );
}

/** The one that is named, or else the folder's newest. The folder is looked for only then. */
export async function findNamedOrNewest(
  api: Api,
  typed: string | undefined,
  folder: () => string,
): Promise<Conversation> {
  if (typed !== undefined) return pickByPrefix(await api.listConversations({ query: {} }), typed);

  const workspace = folder();
  const [newest] = await api.listConversations({ query: { workspace } });
  if (!newest) throw usageError(`There is no conversation in ${workspace} yet.`, "Name one by its id.");
  return newest;
}
