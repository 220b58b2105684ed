import { z } from "zod";

/** A notification, as the page words it. The native window offers `window.belayAlert` to show one. */
export const Alert = z.object({
  /** The same in every window that hears of the same change. */
  tag: z.string(),
  /** The conversation's name. Some systems read markup in a notification's body, but none does in its title. */
  title: z.string(),
  body: z.string(),
  /** Where a click leads. */
  path: z.string(),
});
export type Alert = z.infer<typeof Alert>;
