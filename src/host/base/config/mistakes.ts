import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";

const TYPE_NAMES: Record<string, string> = {
  string: "text in double quotes",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list in [ ]",
  object: "an object in { }",
  record: "an object in { }",
};

const KEY_HINT = 'Keys do not go in this file: name a variable, as in "accounts": [{ "apiKeyEnv": "MY_API_KEY" }].';

/** What is wrong with a value, in words. It never quotes the value, which may be a key in the wrong place. */
export interface Mistake {
  path: (string | number)[];
  message: string;
  hint?: string;
}

/** The issues must come from a parse with `reportInput`. */
export function explainIssues(schema: z.ZodType, issues: z.core.$ZodIssue[]): Mistake {
  // A misspelt key also shows up as a missing one; the misspelling is the cause.
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? (issues[0] as z.core.$ZodIssue);
  const path = issue.path as Mistake["path"];
  if (issue.code === "unrecognized_keys") return explainUnknownKey(path, issue.keys[0] ?? "", knownKeys(schema, path));

  const name = path.length > 0 ? z.core.toDotPath(path) : "the top level";
  const message = `${name}${issue.input === undefined ? " is missing" : ""}: ${expectationOf(issue)}`;
  const choices = issue.code === "invalid_value" ? issue.values.map(String) : [];
  return { path, message, hint: typeof issue.input === "string" ? suggest(issue.input, choices) : undefined };
}

export function expectationOf(issue: z.core.$ZodIssue): string {
  switch (issue.code) {
    case "invalid_type":
      return `expected ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case "invalid_value":
      return `expected one of ${issue.values.map((value) => `"${String(value)}"`).join(", ")}`;
    case "too_small":
      if (issue.origin === "string") return "expected text that is not empty";
      if (issue.origin === "array") return `expected a list of at least ${issue.minimum}`;
      return `expected a number ${issue.inclusive ? "of at least" : "above"} ${issue.minimum}`;
    case "too_big":
      return `expected at most ${issue.maximum}${issue.origin === "string" ? " characters" : ""}`;
    case "invalid_key":
      return issue.issues[0]?.message ?? issue.message;
    default:
      return issue.message;
  }
}

function explainUnknownKey(parent: Mistake["path"], key: string, known: string[]): Mistake {
  const path = [...parent, key];
  const isSecret = /^(api[-_]?)?(key|token)$/i.test(key) && !known.includes("key");
  const hint = isSecret ? KEY_HINT : (suggest(key, known) ?? `Expected one of ${known.join(", ")}.`);
  return { path, message: `${z.core.toDotPath(path)} is not a known key`, hint };
}

function knownKeys(schema: z.ZodType, path: Mistake["path"]): string[] {
  let node: unknown = z.toJSONSchema(schema, { io: "input" });
  for (const step of path) {
    const { properties, items, additionalProperties } = node as z.core.JSONSchema.JSONSchema;
    node = properties?.[step] ?? items ?? additionalProperties;
  }
  return Object.keys((node as z.core.JSONSchema.JSONSchema).properties ?? {});
}

/** "Did you mean …?", when one of the known words is near enough to be what the person meant. */
export function suggest(word: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;

  const simplify = (text: string): string => text.toLowerCase().replace(/[-_\s]/g, "");
  const typed = simplify(word);
  const simplified = known.map(simplify);
  const nearest = closest(typed, simplified);
  if (distance(typed, nearest) > Math.min(3, Math.ceil(typed.length / 3))) return undefined;

  return `Did you mean ${JSON.stringify(known[simplified.indexOf(nearest)])}?`;
}
