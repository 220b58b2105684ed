import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import { EXPECTED } from "../../../protocol/fields.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { distinct, say } from "../../../protocol/phrases/say.ts";

const TYPE_NAMES: Record<string, Text> = {
  string: say("system.typeText"),
  number: say("system.typeNumber"),
  int: say("system.typeWhole"),
  boolean: say("system.typeBoolean"),
  array: say("system.typeList"),
  object: say("system.typeObject"),
  record: say("system.typeObject"),
};

const KEY_HINT = say("system.keysElsewhere");
const OTHER = say("system.expectedOther");

/** What is wrong with a value, in words. It never quotes the value, which may be a key in the wrong place. */
export interface Mistake {
  path: (string | number)[];
  message: Text;
  hint?: Text;
}

/** The issues must come from a parse with `reportInput`. */
export function explainIssues(schema: z.ZodType, issues: z.core.$ZodIssue[]): Mistake {
  // A misspelt key also shows up as a missing one; the misspelling is the cause.
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? (issues[0] as z.core.$ZodIssue);
  const path = issue.path as Mistake["path"];
  if (issue.code === "unrecognized_keys") return explainUnknownKey(path, issue.keys[0] ?? "", knownKeys(schema, path));

  const message = say(issue.input === undefined ? "system.missingValue" : "system.at", {
    place: placeOf(issue),
    what: expectationOf(issue),
  });
  const choices = issue.code === "invalid_value" ? issue.values.map(String) : [];
  return { path, message, hint: typeof issue.input === "string" ? suggest(issue.input, choices) : undefined };
}

export function expectationOf(issue: z.core.$ZodIssue): Text {
  const own = issue.code !== "invalid_type" && expectedIn(issue);
  if (own) return say(`expected.${own}`);

  switch (issue.code) {
    case "invalid_type":
      return say("system.expected", { type: TYPE_NAMES[issue.expected] ?? issue.expected });
    case "invalid_value":
      return say("system.expectedOneOf", { choices: issue.values.map((value) => `"${String(value)}"`) });
    case "too_small":
      if (issue.origin === "string") return say("system.expectedText");
      if (issue.origin === "array") return say("system.expectedItems", { limit: String(issue.minimum) });
      return say(issue.inclusive ? "system.expectedAtLeast" : "system.expectedAbove", { limit: String(issue.minimum) });
    case "too_big":
      return say(issue.origin === "string" ? "system.expectedShorter" : "system.expectedAtMost", {
        limit: String(issue.maximum),
      });
    case "invalid_key":
      return issue.issues[0] ? expectationOf(issue.issues[0]) : OTHER;
    case "invalid_format":
      if (hasOwnMessage(issue)) return issue.message;
      if (issue.pattern && issue.format === "regex") return say("system.expectedPattern", { pattern: issue.pattern });
      return say("system.expectedFormat", { format: issue.format });
    case "invalid_union": {
      if (hasOwnMessage(issue)) return issue.message;
      const parts = issue.errors.flatMap(([first]) => (first?.path.length === 0 ? expectationOf(first) : []));
      const isWhole = parts.length > 0 && parts.length === issue.errors.length;
      return isWhole ? say("system.alternatives", { parts: distinct(parts) }) : OTHER;
    }
    case "unrecognized_keys":
      return say("system.unknownKey", { key: issue.keys[0] ?? "" });
    case "custom":
      if (issue.params?.code === "tool") return say("system.expectedTool", { names: issue.params.names });
      return hasOwnMessage(issue) ? issue.message : OTHER;
    default:
      return OTHER;
  }
}

/** A schema that only the terminal meets, such as a golden task's, words its mistakes itself. */
function hasOwnMessage({ message }: z.core.$ZodIssue): boolean {
  return !message.startsWith("Invalid ");
}

/** Which of the schemas' own messages an issue has. */
export function expectedIn({ message }: z.core.$ZodIssue): keyof typeof EXPECTED | undefined {
  return (Object.keys(EXPECTED) as (keyof typeof EXPECTED)[]).find((name) => EXPECTED[name] === message);
}

/** A line for each, for what a program has got wrong. */
export function listIssues({ issues }: z.ZodError): Text {
  const parts = issues.map((issue) => say("system.at", { place: placeOf(issue), what: expectationOf(issue) }));
  return say("system.lines", { parts });
}

function placeOf({ path }: z.core.$ZodIssue): Text {
  return path.length > 0 ? z.core.toDotPath(path) : say("system.topLevel");
}

function explainUnknownKey(parent: Mistake["path"], key: string, known: string[]): Mistake {
  const path = [...parent, key];
  const isSecret = /^(api[-_]?)?(key|token)$/i.test(key) && !known.includes("key");
  const hint = isSecret ? KEY_HINT : (suggest(key, known) ?? say("system.knownKeys", { known }));
  return { path, message: say("system.unknownKey", { key: z.core.toDotPath(path) }), hint };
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
export function suggest(word: string, known: readonly string[]): Text | undefined {
  if (known.length === 0) return undefined;

  const simplify = (text: string): string => text.toLowerCase().replace(/[-_\s]/g, "");
  const typed = simplify(word);
  const simplified = known.map(simplify);
  const nearest = closest(typed, simplified);
  if (distance(typed, nearest) > Math.min(3, Math.ceil(typed.length / 3))) return undefined;

  return say("models.didYouMean", { meant: JSON.stringify(known[simplified.indexOf(nearest)]) });
}
