import { STEPS } from "../gate/steps.js";
import { code, page, prose, table } from "./markdown.ts";

export function gatePage(): string {
  return page("The gate's steps", "scripts/gate/steps.js", [
    "`npm run gate` runs these steps in this order, and `npm run gate -- STEP` runs one. " +
      "[Releases](../releases.md) says when to run it and how to waive a step.",
    table(
      ["Step", "Can be waived", "What it shows"],
      STEPS.map(({ name, waivable, claim }) => [code(name), waivable ? "Yes" : "No", prose(claim)]),
    ),
  ]);
}
