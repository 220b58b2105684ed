import { readFileSync } from "node:fs";
import { Ajv, type ErrorObject } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { z } from "zod";
import { parseDocument } from "../../host/base/config/json-file.ts";
import { decodeText, NotTextError } from "../../host/base/text.ts";
import { attempt } from "../../host/sandbox/inspect.ts";
import { messageOf } from "../../protocol/failure.ts";
import { isNestedTooDeeply } from "../../protocol/nesting.ts";
import { usageError } from "../command.ts";
import { printNotice } from "../terminal/output.ts";

const MAX_PROBLEMS = 10;
const MAX_PROBLEM_CHARS = 300;
const CODE_BLOCK = /^```(?:json)?[ \t]*\r?\n(.*?)^```/gims;

export type Verdict = { value: unknown } | { problem: string };

/** The form that an answer must have. */
export interface AnswerSchema {
  /** Follows the prompt. */
  instruction: string;
  check(reply: string): Verdict;
}

export function loadSchema(file: string): AnswerSchema {
  const { $schema, ...schema } = parseDocument(file, readText(file), z.record(z.string(), z.unknown()));
  if (Object.keys(schema).length === 0) throw usageError(`${file} is empty, so any answer would fit.`);

  const Validator = /draft-0[67]/.test(String($schema)) ? Ajv : /2019-09/.test(String($schema)) ? Ajv2019 : Ajv2020;
  // A misspelt keyword would let every answer pass.
  const logger = { log() {}, error() {}, warn: (text: unknown) => printNotice(`${file}: ${text}`) };
  const options = { allErrors: true, strict: false, strictSchema: true, logger };
  const ajv = formats.default(new Validator(options));
  ajv.addVocabulary([...new Set(JSON.stringify(schema).match(/(?<=")x-[\w-]+(?=":)/g))]);

  try {
    if (schema.$async) throw new Error("$async is no part of JSON Schema");
    const validate = ajv.compile(schema);
    return {
      instruction: `When you are done, reply with JSON alone that fits this JSON Schema:\n${JSON.stringify(schema)}`,
      check(reply) {
        const read = readJson(reply);
        return "problem" in read || validate(read.value) ? read : { problem: describe(validate.errors ?? []) };
      },
    };
  } catch (error) {
    throw usageError(`${file} is no usable JSON Schema: ${messageOf(error).replace("strict mode: ", "")}.`);
  }
}

function readText(file: string): string {
  try {
    return decodeText(readFileSync(file));
  } catch (error) {
    throw usageError(
      error instanceof NotTextError ? `${file} ${error.message}.` : `Cannot read ${file}: ${messageOf(error)}.`,
    );
  }
}

/** The whole reply, or its only code block. Of two, none can be told to be the answer. */
function readJson(reply: string): Verdict {
  const [block, other] = Array.from(reply.matchAll(CODE_BLOCK), ([, code = ""]) => code);
  const isWhole = attempt(() => JSON.parse(reply)) !== undefined;
  try {
    const value: unknown = JSON.parse(isWhole || block === undefined || other !== undefined ? reply : block, keepExact);
    return isNestedTooDeeply(value) ? { problem: "it is nested too deeply" } : { value };
  } catch (error) {
    return { problem: `it is not JSON (${messageOf(error).slice(0, MAX_PROBLEM_CHARS)})` };
  }
}

/** A number that JavaScript would round, such as a long id, must not be passed on as another. */
function keepExact(_key: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source ?? "";
  const isRounded = /^-?\d+$/.test(source) && !Number.isSafeInteger(value);
  if (isRounded || value === Infinity || value === -Infinity) throw new Error(`${source} is too large for a number`);
  return value;
}

function describe(errors: ErrorObject[]): string {
  const lines = errors.map(({ instancePath, message, params }) => {
    const detail = params.additionalProperty ?? params.allowedValues;
    const line = `${instancePath || "it"} ${message}${detail ? `: ${JSON.stringify(detail)}` : ""}`;
    return line.slice(0, MAX_PROBLEM_CHARS);
  });
  return [...new Set(lines)].slice(0, MAX_PROBLEMS).join("; ");
}
