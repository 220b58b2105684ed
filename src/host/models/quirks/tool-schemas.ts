import type { Message } from "@earendil-works/pi-ai";

type Schema = Record<string, unknown>;

/**
 * `hosted` keeps all that it can, and `portable` only what every server takes. Arguments are checked against the tool's
 * own schema either way, so a model that is shown a looser one gains nothing by it.
 */
export type Dialect = "hosted" | "portable";

const UNIONS = ["allOf", "anyOf", "oneOf"];
const HOLD_SCHEMAS = [...UNIONS, "items", "prefixItems", "additionalProperties"];
const HOLD_NAMED_SCHEMAS = ["properties", "$defs", "definitions"];
const COUNTS = ["minLength", "maxLength", "minItems", "maxItems"];

/** llama.cpp writes a count out as so many rules of a grammar, and gives up at some thousands. */
const LARGEST_COUNT = 100;
/** References can multiply, so that a short schema has no end. */
const MOST_REFERENCES = 200;
/** llama.cpp and Ollama refuse `true` as a schema, and llama.cpp takes `{}` for an object. */
const ANYTHING = { description: "Any value." };

const translations = { hosted: new WeakMap<object, Schema>(), portable: new WeakMap<object, Schema>() };

/** The transcript with the schemas of its tools in a form that the provider accepts. */
export function withToolsIn(dialect: Dialect, messages: Message[]): Message[] {
  return messages.map((message) => {
    if (message.role !== "system" || !message.toolsAdded) return message;

    const toolsAdded = message.toolsAdded.map((tool) => {
      const parameters = translations[dialect].get(tool.parameters) ?? translate(tool.parameters as Schema, dialect);
      translations[dialect].set(tool.parameters, parameters);
      return { ...tool, parameters };
    });
    return { ...message, toolsAdded };
  });
}

function translate(root: Schema, dialect: Dialect): Schema {
  let references = 0;

  function visit(node: unknown, followed: string[]): unknown {
    if (Array.isArray(node)) return node.map((item) => visit(item, followed));
    if (!isSchema(node)) return dialect === "portable" ? ANYTHING : node;

    // Ollama drops a reference in silence, and llama.cpp refuses one that leads nowhere.
    const { $ref, ...beside } = node;
    if (dialect === "portable" && typeof $ref === "string") {
      const isEndless = followed.includes($ref) || ++references > MOST_REFERENCES;
      const target = isEndless ? ANYTHING : lookUp(root, $ref);
      return visit({ ...target, ...beside }, [...followed, $ref]);
    }

    const schema = dialect === "portable" ? loosen(node) : { ...node };
    for (const [keyword, value] of Object.entries(schema)) {
      if (keyword === "additionalProperties" && typeof value === "boolean") continue;
      if (HOLD_SCHEMAS.includes(keyword)) schema[keyword] = visit(value, followed);
      if (HOLD_NAMED_SCHEMAS.includes(keyword) && isSchema(value)) {
        const named = Object.entries(value).map(([name, inner]) => [name, visit(inner, followed)]);
        schema[keyword] = Object.fromEntries(named);
      }
    }

    // OpenAI and Gemini refuse a list that does not say what it holds.
    if ([schema.type].flat().includes("array")) schema.items ??= ANYTHING;
    return schema;
  }

  return asOneObject(visit(root, []) as Schema, root);
}

function loosen({ $schema: _, $defs, definitions, pattern, oneOf, ...schema }: Schema): Schema {
  // llama.cpp refuses a pattern without anchors, and cannot compile `\d` or `\S` in any. The model can still read it.
  if (typeof pattern === "string" && pattern.startsWith("^")) {
    schema.description = `${schema.description ?? ""} Must match ${pattern}`.trim();
  }

  // Ollama knows neither of these two.
  if (oneOf) schema.anyOf ??= oneOf;
  if ("const" in schema) schema.enum ??= [schema.const];

  for (const keyword of COUNTS) if (Number(schema[keyword]) > LARGEST_COUNT) delete schema[keyword];
  for (const keyword of ["minimum", "maximum"]) {
    if (Math.abs(Number(schema[keyword])) >= Number.MAX_SAFE_INTEGER) delete schema[keyword];
  }
  return schema;
}

/** OpenAI and Anthropic take only a plain object at the top, so a union there gives it the properties of its branches. */
function asOneObject({ allOf, anyOf, oneOf, not: _, ...schema }: Schema, root: Schema): Schema {
  const branchesOf = (union: unknown): Schema[] =>
    [union]
      .flat()
      .filter(isSchema)
      .map((branch) => (typeof branch.$ref === "string" ? lookUp(root, branch.$ref) : branch));

  const properties = new Map<string, unknown[]>();
  for (const part of [schema, ...[allOf, anyOf, oneOf].flatMap(branchesOf)]) {
    for (const [name, property] of Object.entries(part.properties ?? {})) {
      properties.set(name, [...(properties.get(name) ?? []), property]);
    }
  }

  const merged = [...properties].map(([name, forms]) => [name, forms.length > 1 ? { anyOf: forms } : forms[0]]);
  const required = new Set([schema, ...branchesOf(allOf)].flatMap((part) => part.required ?? []));
  return {
    ...schema,
    type: "object",
    properties: Object.fromEntries(merged),
    ...(required.size > 0 && { required: [...required] }),
  };
}

function lookUp(root: Schema, reference: string): Schema {
  const [start, ...path] = reference.split("/");
  let found: unknown = start === "#" ? root : undefined;
  for (const step of path) found = (found as Schema | undefined)?.[step.replaceAll("~1", "/").replaceAll("~0", "~")];
  return isSchema(found) ? found : ANYTHING;
}

function isSchema(value: unknown): value is Schema {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
