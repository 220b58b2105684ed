import { z } from "zod";
import { Failure } from "./failure.ts";
import { RunId } from "./ids.ts";

export const Tokens = z.object({
  input: z.number(),
  output: z.number(),
  cacheRead: z.number(),
  cacheWrite: z.number(),
});
export type Tokens = z.infer<typeof Tokens>;

/** `summary`: of a branch that was left. `nested`: made by an extension or a tool. */
export const Purpose = z.enum(["reply", "compaction", "summary", "title", "nested", "subagent", "test"]);
export type Purpose = z.infer<typeof Purpose>;

/** Why a request was made: as a step's first, as a retry in either layer, or with another account, model, content or form. */
export const Cause = z.enum(["first", "transport", "step", "account", "fallback", "content", "adjusted"]);
export type Cause = z.infer<typeof Cause>;

/** One request to a provider, whether or not it succeeded. */
export const Attempt = Tokens.extend({
  route: z.string(),
  model: z.string(),
  account: z.string().optional().describe("Its label, never its key"),
  cause: Cause,
  cost: z.number().nullable().describe("US dollars. Null: the model has no price"),
  estimated: z.boolean().describe("The provider gave no counts, so they come from the size of the text"),
  estimatedInput: z.number().describe("The size of the context as it was guessed beforehand"),
  waitedMs: z.number().describe("Before it was sent"),
  firstTokenMs: z.number().optional(),
  durationMs: z.number(),
  outcome: z.string().describe("ok, canceled, or the failure's class"),
  status: z.number().optional().describe("The provider's HTTP status, if it failed"),
  requestId: z.string().optional(),
});
export type Attempt = z.infer<typeof Attempt>;

export const RequestRecord = Attempt.extend({
  purpose: Purpose,
  at: z.number(),
  runId: RunId.nullable(),
  turn: z.int().optional(),
});
export type RequestRecord = z.infer<typeof RequestRecord>;

/** A sum over requests. */
export const Usage = Tokens.extend({
  requests: z.int(),
  cost: z.number().describe("US dollars, for the requests that have a price"),
  unpriced: z.int().describe("Requests that used tokens and have no price"),
  estimated: z.int().describe("Requests whose counts are estimates"),
  waitedMs: z.number(),
  durationMs: z.number(),
});
export type Usage = z.infer<typeof Usage>;

export const UsageRow = Usage.extend({
  day: z.string().describe("YYYY-MM-DD, in the host's time zone"),
  route: z.string(),
  model: z.string(),
  purpose: Purpose,
  cause: Cause,
});
export type UsageRow = z.infer<typeof UsageRow>;

export const ContextSize = z.object({ tokens: z.number(), estimated: z.boolean() });
export type ContextSize = z.infer<typeof ContextSize>;

export const Budget = z.strictObject({
  dollars: z.number().positive().optional().describe("In US dollars"),
  tokens: z.int().positive().optional().describe("Input, output and cache tokens together"),
});

export const Budgets = z.strictObject({
  conversation: Budget.prefault({}).describe("For each conversation. Default: No limit"),
  day: Budget.prefault({}).describe(
    "For all conversations together, in a calendar day of this machine. Default: No limit",
  ),
});
export type Budgets = z.infer<typeof Budgets>;

export const Limits = z.strictObject({
  maxSteps: z.int().positive().default(1000).describe("A run pauses after this many replies"),
  maxIdenticalFailures: z
    .int()
    .positive()
    .default(5)
    .describe("A run pauses when one call has failed this often with nothing changed in between"),
  maxRepeats: z
    .int()
    .positive()
    .default(10)
    .describe("A run pauses when the same calls have given the same results this often in a row"),
});
export type Limits = z.infer<typeof Limits>;

const Spent = z.object({ dollars: z.number(), tokens: z.number() });
export type Spent = z.infer<typeof Spent>;

const Renewed = Spent.extend({ of: Budget.optional().describe("The budgets for which it holds") });

/** A person's leave to go on past a budget: in this conversation it counts again from what was spent by then. */
export const Renewal = z.object({
  conversation: Renewed.optional(),
  day: Renewed.extend({ day: z.string() }).optional(),
  unpriced: z.boolean().optional().describe("Models with no price may be used, though no budget in dollars sees them"),
});
export type Renewal = z.infer<typeof Renewal>;

export const BudgetUse = z.object({
  scope: z.enum(["conversation", "day"]),
  unit: z.enum(["dollars", "tokens"]),
  budget: z.number(),
  used: z.number().describe("What counts against it"),
  renewedAt: z.number().describe("What was used before it was last renewed, and counts no more"),
});
export type BudgetUse = z.infer<typeof BudgetUse>;

export const BudgetState = z.object({ hold: Failure.optional().describe("Why its next request would pause") });
export type BudgetState = z.infer<typeof BudgetState>;

/** For requests that had no price when they were made. */
export const LaterCosts = z.array(z.object({ seq: z.int().describe("Of the request's event"), cost: z.number() }));
export type LaterCosts = z.infer<typeof LaterCosts>;

export const Compaction = z.object({
  at: z.number(),
  tokensBefore: z.number(),
  tokensAfter: z.number().describe("An estimate"),
});

export const ConversationUsage = z.object({
  requests: z.array(RequestRecord),
  compactions: z.array(Compaction),
  budgets: z.array(BudgetUse),
});
export type ConversationUsage = z.infer<typeof ConversationUsage>;

export const UsageReport = z.object({ from: z.string(), today: z.string(), rows: z.array(UsageRow) });
export type UsageReport = z.infer<typeof UsageReport>;
