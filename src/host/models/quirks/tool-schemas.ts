import { isObject } from "../../../protocol/json.ts";

type Schema = Record<string, unknown>;

interface ObjectSchema extends Schema {
  properties: Record<string, unknown>;
  required?: string[];
}

/**
 * `hosted` keeps all that is valid, `portable` what llama.cpp and Ollama take, and `gemini` what Vertex does. `plain` is
 * for a tool that has been refused. Arguments are checked against the tool's own schema in every case, so a model that is
 * shown a looser one gains nothing by it.
 */
export type Dialect = "hosted" | "portable" | "gemini" | "plain";

const UNIONS = ["allOf", "anyOf", "oneOf"];
const HOLD_LISTS = [...UNIONS, "prefixItems"];
const HOLD_ONE = ["items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"];
const HOLD_NAMED = ["properties", "patternProperties", "$defs", "definitions"];
const COUNTS = ["minLength", "maxLength", "minItems", "maxItems"];
const BOUNDS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];

const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];
const PYTHON_TYPES = new Map(
  Object.entries({ str: "string", float: "number", int: "integer", bool: "boolean", list: "array", dict: "object" }),
);

const PLAIN_KEYWORDS = ["type", "description", "enum", "items", "properties", "required"];
const GEMINI_KEYWORDS = [...PLAIN_KEYWORDS, ...COUNTS, "minimum", "maximum", "default", "nullable", "anyOf", "format"];

/** llama.cpp writes a count out as so many rules of a grammar, and gives up at some thousands. */
const LARGEST_COUNT = 100;
/** References can multiply, so that a short schema has no end. */
const MOST_REFERENCES = 200;
const MOST_LEVELS = 32;
/** llama.cpp and Ollama refuse `true` as a schema, and llama.cpp takes `{}` for an object. */
const ANYTHING: Schema = { description: "Any value." };

const RESTRICTIONS: Record<Dialect, (schema: Schema) => Schema> = {
  // OpenAI checks a pattern with an engine that lacks these.
  hosted: (schema) => (/\\[pP]\{|\(\?<[a-z]/i.test(String(schema.pattern)) ? withPatternInWords(schema) : schema),
  portable: loosen,
  gemini: (schema) => forGemini(loosen(schema)),
  plain: (schema) => forPlainest(loosen(schema)),
};

/** `note` says in words what the schema can no longer say. */
export function translateSchema(original: unknown, dialect: Dialect): { schema: ObjectSchema; note: string } {
  const root = isObject(original) ? original : {};
  let references = 0;

  function visit(node: unknown, followed: string[], level: number): Schema {
    const known = isObject(node) && level <= MOST_LEVELS ? node : ANYTHING;

    // Ollama and Gemini drop a reference or refuse it, and the others take only one to the usual place.
    const { $ref, ...beside } = known;
    const target = lookUp(root, $ref);
    const isKept =
      dialect === "hosted" && /^#\/(\$defs|definitions)\/[\w.-]+$/.test(String($ref)) && target !== ANYTHING;
    if (typeof $ref === "string" && !isKept) {
      const isEndless = followed.includes($ref) || ++references > MOST_REFERENCES;
      return visit({ ...(isEndless ? ANYTHING : target), ...beside }, [...followed, $ref], level);
    }

    // Ollama and Gemini know no `allOf`.
    const { allOf, ...rest } = known;
    if (allOf && dialect !== "hosted") {
      const parts = ++references > MOST_REFERENCES ? [] : schemasIn(allOf);
      const resolved = parts.map(({ $ref, ...part }) => ({
        ...($ref && !followed.includes(`${$ref}`) ? lookUp(root, $ref) : {}),
        ...part,
      }));
      return visit(merge([...resolved, rest]), [...followed, ...namesIn(parts.map((part) => part.$ref))], level + 1);
    }

    const schema = correct(known);
    const inside = (inner: unknown): Schema => visit(inner, followed, level + 1);
    if (dialect !== "hosted") for (const keyword of ["$defs", "definitions"]) delete schema[keyword];

    for (const [keyword, value] of Object.entries(schema)) {
      if (keyword === "additionalProperties" && typeof value === "boolean") continue;
      if (HOLD_ONE.includes(keyword)) schema[keyword] = inside(value);
      if (HOLD_LISTS.includes(keyword)) schema[keyword] = (value as unknown[]).map(inside);
      if (HOLD_NAMED.includes(keyword)) {
        schema[keyword] = Object.fromEntries(Object.entries(value as Schema).map(([name, one]) => [name, inside(one)]));
      }
    }
    return RESTRICTIONS[dialect](schema);
  }

  const { schema, note } = asOneObject(root);
  return { schema: visit(schema, ["#"], 0) as ObjectSchema, note };
}

/** Type names such as `str` and `STRING` become JSON Schema's at every level, since no argument could pass for them. */
export function withKnownTypes(node: unknown, level = 0): unknown {
  if (Array.isArray(node) && level <= MOST_LEVELS) return node.map((one) => withKnownTypes(one, level + 1));
  if (!isObject(node) || level > MOST_LEVELS) return node;

  const schema = { ...node };
  correctType(schema);
  for (const [keyword, value] of Object.entries(schema)) {
    if (HOLD_ONE.includes(keyword) || HOLD_LISTS.includes(keyword)) schema[keyword] = withKnownTypes(value, level + 1);
    if (HOLD_NAMED.includes(keyword) && isObject(value)) {
      const named = Object.entries(value).map(([name, one]) => [name, withKnownTypes(one, level + 1)]);
      schema[keyword] = Object.fromEntries(named);
    }
  }
  return schema;
}

function correctType(schema: Schema): string[] {
  const named = [schema.type].flat().map((type) => String(type).toLowerCase());
  const types = [...new Set(named.map((type) => PYTHON_TYPES.get(type) ?? type))];
  if (schema.type === undefined || !types.every((type) => TYPES.includes(type))) delete schema.type;
  else schema.type = types.length > 1 ? types : types[0];
  return types;
}

/** Mends what is no valid JSON Schema of today: older drafts, and what people write by hand. */
function correct({ $schema: _, $id, ...schema }: Schema): Schema {
  const drop = (keywords: string[], isValid: (value: unknown) => boolean): void => {
    for (const keyword of keywords) if (keyword in schema && !isValid(schema[keyword])) delete schema[keyword];
  };

  const types = correctType(schema);
  if (Array.isArray(schema.items)) schema.items = { anyOf: schema.items };
  // OpenAI and Gemini refuse a list that does not say what it holds.
  if (types.includes("array")) schema.items ??= schema.prefixItems ? { anyOf: schema.prefixItems } : ANYTHING;

  drop([...HOLD_LISTS, "enum", "required", "examples"], (value) => Array.isArray(value) && value.length > 0);
  drop(HOLD_NAMED, isObject);
  drop([...COUNTS, ...BOUNDS, "multipleOf"], (value) => typeof value === "number");
  drop(["description", "title", "format", "pattern", "$ref"], (value) => typeof value === "string");
  if (schema.required) schema.required = [...new Set(namesIn(schema.required))];
  return schema;
}

function withPatternInWords({ pattern, ...schema }: Schema): Schema {
  return String(pattern).startsWith("^") ? describe(schema, `Must match ${pattern}`) : schema;
}

/** llama.cpp refuses a pattern without anchors, and cannot compile `\d` or `\S` in any. */
function loosen({ oneOf, ...rest }: Schema): Schema {
  const schema = withPatternInWords(rest);
  // Ollama knows neither of these two.
  if (oneOf) schema.anyOf ??= oneOf;
  if ("const" in schema) schema.enum ??= [schema.const];

  for (const keyword of COUNTS) if (Number(schema[keyword]) > LARGEST_COUNT) delete schema[keyword];
  for (const keyword of BOUNDS)
    if (Math.abs(Number(schema[keyword])) >= Number.MAX_SAFE_INTEGER) delete schema[keyword];
  return schema;
}

/** Each node has one type, or is a union with nothing beside it. Only a string has a list of values. */
function forGemini(given: Schema): Schema {
  const { anyOf, type: _, ...common } = given;
  const types = typesOf(given);
  const forms = schemasIn(anyOf)
    .flatMap((form) => schemasIn(form.anyOf ?? form))
    .filter(({ type }) => types.length === 0 || types.includes(`${type}`));
  const branches = forms.length > 0 ? forms : types.map((type) => ({ type }));
  const present = branches.filter(({ type }) => type !== "null");
  const nullable = present.length < branches.length || undefined;

  if (present.length === 0) return anyOf || types.length > 0 ? { type: "null" } : anyValue(given);
  const typed = present.map((branch) => narrow(merge([branch, common, nullable ? { nullable } : {}]), GEMINI_KEYWORDS));
  return typed.length > 1 ? { anyOf: typed } : (typed[0] as Schema);
}

function anyValue({ description }: Schema): Schema {
  return { anyOf: ["string", "number", "boolean", "object"].map((type) => ({ type, description })) };
}

/** Of a union, the first form stands for all. */
function forPlainest({ anyOf, ...given }: Schema): Schema {
  const schema = merge([schemasIn(anyOf).find(({ type }) => type !== "null") ?? {}, given]);
  const types = typesOf(schema);
  return narrow({ ...schema, type: types.find((type) => type !== "null") ?? types[0] ?? "string" }, PLAIN_KEYWORDS);
}

/** Keeps those of the keywords that suit the schema's one type. */
function narrow(given: Schema, keywords: string[]): Schema {
  const { type, enum: values, format, properties } = given;
  let schema = Object.fromEntries(Object.entries(given).filter(([keyword]) => keywords.includes(keyword)));

  if (Array.isArray(values) && !(type === "string" && values.every((value) => value && typeof value === "string"))) {
    schema = describe({ ...schema, enum: undefined }, `One of ${JSON.stringify(values)}.`);
  }
  if (format && format !== "date-time") schema = describe({ ...schema, format: undefined }, `Format: ${format}.`);

  const required = namesIn(given.required).filter((name) => Object.hasOwn(Object(properties), name));
  schema.required = type === "object" && required.length > 0 ? required : undefined;
  if (type !== "object") schema.properties = undefined;
  if (type !== "array") schema.items = undefined;
  return Object.fromEntries(Object.entries(schema).filter(([, value]) => value !== undefined));
}

/** Those that it names, or else those that its other keywords show. */
function typesOf(schema: Schema): string[] {
  if (schema.type) return namesIn([schema.type].flat());
  if (schema.properties) return ["object"];
  if (schema.items) return ["array"];

  const values = Array.isArray(schema.enum) ? schema.enum : [];
  return [...new Set(values.map((value) => (value === null ? "null" : typeof value)))];
}

/** OpenAI and Anthropic take only a plain object at the top, so a union there gives it the properties of its branches. */
function asOneObject(root: Schema): { schema: Schema; note: string } {
  const forms = new Map<string, Map<string, unknown>>();
  const choices: string[][][] = [];
  let visits = 0;

  /** Notes the properties, and gives those that are required whichever branch holds. */
  function gather(node: Schema): string[] {
    if (++visits > MOST_REFERENCES) return [];
    for (const [name, form] of Object.entries(isObject(node.properties) ? node.properties : {})) {
      forms.set(name, (forms.get(name) ?? new Map()).set(JSON.stringify(form), form));
    }

    const parts = [...schemasIn(node.allOf), ...(node.$ref ? [lookUp(root, node.$ref)] : [])];
    const required = [...namesIn(node.required), ...parts.flatMap(gather)];
    const branches = [node.anyOf, node.oneOf].flatMap(schemasIn).map(gather);
    const common = branches[0]?.filter((name) => branches.every((branch) => branch.includes(name))) ?? [];
    if (branches.some((branch) => branch.length > common.length)) choices.push(branches);
    return [...required, ...common];
  }

  const required = gather(root);
  const merged = [...forms].map(([name, ways]) => [
    name,
    ways.size > 1 ? { anyOf: [...ways.values()] } : [...ways.values()][0],
  ]);
  const { description, additionalProperties, $defs, definitions } = root;
  const kept = Object.entries({ description, additionalProperties, $defs, definitions }).filter(([, is]) => is != null);
  const schema = { type: "object", properties: Object.fromEntries(merged), required, ...Object.fromEntries(kept) };

  const inWords = (sets: string[][]): string => sets.map((names) => `(${names.join(", ")})`).join(" or ");
  return { schema, note: choices.map((sets) => `\nGive the arguments ${inWords(sets)}.`).join("") };
}

/** A schema that asks what all of these ask. The later ones win. */
function merge(parts: Schema[]): Schema {
  const merged: Schema = Object.assign({}, ...parts);
  if (merged.properties)
    merged.properties = Object.fromEntries(parts.flatMap((part) => Object.entries(part.properties ?? {})));
  if (merged.required) merged.required = [...new Set(parts.flatMap((part) => namesIn(part.required)))];
  return merged;
}

function describe(schema: Schema, sentence: string): Schema {
  return { ...schema, description: `${schema.description ?? ""} ${sentence}`.trim() };
}

function lookUp(root: Schema, reference: unknown): Schema {
  const [start, ...path] = String(reference).split("/");
  let found: unknown = start === "#" ? root : undefined;
  for (const step of path) found = (found as Schema | undefined)?.[step.replaceAll("~1", "/").replaceAll("~0", "~")];
  return isObject(found) ? found : ANYTHING;
}

function namesIn(list: unknown): string[] {
  return Array.isArray(list) ? list.filter((name) => typeof name === "string") : [];
}

function schemasIn(value: unknown): Schema[] {
  return [value].flat().filter(isObject);
}
