import { z } from "zod";
import { Rights } from "./conversations.ts";
import { Flags } from "./extensions.ts";

/** What a run takes from the process that asked for it. Only its rights are in the store, since variables hold keys. */
export const Caller = Rights.extend({
  env: z.record(z.string(), z.string().optional()),
  detached: z.boolean().optional().describe("Whether it leaves the turn to the server, so that a job can wake it"),
  flags: Flags.optional().describe("For extensions, over those of the settings"),
});
export type Caller = z.infer<typeof Caller>;

/** Names the window whose caller a request speaks for. */
export const WINDOW_HEADER = "belay-window";
