import { z } from "zod";

/** A command that goes on in the background. It lasts no longer than the Belay process that started it. */
export const Job = z.object({
  id: z.string(),
  command: z.string(),
  network: z.boolean(),
  status: z.enum(["running", "exited", "stopped"]),
  exitCode: z.int().optional(),
  startedAt: z.number(),
  endedAt: z.number().optional(),
});
export type Job = z.infer<typeof Job>;
