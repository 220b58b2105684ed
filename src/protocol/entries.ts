import { z } from "zod";

/** One of Pi's session entries. The host reads the few fields that it needs, and stores the rest as it comes. */
export const Entry = z.looseObject({ type: z.string(), id: z.string(), parentId: z.string().nullable() });
export type Entry = z.infer<typeof Entry>;

/** The type of the entry that stands for a message of the person's which an extension took, so that no model saw it. */
export const HANDLED = "belay.handled";
