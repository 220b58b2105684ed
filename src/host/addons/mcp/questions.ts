import type { ElicitRequestParams, ElicitResult } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Dialog } from "../../../protocol/extensions.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { english, mapText, say, worded } from "../../../protocol/phrases/say.ts";
import { shorten } from "../../../protocol/visible-text.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Waits } from "../../run/waits.ts";

const MAX_FIELDS = 50;
const MAX_CHOICES = 200;
const MAX_TEXT_CHARS = 4000;
const MAX_CHOICE_CHARS = 200;
const SKIP = say("mcp.leaveOut");
const DONE = say("mcp.done");
const YES = say("mcp.yes");
const NO = say("mcp.no");

const FORMATS = new Map<string, [schema: z.ZodType, mistake: Text]>([
  ["email", [z.email(), say("mcp.notEmail")]],
  ["uri", [z.url(), say("mcp.notAddress")]],
  ["date", [z.iso.date(), say("mcp.notDate")]],
  ["date-time", [z.iso.datetime({ offset: true }), say("mcp.notTime")]],
]);

type Value = NonNullable<ElicitResult["content"]>[string];
type Question = Pick<Dialog, "kind"> & { lines: Text[]; options?: Text[] };
/** Gives an option in English. */
type Ask = (question: Question) => Promise<string>;

interface Choices {
  enum?: string[];
  enumNames?: string[];
  oneOf?: { const: string; title: string }[];
  anyOf?: { const: string; title: string }[];
}

/** What the protocol allows in a form. The SDK has checked it. */
interface Field extends Choices {
  type: "string" | "number" | "integer" | "boolean" | "array";
  title?: string;
  description?: string;
  default?: Value;
  format?: string;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
  items?: Choices;
}

export interface Asking {
  waits: Pick<Waits, "ask">;
  run: RunHandle;
  server: string;
  withdrawn: AbortSignal;
  redact(text: string): string;
}

/** Ends a form before its last field. */
class Unanswered extends Error {
  readonly action: "decline" | "cancel";

  constructor(action: Unanswered["action"]) {
    super(action);
    this.action = action;
  }
}

/** Puts a server's form to the person, one field at a time. Cancelling any field declines all of it. */
export async function elicit(params: ElicitRequestParams, asking: Asking): Promise<ElicitResult> {
  const { waits, run, server, withdrawn, redact } = asking;
  const tidy = (text: string): string => shorten(redact(text), MAX_TEXT_CHARS).toWellFormed();

  async function ask({ kind, lines, options = [] }: Question): Promise<string> {
    const asker = { id: crypto.randomUUID(), extension: server, fromServer: true };
    const text = mapText(say("system.lines", { parts: lines.filter(Boolean) }), tidy);
    const dialog = worded({ ...asker, kind, title: tidy(params.message), text, options });
    const { answer, lapse } = await run.track(waits.ask(run, "dialog", dialog, withdrawn));
    if (answer === null || lapse === "unattended") throw new Unanswered("decline");
    if (lapse) throw new Unanswered("cancel");
    return String(answer);
  }

  try {
    if (params.mode === "url") {
      await ask({ kind: "confirm", lines: [say("mcp.openAddress"), params.url] });
      return { action: "accept" };
    }

    const { properties, required = [] } = params.requestedSchema;
    const fields = Object.entries(properties as Record<string, Field>);
    if (fields.length > MAX_FIELDS) throw new Error(`A form may have ${MAX_FIELDS} fields.`);
    if (fields.length === 0) await ask({ kind: "confirm", lines: [] });

    const answers: [string, Value][] = [];
    for (const [index, [name, field]] of fields.entries()) {
      const place = fields.length > 1 ? ` (${index + 1}/${fields.length})` : "";
      const label = [`${field.title ?? name}${place}`, field.description].filter(Boolean).join("\n");
      const askForField: Ask = ({ lines, ...rest }) => ask({ ...rest, lines: [label.trim(), ...lines] });

      const value = await askField(field, required.includes(name), askForField);
      if (value !== undefined) answers.push([name, value]);
    }
    return { action: "accept", content: Object.fromEntries(answers) };
  } catch (error) {
    if (error instanceof Unanswered) return { action: error.action };
    throw error;
  }
}

async function askField(field: Field, isRequired: boolean, ask: Ask): Promise<Value | undefined> {
  if (field.type === "array") return askForSeveral(field, isRequired, ask);

  const skip = isRequired ? [] : [SKIP];
  if (field.type === "boolean") {
    const answer = await ask({ kind: "select", lines: [], options: [YES, NO, ...skip] });
    return answer === english(SKIP) ? undefined : answer === english(YES);
  }

  const choices = choicesOf(field);
  if (choices.size === 0) return askForText(field, isRequired, ask);
  return choices.get(await ask({ kind: "select", lines: [], options: [...choices.keys(), ...skip] }));
}

async function askForSeveral(field: Field, isRequired: boolean, ask: Ask): Promise<string[] | undefined> {
  const { items = {}, minItems = 0, maxItems = Infinity } = field;
  const left = choicesOf(items);
  const chosen = new Map<string, string>();

  while (left.size > 0 && chosen.size < maxItems) {
    const wayOut = chosen.size === 0 && !isRequired ? [SKIP] : chosen.size >= minItems ? [DONE] : [];
    const text = chosen.size > 0 ? say("mcp.soFar", { chosen: [...chosen.keys()] }) : say("mcp.oneAtATime");
    const answer = await ask({ kind: "select", lines: [text], options: [...left.keys(), ...wayOut] });

    const value = left.get(answer);
    if (value === undefined) break;
    chosen.set(answer, value);
    left.delete(answer);
  }
  return chosen.size > 0 || isRequired ? [...chosen.values()] : undefined;
}

async function askForText(field: Field, isRequired: boolean, ask: Ask): Promise<Value | undefined> {
  const mayBeEmpty = field.default !== undefined || !isRequired;
  const ifEmpty =
    field.default === undefined ? say("mcp.mayBeEmpty") : say("mcp.ifEmpty", { value: String(field.default) });

  for (let mistake: Text | undefined; ; ) {
    const typed = await ask({ kind: "input", lines: [mayBeEmpty ? ifEmpty : "", mistake ?? ""] });
    const isEmpty = typed.trim() === "";
    if (isEmpty && mayBeEmpty) return field.default;

    const value = field.type !== "string" ? Number(typed) : FORMATS.has(field.format ?? "") ? typed.trim() : typed;
    mistake = isEmpty ? say("mcp.needsAnswer") : findMistake(field, value);
    if (!mistake) return value;
  }
}

function findMistake(field: Field, value: string | number): Text | undefined {
  const { type, format = "", minimum = -Infinity, maximum = Infinity, minLength = 0, maxLength = Infinity } = field;
  if (typeof value === "string") {
    if (value.length < minLength) return say("mcp.tooShort", { limit: minLength });
    if (value.length > maxLength) return say("mcp.tooLong", { limit: maxLength });
    const [schema, mistake] = FORMATS.get(format) ?? [];
    return schema?.safeParse(value).error && mistake;
  }

  if (!Number.isFinite(value)) return say("mcp.notNumber");
  if (value < minimum) return say("mcp.tooSmall", { limit: minimum });
  if (value > maximum) return say("mcp.tooLarge", { limit: maximum });
  return type === "integer" && !Number.isSafeInteger(value) ? say("mcp.notWhole") : undefined;
}

/** The values by what the person is shown, which differs for each. */
function choicesOf({ enum: values = [], enumNames = [], oneOf, anyOf }: Choices): Map<string, string> {
  const all = oneOf ?? anyOf ?? values.map((value, index) => ({ const: value, title: enumNames[index] ?? value }));
  if (all.length > MAX_CHOICES) throw new Error(`A field may have ${MAX_CHOICES} choices.`);

  const choices = new Map<string, string>();
  for (const { const: value, title } of all) {
    let label = shorten(title, MAX_CHOICE_CHARS).toWellFormed();
    while (["", SKIP, DONE].map(english).includes(label) || choices.has(label)) label += ` (${choices.size + 1})`;
    choices.set(label, value);
  }
  return choices;
}
