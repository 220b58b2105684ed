import { ENGLISH } from "./english.ts";
import { fill, type Phrase, type Phrased, type Text, type Value } from "./fill.ts";

type English = typeof ENGLISH;

export type Subject = keyof English;

/** What another language must have for a subject. */
export type Wordings<Name extends Subject> = Record<keyof English[Name], string>;

export type Code = { [Name in Subject]: `${Name}.${keyof English[Name] & string}` }[Subject];

type WordingOf<Key> = Key extends `${infer Name extends Subject}.${infer Rest}`
  ? English[Name][Rest & keyof English[Name]]
  : never;

type NameOf<Slot> = Slot extends ` ${string}` ? never : Slot extends `${infer Name}${"|" | "?"}${string}` ? Name : Slot;

type SlotsOf<Wording> = Wording extends `${infer Before}{${infer Slot}}${infer Rest}`
  ? (Before extends `${string}$` ? never : NameOf<Slot>) | SlotsOf<Rest>
  : never;

type ValuesFor<Slots> = [Slots] extends [never] ? [] : [values: Record<Slots & string, Value>];

/** Reads as English inside a string, such as one for the model. */
class Said implements Phrase {
  readonly code: string;
  declare readonly values?: Record<string, Value>;

  constructor(code: string, values?: Record<string, Value>) {
    this.code = code;
    if (values) this.values = values;
  }

  toString(): string {
    return english(this);
  }
}

/** All that the host tells a person on the page starts here. The code's English wording says which values it takes. */
export function say<Key extends Code>(code: Key, ...[values]: ValuesFor<SlotsOf<WordingOf<Key>>>): Phrase {
  return new Said(code, values);
}

export function english(text: Text): string {
  return typeof text === "string" ? text : (fill(ENGLISH, text) ?? text.code);
}

/** One after another, without those that are empty. */
export function sentences(...texts: (Text | false | undefined)[]): Text {
  const parts = texts.filter((text): text is Text => !!text);
  return parts.length > 1 ? say("system.sentences", { parts }) : (parts[0] ?? "");
}

/** A cause that is no failure by itself, but is quoted in one. */
export class PhrasedError extends Error {
  readonly text: Text;

  constructor(text: Text, options?: ErrorOptions) {
    super(english(text), options);
    this.text = text;
  }
}

/** A record before `worded`: these fields may be phrases. */
export type Unworded<Fields, Key extends keyof Fields> = {
  [Name in keyof Fields]: Name extends Key
    ? Fields[Name] extends string[]
      ? Text[]
      : Fields[Name] | Phrase
    : Fields[Name];
};

type InEnglish<Field> = Field extends Phrase
  ? keyof Field extends keyof Phrase
    ? string
    : Field
  : Field extends readonly (infer Item)[]
    ? InEnglish<Item>[]
    : Field;

/**
 * Makes a record fit to store or send. Each phrase becomes its English, for programs and the terminal, and is kept in
 * `phrases` under its field's name, for the page. A phrase whose field has since been given other text is dropped.
 */
export function worded<const Fields extends object>(
  fields: Fields,
): { -readonly [Name in keyof Fields]: InEnglish<Fields[Name]> } & Phrased {
  const { phrases: _, ...rest } = fields as Phrased;
  const phrases: Record<string, Phrase> = {};

  function word(key: string, value: unknown): unknown {
    const text = typeof value === "string" ? restore(fields, key, value) : value;
    if (!(text instanceof Said)) return value;
    phrases[key] = text;
    return english(text);
  }

  const entries = Object.entries(rest).map(([key, value]) => [
    key,
    Array.isArray(value) ? value.map((each, index) => word(`${key}.${index}`, each)) : word(key, value),
  ]);
  return { ...Object.fromEntries(entries), ...(Object.keys(phrases).length > 0 && { phrases }) };
}

/** A field of a worded record, as a part for another phrase. */
export function textIn<Fields extends Phrased, Key extends keyof Fields & string>(
  fields: Fields,
  key: Key,
): Fields[Key] | Phrase {
  const value = fields[key];
  return typeof value === "string" ? (restore(fields, key, value) as Fields[Key] | Phrase) : value;
}

export function textsIn<Key extends string>(fields: Phrased & Record<Key, string[]>, key: Key): Text[] {
  return fields[key].map((value, index) => restore(fields, `${key}.${index}`, value));
}

function restore({ phrases }: Phrased, key: string, value: string): Text {
  const phrase = phrases?.[key];
  return phrase && english(phrase) === value ? new Said(phrase.code, phrase.values) : value;
}

/** With a full stop, unless it has one. */
export function asSentence(text: Text): Text {
  return english(text).endsWith(".") ? text : say("system.sentence", { what: text });
}

/** Without repeats. */
export function distinct(texts: Text[]): Text[] {
  return [...new Map(texts.map((text) => [english(text), text])).values()];
}

/** Changes every string in a text, as to hide a key. */
export function mapText(text: Text, change: (words: string) => string): Text {
  if (typeof text === "string") return change(text);

  const map = (value: Value): Value => {
    if (typeof value === "number") return value;
    return Array.isArray(value) ? value.map((each) => mapText(each, change)) : mapText(value, change);
  };
  const values = text.values && Object.entries(text.values).map(([name, value]) => [name, map(value)]);
  return new Said(text.code, values && Object.fromEntries(values));
}
