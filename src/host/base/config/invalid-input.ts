import type { z } from "zod";
import { BelayError } from "../../../protocol/failure.ts";
import { FieldCode, type FieldProblem } from "../../../protocol/fields.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, sentences } from "../../../protocol/phrases/say.ts";
import { expectationOf, expectedIn } from "./mistakes.ts";

type Issue = z.core.$ZodIssue;

const MAX_PROBLEMS = 20;
const MAX_IN_MESSAGE = 5;
const MAX_NAME_CHARS = 100;

/** Refuses what somebody has sent or typed. The issues must come from a parse with `reportInput`. */
export function invalidInput(found: Issue[]): BelayError {
  const issues = found.slice(0, MAX_PROBLEMS).flatMap(causesOf).slice(0, MAX_PROBLEMS);
  return new BelayError({
    layer: "usage",
    code: "INVALID_INPUT",
    message: sentences(...issues.slice(0, MAX_IN_MESSAGE).map(describe)),
    fields: issues.map((issue) => ({ path: issue.path.join("."), ...classify(issue) })),
  });
}

/** Says which value of the request an error is about, so that a form can show it there. */
export function atField<Thrown>(path: string, error: Thrown, code?: FieldCode): Thrown {
  if (error instanceof BelayError) error.failure.fields ??= [{ path, code }];
  return error;
}

/** Charges whatever `work` refuses to one value of the request. */
export function inField<Result>(path: string, work: () => Result): Result {
  const charge = (error: unknown): never => {
    throw atField(path, error);
  };
  try {
    const result = work();
    return result instanceof Promise ? (result.catch(charge) as Result) : result;
  } catch (error) {
    return charge(error);
  }
}

/** Of the forms that a value may have, the one that was meant is that whose mistakes lie inside it. */
function causesOf(issue: Issue): Issue[] {
  const meant = issue.code === "invalid_union" && issue.errors.find((all) => all.every(({ path }) => path.length > 0));
  const causes = issue.code === "invalid_key" ? issue.issues : meant;
  if (!causes) return [issue];
  return causes.slice(0, MAX_PROBLEMS).flatMap((cause) => causesOf({ ...cause, path: [...issue.path, ...cause.path] }));
}

function describe(issue: Issue): Text {
  if (issue.code === "unrecognized_keys")
    return say("system.unknownField", { key: issue.keys[0]?.slice(0, MAX_NAME_CHARS) ?? "" });

  const key = issue.path.findLast((step) => typeof step === "string") ?? "request";
  const words = key.slice(0, MAX_NAME_CHARS).replace(/(?<=[a-z])[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  const name = /url$/i.test(key) ? "Address" : words.charAt(0).toUpperCase() + words.slice(1);
  const what = say(issue.input === undefined ? "system.missingValue" : "system.at", {
    place: name,
    what: expectationOf(issue),
  });
  return say("system.sentence", { what });
}

function classify(issue: Issue): Omit<FieldProblem, "path"> {
  if (issue.input === undefined) return { code: "required" };

  switch (issue.code) {
    case "invalid_type":
      if (issue.expected === "int") return { code: "whole" };
      return { code: issue.expected === "number" ? "number" : "invalid" };
    case "too_small":
      if (issue.origin === "string" || issue.origin === "array") return { code: "required" };
      return { code: issue.inclusive ? "atLeast" : "above", limit: Number(issue.minimum) };
    case "too_big": {
      const code = issue.origin === "string" ? "tooLong" : issue.origin === "array" ? "tooMany" : "atMost";
      return { code, limit: Number(issue.maximum) };
    }
    default: {
      const own = issue.code === "custom" ? issue.params?.code : undefined;
      return { code: FieldCode.catch("invalid").parse(own ?? expectedIn(issue)) };
    }
  }
}
