import { basename, matchesGlob } from "node:path";
import type { Effect } from "../../../protocol/effects.ts";
import type { StoredFiring } from "../../store/schedules.ts";
import type { FiringParts } from "./firings.ts";
import { changedAtOf, readStamps } from "./watching.ts";

/** What a run left behind sets its schedule off within this time, even where no file system tells of changes. */
const ECHO_MS = 5 * 60_000;

/**
 * Gives the write that marks a run's own changes as seen, so that they do not set its schedule off again. What a person
 * saves while a command runs is in the run's receipt too. So a change counts as the run's only if a call named the file,
 * unless the run itself was set off by an unnamed one, which would loop.
 */
export async function prepareToMarkSeen(parts: FiringParts, firing: StoredFiring): Promise<(() => void) | undefined> {
  const { store, conversations } = parts;
  const { scheduleId, conversationId } = firing;
  const { workspace, trigger, draft } = store.schedules.get(scheduleId) ?? {};
  if (!workspace || draft || trigger?.kind !== "watch" || !conversationId) return undefined;

  const receipt = await conversations.receipt(conversationId).catch(() => undefined);
  const stamps = await readStamps(workspace, trigger.glob).catch(() => undefined);
  if (!receipt || !stamps) return undefined;

  const calls = store.ledger.list({ conversationId });
  const takesAll = await wasEcho(parts, firing);
  const listed = new Set(receipt.files.map(({ path }) => path));

  function isOwn(path: string): boolean {
    if (takesAll) return listed.has(path) || listed.size < (receipt?.totalFiles ?? 0);
    const stamp = stamps?.[path];
    return listed.has(path) && (stamp ? wasNamed(path, calls, changedAtOf(stamp)) : wasRemoved(path, calls));
  }

  return () => {
    const others = Object.entries(store.schedules.seen(scheduleId) ?? {}).filter(([path]) => !isOwn(path));
    const updated = Object.entries(stamps).filter(([path]) => isOwn(path));
    store.schedules.setSeen(scheduleId, Object.fromEntries([...others, ...updated]));
  };
}

/** A call that had ended by then did not make the change. */
function wasNamed(path: string, calls: Effect[], changedAt: number): boolean {
  return calls.some(
    ({ target, settledAt }) => target.includes(basename(path)) && Math.floor(changedAt) <= (settledAt ?? Infinity),
  );
}

/** By a file tool, or by a command that names it or a pattern for it, as `mv scans/* done` does. */
function wasRemoved(path: string, calls: Effect[]): boolean {
  function covers(word: string): boolean {
    const pattern = word.replace(/^\.\/|\/$/g, "");
    return pattern !== "" && [`**/${pattern}`, `${pattern}/**`].some((glob) => matchesGlob(path, glob));
  }

  return calls.some(({ tool, target }) => {
    if (tool !== "bash") return target.includes(basename(path));
    const removals = target.match(/\b(?:rm|mv|unlink)\s[^;&|\n]*/g) ?? [];
    return removals.some((command) => {
      const [program, ...words] = command.split(/[\s"']+/).filter(Boolean);
      return command.includes(basename(path)) || (program === "mv" ? words.slice(0, -1) : words).some(covers);
    });
  });
}

/** Whether this firing was set off by a file that changed during the commands of the one before. */
async function wasEcho({ store, conversations }: FiringParts, firing: StoredFiring): Promise<boolean> {
  const before = store.firings.history(firing.scheduleId).find(({ id }) => id < firing.id)?.conversationId;
  if (firing.cause !== "files" || !before) return false;
  if (firing.dueAt - (store.conversations.get(before)?.updatedAt ?? 0) > ECHO_MS) return false;

  const earlier = await conversations.receipt(before).catch(() => undefined);
  if (!earlier) return false;
  const { files, totalFiles } = earlier;
  return files.length < totalFiles || files.some(({ path }) => firing.data?.includes(JSON.stringify(path)));
}
