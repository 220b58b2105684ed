import { expect } from "vitest";
import type { Phrased } from "../protocol/phrases/fill.ts";
import { english } from "../protocol/phrases/say.ts";

function hasPhrases(value: unknown): value is Phrased {
  return typeof value === "object" && value !== null && "phrases" in value;
}

/** A phrase that says anything else would show other words on the page, or keep a secret that the English has lost. */
function repeatsEnglish({ phrases = {}, ...fields }: Phrased & Record<string, unknown>): boolean {
  return Object.entries(phrases).every(([place, phrase]) => {
    const [name = "", index = 0] = place.split(".");
    return [fields[name]].flat()[Number(index)] === english(phrase);
  });
}

// Tests compare a record's English, unless they name `phrases`, or those say more than it does.
expect.addEqualityTesters([
  function ignorePhrases(actual, expected, testers) {
    if (!hasPhrases(actual) || hasPhrases(expected) || expected?.constructor !== Object) return undefined;
    const { phrases: _, ...rest } = actual;
    return repeatsEnglish({ ...actual }) ? this.equals(rest, expected, testers) : undefined;
  },
]);
