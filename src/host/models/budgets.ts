import type { Conversation } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import { formatPrice } from "../../protocol/prices.ts";
import { totalTokens } from "../../protocol/reducer/usage.ts";
import type { Budgets, BudgetUse, Renewal } from "../../protocol/usage.ts";
import { formatDollars } from "../../protocol/usage-sums.ts";
import { dayOf } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { ResolvedModel } from "./models.ts";

const SCOPES = ["conversation", "day"] as const;
const UNITS = ["dollars", "tokens"] as const;
/** Ten times $0.10 is a little under $1 in floating point. */
const ROUNDING = 1e-9;

/** Each budget that is set, with what counts against it in this conversation. A subagent draws on its parent's. */
export function readBudgets(store: Store, set: Budgets, conversation: Conversation): BudgetUse[] {
  const { state, extra } = store.leadOf(conversation);
  const { usage, renewal } = state;
  const budgets = { ...set, conversation: { ...set.conversation, ...extra.budget } };
  const day = dayOf(Date.now());

  return SCOPES.filter((scope) => budgets[scope].dollars || budgets[scope].tokens).flatMap((scope) => {
    const spent = scope === "day" ? store.requests.spentOn(day) : { dollars: usage.cost, tokens: totalTokens(usage) };
    const renewed = scope === "day" && renewal.day?.day !== day ? undefined : renewal[scope];

    return UNITS.flatMap((unit) => {
      const budget = budgets[scope][unit];
      if (!budget) return [];

      // A budget that the person has set anew means what it says.
      const renewedAt = renewed?.of?.[unit] === budget ? renewed[unit] : 0;
      return { scope, unit, budget, used: spent[unit] - renewedAt, renewedAt };
    });
  });
}

/** Why the conversation may not ask this model, if it may not. */
export function findOverrun(
  store: Store,
  budgets: Budgets,
  conversation: Conversation,
  model: ResolvedModel | undefined,
): Failure | undefined {
  const uses = readBudgets(store, budgets, conversation);
  const spent = uses.find(isSpent);
  if (spent) return describeSpent(spent);

  // A fallback model with no price is noticed only once it has answered.
  const { usage, renewal } = store.leadOf(conversation).state;
  const isUnseen = model?.priced === false || usage.unpriced > 0;
  return isUnseen && !renewal.unpriced && uses.some(({ unit }) => unit === "dollars") ? UNPRICED : undefined;
}

/** Starts the count of each spent budget again, and leaves the others as they are. */
export function renewSpent(uses: BudgetUse[]): Renewal {
  const renewal: Renewal = {};
  for (const use of uses) {
    const { scope, unit, budget, used, renewedAt } = use;
    const before = renewal[scope] ?? { dollars: 0, tokens: 0 };
    const after = { ...before, [unit]: renewedAt + (isSpent(use) ? used : 0), of: { ...before.of, [unit]: budget } };

    if (scope === "day") renewal.day = { ...after, day: dayOf(Date.now()) };
    else renewal.conversation = after;
  }
  return renewal;
}

function isSpent({ used, budget }: BudgetUse): boolean {
  return used + ROUNDING >= budget;
}

function describeSpent({ scope, unit, budget, used, renewedAt }: BudgetUse): Failure {
  const who = scope === "day" ? say("models.todayHas") : say("models.conversationHas");
  const figures =
    unit === "dollars"
      ? say("models.dollarsOf", { used: formatDollars(used), budget: formatPrice(budget) })
      : say("models.tokensOf", { used: used.toLocaleString("en"), budget: budget.toLocaleString("en") });
  return worded({
    layer: "usage",
    code: "BUDGET_SPENT",
    message: say("models.budgetSpent", { who, figures, since: renewedAt > 0 ? say("models.sinceRenewed") : "" }),
    hint: say("models.renewBudget"),
  });
}

const UNPRICED: Failure = worded({
  layer: "usage",
  code: "BUDGET_UNPRICED",
  message: say("models.unpriced"),
  hint: say("models.givePrice"),
});
