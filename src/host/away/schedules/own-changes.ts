import { basename } from "node:path";
import type { Receipt } from "../../../protocol/receipt.ts";
import type { StoredFiring } from "../../store/schedules.ts";
import type { FiringParts } from "./firings.ts";
import { readStamps } from "./watching.ts";

/** Gives the write that marks a run's own changes as seen, so that they do not set its schedule off again. */
export async function prepareToMarkSeen(parts: FiringParts, firing: StoredFiring): Promise<(() => void) | undefined> {
  const { store, conversations } = parts;
  const { scheduleId, conversationId } = firing;
  const { workspace, trigger, draft } = store.schedules.get(scheduleId) ?? {};
  if (!workspace || draft || trigger?.kind !== "watch" || !conversationId) return undefined;

  const receipt = await conversations.receipt(conversationId).catch(() => undefined);
  const stamps = await readStamps(workspace, trigger.glob).catch(() => undefined);
  if (!receipt || !stamps) return undefined;

  const named = store.ledger.list({ conversationId }).map(({ target }) => target);
  const own = findOwnChanges(receipt, named, await wasEcho(parts, firing));
  return () => {
    const others = Object.entries(store.schedules.seen(scheduleId) ?? {}).filter(([path]) => !own.includes(path));
    const updated = Object.entries(stamps).filter(([path]) => own.includes(path));
    store.schedules.setSeen(scheduleId, Object.fromEntries([...others, ...updated]));
  };
}

/**
 * The changes that a run made itself. A file that arrives while a command runs is in the run's receipt too. So a new
 * file counts as the run's only if a call named it, unless the run itself was set off by such a file, which would loop.
 */
function findOwnChanges({ files }: Receipt, named: string[], takesAll: boolean): string[] {
  const isNamed = (path: string): boolean => named.some((text) => text.includes(basename(path)));
  return files.filter(({ kind, path }) => takesAll || kind !== "added" || isNamed(path)).map(({ path }) => path);
}

/** Whether this firing was set off by a file that appeared during the commands of the one before. */
async function wasEcho({ store, conversations }: FiringParts, firing: StoredFiring): Promise<boolean> {
  const before = store.firings.history(firing.scheduleId).find(({ id }) => id < firing.id);
  if (firing.cause !== "files" || !before?.conversationId) return false;

  const earlier = await conversations.receipt(before.conversationId).catch(() => undefined);
  const added = earlier?.files.filter(({ kind }) => kind === "added") ?? [];
  return added.some(({ path }) => firing.data?.includes(JSON.stringify(path)));
}
