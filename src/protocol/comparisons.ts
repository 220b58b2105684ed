import type { z } from "zod";
import { NewConversation } from "./conversations.ts";

export const MAX_CONTENDERS = 4;

/** Who works on one of the drafts. */
export const Contender = NewConversation.pick({ agent: true, model: true });
export type Contender = z.infer<typeof Contender>;

/** One task as several drafts. `id` is the first draft's and the comparison's, and owns the message's uploads. */
export const NewComparison = NewConversation.omit({ agent: true, model: true, draft: true, name: true })
  .required({ workspace: true, message: true })
  .extend({ contenders: Contender.array().min(2).max(MAX_CONTENDERS) });
export type NewComparison = z.infer<typeof NewComparison>;
