import type { AuditEntry } from "../../../protocol/audit.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Store } from "../../store/store.ts";

const OUTPUT_CHARS = 1000;

/** Every call on every branch, and every rewind, in the order in which they happened. */
export function readAudit(store: Store, id: ConversationId): AuditEntry[] {
  store.conversation(id);
  const entries: { seq: number; entry: AuditEntry }[] = [];

  for (const group of store.messages.toolGroups(id)) {
    if (group.type !== "tool_group") continue;
    const turn = (group.runId && store.runs.get(group.runId)?.turn) ?? 0;

    for (const { resultDisplay, ...call } of group.content) {
      const brief = { ...call, resultDisplay: resultDisplay.slice(0, OUTPUT_CHARS).toWellFormed() };
      const at = call.startedAt ?? call.endedAt ?? group.createdAt;
      entries.push({ seq: group.seq, entry: { kind: "call", at, turn, active: group.active, call: brief } });
    }
  }

  for (const { type, seq, at, rewind, restored } of store.events.ofTypes(id, ["rewind.done", "rewind.undone"])) {
    const { turn, what } = rewind;
    entries.push({
      seq,
      entry: { kind: "rewind", at, undone: type === "rewind.undone", rewind: { turn, what }, restored },
    });
  }

  return entries.sort((one, other) => one.seq - other.seq).map(({ entry }) => entry);
}
