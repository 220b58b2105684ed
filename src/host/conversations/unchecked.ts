import { type ConversationId, newId, type OperationId } from "../../protocol/ids.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Home } from "../base/home.ts";
import { announceAlert } from "../run/alerts.ts";
import { drawBoundary } from "../sandbox/boundary/boundary.ts";
import { checkAfterCrash } from "../sandbox/protected-files/watch.ts";
import type { Store } from "../store/store.ts";
import type { Places } from "./places.ts";

/** Tells of the protected files that a dead process's command or job changed. Work that still goes on looks by itself. */
export async function reportUnchecked(home: Home, store: Store, places: Places, id: ConversationId): Promise<void> {
  const hasJobs = store.jobs.running().some(({ conversationId }) => conversationId === id);
  if (hasJobs || store.runs.last(id)?.outcome === null) return;

  const operationId = newId<OperationId>();
  const alert = await places.inside(id, () => checkAfterCrash(drawBoundary(home, store.conversation(id)), operationId));
  if (alert) announceAlert(store, id, { operationId, alert, when: say("sandbox.whenInterrupted") });
}
