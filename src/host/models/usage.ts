import type { Conversation } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { totalTokens } from "../../protocol/reducer/usage.ts";
import type { Budgets, ConversationUsage, Renewal, Spent, UsageReport } from "../../protocol/usage.ts";
import type { Settings } from "../base/config/settings.ts";
import { dayOf } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { ResolvedModel } from "./models.ts";

const NOTHING: Spent = { dollars: 0, tokens: 0 };

/** Why no more may be spent, and the renewal that would allow it. */
interface Overrun {
  failure: Failure;
  renewal: Renewal;
}

export function findOverruns(
  store: Store,
  budgets: Budgets,
  { state }: Conversation,
  model?: ResolvedModel,
): Overrun[] {
  const { usage, renewal } = state;
  const overruns: Overrun[] = [];

  const own = { dollars: usage.cost, tokens: totalTokens(usage) };
  const ownExcess = describeExcess(budgets.conversation, own, renewal.conversation);
  if (ownExcess) overruns.push(spent(`This conversation has used ${ownExcess}.`, { conversation: own }));

  if (budgets.day.dollars || budgets.day.tokens) {
    const day = dayOf(Date.now());
    const today = store.requests.spentOn(day);
    const excess = describeExcess(budgets.day, today, renewal.day?.day === day ? renewal.day : undefined);
    if (excess) overruns.push(spent(`Today's conversations have used ${excess}.`, { day: { ...today, day } }));
  }

  // A fallback model with no price is noticed only once it has answered.
  const unseen = model?.priced === false || (model !== undefined && usage.unpriced > 0);
  if (unseen && !renewal.unpriced && (budgets.conversation.dollars || budgets.day.dollars)) overruns.push(UNPRICED);
  return overruns;
}

const UNPRICED: Overrun = {
  renewal: { unpriced: true },
  failure: {
    layer: "usage",
    code: "BUDGET_UNPRICED",
    message: "This conversation uses a model with no price, which the budget in dollars cannot count.",
    hint: 'Give the model a "cost" in the settings, or go on without counting it.',
  },
};

function spent(message: string, renewal: Renewal): Overrun {
  const hint = "Allow as much again, or raise the budget on the Usage page or in config.json.";
  return { renewal, failure: { layer: "usage", code: "BUDGET_SPENT", message, hint } };
}

function describeExcess(budget: Budgets["day"], used: Spent, renewedAt = NOTHING): string | undefined {
  for (const unit of ["dollars", "tokens"] as const) {
    const limit = (budget[unit] ?? Number.POSITIVE_INFINITY) + renewedAt[unit];
    if (used[unit] < limit) continue;

    return unit === "dollars"
      ? `${inDollars(used.dollars)} of a budget of ${inDollars(limit)}`
      : `${used.tokens.toLocaleString("en")} tokens of a budget of ${limit.toLocaleString("en")}`;
  }
  return undefined;
}

function inDollars(amount: number): string {
  return amount.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: amount < 1 ? 4 : 2 });
}

export class UsageReports {
  readonly #store: Store;
  readonly #settings: Settings;

  constructor(store: Store, settings: Settings) {
    this.#store = store;
    this.#settings = settings;
  }

  report(days: number): UsageReport {
    const first = new Date();
    first.setDate(first.getDate() - days + 1);
    const from = dayOf(first.getTime());
    return { from, today: dayOf(Date.now()), rows: this.#store.requests.since(from) };
  }

  ofConversation(id: ConversationId): ConversationUsage {
    const store = this.#store;
    const usage: ConversationUsage = { requests: [], compactions: [] };
    for (const event of store.events.ofTypes(store.conversation(id).id, ["llm/request", "context.compacted"])) {
      const { at, runId = null } = event;
      if (event.type === "llm/request") usage.requests.push({ ...event.attempt, purpose: event.purpose, at, runId });
      else usage.compactions.push({ at, tokensBefore: event.tokensBefore, tokensAfter: event.tokensAfter });
    }
    return usage;
  }

  /** Lets a conversation go on past the budgets that hold it now. */
  renew(id: ConversationId): void {
    const store = this.#store;
    store.transaction(() => {
      const overruns = findOverruns(store, this.#settings.current().budgets, store.conversation(id));
      const renewal = Object.assign({}, ...overruns.map((overrun) => overrun.renewal));
      if (store.runs.last(id)?.failure?.code === "BUDGET_UNPRICED") renewal.unpriced = true;
      store.append({ conversationId: id }, { type: "budget.renewed", renewal });
    });
  }
}
