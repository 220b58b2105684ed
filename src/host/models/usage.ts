import type { ConversationId } from "../../protocol/ids.ts";
import type { Cost } from "../../protocol/route-config.ts";
import type { BudgetState, ConversationUsage, Tokens, UsageReport } from "../../protocol/usage.ts";
import type { Settings } from "../base/config/settings.ts";
import { dayOf } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { findOverrun, readBudgets, renewSpent } from "./budgets.ts";
import type { Models } from "./models.ts";

/** Charges the requests that were made while their model had no price, once the person has given it one. */
export async function priceEarlierRequests(store: Store, models: Models): Promise<void> {
  for (const { route, model } of store.requests.unpricedModels()) {
    const price = await models.typedPrice(route, model);
    if (!price) continue;

    store.transaction(() => {
      const byRun = Map.groupBy(store.requests.unpriced(route, model), (row) => `${row.conversationId} ${row.runId}`);
      for (const requests of byRun.values()) {
        const costs = requests.map((request) => ({ seq: request.seq, cost: costOf(request, price) }));
        const { conversationId, runId } = requests[0] as (typeof requests)[number];

        // Those of a deleted conversation have no events any more.
        if (!store.conversations.get(conversationId)) store.requests.setCosts(costs);
        else store.append({ conversationId, runId: runId ?? undefined }, { type: "usage.priced", costs });
      }
    });
  }
}

function costOf(tokens: Tokens, price: Required<Cost>): number {
  const kinds = ["input", "output", "cacheRead", "cacheWrite"] as const;
  return kinds.reduce((sum, kind) => sum + tokens[kind] * price[kind], 0) / 1_000_000;
}

export class UsageReports {
  readonly #store: Store;
  readonly #models: Models;
  readonly #settings: Settings;

  constructor(store: Store, models: Models, settings: Settings) {
    this.#store = store;
    this.#models = models;
    this.#settings = settings;
  }

  async report(days: number): Promise<UsageReport> {
    await priceEarlierRequests(this.#store, this.#models);
    const first = new Date();
    first.setDate(first.getDate() - days + 1);
    const from = dayOf(first.getTime());
    return { from, today: dayOf(Date.now()), rows: this.#store.requests.since(from) };
  }

  async ofConversation(id: ConversationId): Promise<ConversationUsage> {
    const store = this.#store;
    await priceEarlierRequests(store, this.#models);
    const budgets = readBudgets(store, this.#settings.current().budgets, store.conversation(id));
    const usage: ConversationUsage = { requests: [], compactions: [], budgets };

    const priced = store.events.ofTypes(id, ["usage.priced"]).flatMap(({ costs }) => costs);
    const laterCosts = new Map(priced.map(({ seq, cost }) => [seq, cost]));
    for (const event of store.events.ofTypes(id, ["llm/request", "context.compacted"])) {
      const { seq, at, turn, runId = null } = event;
      if (event.type === "llm/request") {
        const cost = laterCosts.get(seq) ?? event.attempt.cost;
        usage.requests.push({ ...event.attempt, cost, purpose: event.purpose, at, runId, turn });
      } else {
        usage.compactions.push({ at, tokensBefore: event.tokensBefore, tokensAfter: event.tokensAfter });
      }
    }
    return usage;
  }

  /** With the budgets and prices as they are now, which need not be those that paused it. */
  async budgetOf(id: ConversationId): Promise<BudgetState> {
    const store = this.#store;
    await priceEarlierRequests(store, this.#models);
    const { id: route, useModel } = store.conversation(id).extra.model;
    // A model that cannot be used says so when it is asked.
    const model = await this.#models.resolve(`${route}/${useModel}`, { checkOnly: true }).catch(() => undefined);
    return { hold: findOverrun(store, this.#settings.current().budgets, store.conversation(id), model) };
  }

  /** Lets a conversation go on past what holds it now. */
  async renew(id: ConversationId): Promise<void> {
    const store = this.#store;
    const { hold } = await this.budgetOf(id);
    if (!hold) return;

    store.transaction(() => {
      const uses = readBudgets(store, this.#settings.current().budgets, store.conversation(id));
      const renewal = hold.code === "BUDGET_UNPRICED" ? { unpriced: true } : renewSpent(uses);
      store.append({ conversationId: id }, { type: "budget.renewed", renewal });
    });
  }
}
