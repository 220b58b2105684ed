import type { Cost } from "./route-config.ts";

/** What most providers ask for cached tokens, beside an input price of 1. Few report writes that cost nothing extra. */
const USUAL: Required<Cost> = { input: 1, output: 0, cacheRead: 0.1, cacheWrite: 1.25 };
const DIGITS = 6;

/** A price that a person typed. The cache's prices that it lacks keep the proportions of the model's listed price. */
export function completeCost({ input, output, cacheRead, cacheWrite }: Cost, listed?: Cost): Required<Cost> {
  const model = listed && listed.input > 0 ? listed : USUAL;
  const scale = (price = model.input): number => Number(((input * price) / model.input).toPrecision(DIGITS));
  return {
    input,
    output,
    cacheRead: cacheRead ?? scale(model.cacheRead),
    cacheWrite: cacheWrite ?? scale(model.cacheWrite),
  };
}

/** A price or a budget, which is shown as it is and not rounded to cents. */
export function formatPrice(dollars: number, locale = "en"): string {
  return dollars.toLocaleString(locale, { style: "currency", currency: "USD", maximumFractionDigits: DIGITS });
}
