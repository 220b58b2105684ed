import type { ConversationId } from "../../../protocol/ids.ts";
import type { ConversationUsage, UsageReport } from "../../../protocol/usage.ts";
import type { Settings } from "../../base/config/settings.ts";
import { dayOf } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { findOverruns } from "./budgets.ts";

export interface UsageReports {
  report(days: number): UsageReport;
  ofConversation(id: ConversationId): ConversationUsage;
  /** Lets a conversation go on past the budgets that hold it now. */
  renew(id: ConversationId): void;
}

export function createUsageReports(store: Store, settings: Settings): UsageReports {
  return {
    report(days) {
      const first = new Date();
      first.setDate(first.getDate() - days + 1);
      const from = dayOf(first.getTime());
      return { from, today: dayOf(Date.now()), rows: store.requests.since(from) };
    },

    ofConversation(id) {
      const usage: ConversationUsage = { requests: [], compactions: [] };
      for (const event of store.events.ofTypes(store.conversation(id).id, ["llm/request", "context.compacted"])) {
        const { at, runId = null } = event;
        if (event.type === "llm/request") usage.requests.push({ ...event.attempt, purpose: event.purpose, at, runId });
        else usage.compactions.push({ at, tokensBefore: event.tokensBefore, tokensAfter: event.tokensAfter });
      }
      return usage;
    },

    renew(id) {
      store.transaction(() => {
        const overruns = findOverruns(store, settings.current().budgets, store.conversation(id));
        const renewal = Object.assign({}, ...overruns.map((overrun) => overrun.renewal));
        if (store.runs.last(id)?.failure?.code === "BUDGET_UNPRICED") renewal.unpriced = true;
        store.append({ conversationId: id }, { type: "budget.renewed", renewal });
      });
    },
  };
}
