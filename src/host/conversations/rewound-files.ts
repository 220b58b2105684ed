import type { ConversationId } from "../../protocol/ids.ts";
import type { Reversal } from "../broker/checkpoints/checkpoints.ts";
import type { Store } from "../store/store.ts";

const MAX_NAMED_FILES = 30;

/**
 * Notes on each run, of every branch, which of its changes are no longer on the disk. A rewind takes a file back to how
 * it stood at some moment: what runs did later is gone, and what they did earlier is as it was then.
 */
export function markRewound(store: Store, id: ConversationId, reversal: Reversal, restored: string[]): void {
  if (restored.length === 0) return;

  const events = store.events.ofTypes(id, ["rewind.started", "changes.rewound"]);
  const moment =
    "fromSeq" in reversal
      ? reversal.fromSeq
      : (events.find((event) => event.type === "rewind.started" && event.rewind.id === reversal.rewindId)?.seq ?? 0);
  const only = "fromSeq" in reversal && reversal.onlyThose ? reversal.expected : undefined;
  const marksThen = new Map(
    events.flatMap((event) =>
      event.type === "changes.rewound" && event.seq < moment ? [[event.runId, event.paths]] : [],
    ),
  );
  const touched = new Set(restored);

  for (const { id: runId, turn, seq, changes, rewound = [] } of store.runs.ofConversation(id)) {
    if (only && !only.includes(runId)) continue;

    const isGone = (path: string): boolean | undefined =>
      touched.has(path) ? seq >= moment || marksThen.get(runId)?.includes(path) : rewound.includes(path);
    const paths = changes?.files.map(({ path }) => path).filter(isGone) ?? [];
    if (paths.join("\0") !== rewound.join("\0"))
      store.append({ conversationId: id, runId, turn }, { type: "changes.rewound", paths });
  }
}

/** For a run that is about to start. On another branch the agent remembers changes, and not that they were taken back. */
export function notesOfRewoundFiles(store: Store, id: ConversationId): string[] {
  const last = store.runs.last(id);
  if (!last || store.events.ofTypes(id, ["branch.changed"], last.seq).length === 0) return [];

  const gone = new Set<string>();
  for (const { changes, rewound } of store.runs.spanning(id, 0, Number.MAX_SAFE_INTEGER)) {
    for (const { path } of changes?.files ?? []) {
      if (rewound?.includes(path)) gone.add(path);
      else gone.delete(path);
    }
  }
  if (gone.size === 0) return [];
  return [
    `A rewind has taken back your changes to these files: ${nameFiles([...gone])}. Read them again before you rely on them.`,
  ];
}

export function nameFiles(paths: string[]): string {
  return paths.slice(0, MAX_NAMED_FILES).join(", ") + (paths.length > MAX_NAMED_FILES ? ", …" : "");
}
