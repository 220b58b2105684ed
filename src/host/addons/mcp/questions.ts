import type { ElicitRequestParams, ElicitResult } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Dialog } from "../../../protocol/extensions.ts";
import { shorten } from "../../../protocol/visible-text.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Waits } from "../../run/waits.ts";

const MAX_FIELDS = 50;
const MAX_CHOICES = 200;
const MAX_TEXT_CHARS = 4000;
const MAX_CHOICE_CHARS = 200;
const SKIP = "(Leave it out)";
const DONE = "(Done)";
const YES_OR_NO = new Map(Object.entries({ Yes: true, No: false }));

const FORMATS: Record<string, z.ZodType<string, string>> = {
  email: z.email("That is no email address."),
  uri: z.url("That is no address, such as https://example.com."),
  date: z.iso.date("That is no date, such as 2030-12-31."),
  "date-time": z.iso.datetime({ offset: true, error: "That is no time, such as 2030-12-31T18:00:00Z." }),
};

type Value = NonNullable<ElicitResult["content"]>[string];
type Question = Pick<Dialog, "kind" | "text"> & { options?: string[] };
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

  async function ask({ kind, text, options = [] }: Question): Promise<string> {
    const asker = { id: crypto.randomUUID(), extension: server, fromServer: true };
    const dialog = { ...asker, kind, title: tidy(params.message), text: tidy(text), options };
    const { answer, lapse } = await run.track(waits.ask(run, "dialog", dialog, withdrawn));
    if (answer === null || lapse === "unattended") throw new Unanswered("decline");
    if (lapse) throw new Unanswered("cancel");
    return String(answer);
  }

  try {
    if (params.mode === "url") {
      await ask({
        kind: "confirm",
        text: `If you agree, open this address in a browser, and answer yes:\n${params.url}`,
      });
      return { action: "accept" };
    }

    const { properties, required = [] } = params.requestedSchema;
    const fields = Object.entries(properties as Record<string, Field>);
    if (fields.length > MAX_FIELDS) throw new Error(`A form may have ${MAX_FIELDS} fields.`);
    if (fields.length === 0) await ask({ kind: "confirm", text: "" });

    const answers: [string, Value][] = [];
    for (const [index, [name, field]] of fields.entries()) {
      const place = fields.length > 1 ? ` (${index + 1}/${fields.length})` : "";
      const label = [`${field.title ?? name}${place}`, field.description].filter(Boolean).join("\n");
      const askForField: Ask = ({ text, ...rest }) => ask({ ...rest, text: `${label}\n${text}`.trim() });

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

  const choices: Map<string, Value> = field.type === "boolean" ? YES_OR_NO : choicesOf(field);
  if (choices.size === 0) return askForText(field, isRequired, ask);

  const options = [...choices.keys(), ...(isRequired ? [] : [SKIP])];
  return choices.get(await ask({ kind: "select", text: "", options }));
}

async function askForSeveral(field: Field, isRequired: boolean, ask: Ask): Promise<string[] | undefined> {
  const { items = {}, minItems = 0, maxItems = Infinity } = field;
  const left = choicesOf(items);
  const chosen = new Map<string, string>();

  while (left.size > 0 && chosen.size < maxItems) {
    const wayOut = chosen.size === 0 && !isRequired ? [SKIP] : chosen.size >= minItems ? [DONE] : [];
    const text = chosen.size > 0 ? `So far: ${[...chosen.keys()].join(", ")}` : "Choose one at a time.";
    const answer = await ask({ kind: "select", text, options: [...left.keys(), ...wayOut] });

    const value = left.get(answer);
    if (value === undefined) break;
    chosen.set(answer, value);
    left.delete(answer);
  }
  return chosen.size > 0 || isRequired ? [...chosen.values()] : undefined;
}

async function askForText(field: Field, isRequired: boolean, ask: Ask): Promise<Value | undefined> {
  const mayBeEmpty = field.default !== undefined || !isRequired;
  const ifEmpty = field.default === undefined ? "It may be left empty." : `Left empty, it is: ${field.default}`;

  for (let mistake = ""; ; ) {
    const typed = await ask({ kind: "input", text: `${mayBeEmpty ? ifEmpty : ""}\n${mistake}`.trim() });
    const isEmpty = typed.trim() === "";
    if (isEmpty && mayBeEmpty) return field.default;

    const { data, error } = schemaOf(field).safeParse(typed);
    if (!isEmpty && !error) return data;
    mistake = isEmpty ? "It needs an answer." : (error?.issues[0]?.message ?? "");
  }
}

function schemaOf(field: Field): z.ZodType<Value> {
  const { type, format = "", minimum = -Infinity, maximum = Infinity, minLength = 0, maxLength = Infinity } = field;
  if (type === "string") {
    const text = z
      .string()
      .min(minLength, `It needs at least ${minLength} characters.`)
      .max(maxLength, `It may have at most ${maxLength} characters.`);
    const formatted = FORMATS[format];
    return formatted ? text.trim().pipe(formatted) : text;
  }

  const number = z.coerce
    .number("That is no number.")
    .min(minimum, `It must be at least ${minimum}.`)
    .max(maximum, `It must be at most ${maximum}.`);
  return type === "integer" ? number.int("It must be a whole number.") : number;
}

/** The values by what the person is shown, which differs for each. */
function choicesOf({ enum: values = [], enumNames = [], oneOf, anyOf }: Choices): Map<string, string> {
  const all = oneOf ?? anyOf ?? values.map((value, index) => ({ const: value, title: enumNames[index] ?? value }));
  if (all.length > MAX_CHOICES) throw new Error(`A field may have ${MAX_CHOICES} choices.`);

  const choices = new Map<string, string>();
  for (const { const: value, title } of all) {
    let label = shorten(title, MAX_CHOICE_CHARS).toWellFormed();
    while (["", SKIP, DONE].includes(label) || choices.has(label)) label += ` (${choices.size + 1})`;
    choices.set(label, value);
  }
  return choices;
}
