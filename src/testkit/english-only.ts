import { expect } from "vitest";

function hasPhrases(value: unknown): value is { phrases: unknown } {
  return typeof value === "object" && value !== null && "phrases" in value;
}

// A record's phrases say again what its English says. Tests compare the English, unless they name `phrases`.
expect.addEqualityTesters([
  function ignorePhrases(actual, expected, testers) {
    if (!hasPhrases(actual) || hasPhrases(expected) || expected?.constructor !== Object) return undefined;
    const { phrases: _, ...rest } = actual;
    return this.equals(rest, expected, testers);
  },
]);
