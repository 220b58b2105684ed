import { z } from "zod";
import { code, codeList, prose } from "./markdown.ts";

export type Schema = z.core.JSONSchema.JSONSchema;

export interface Field {
  name: string;
  schema: Schema;
  isRequired: boolean;
}

/** As it is written or sent, so a key that has a default is optional. */
export function toSchema(type: z.ZodType): Schema {
  return z.toJSONSchema(type, { io: "input", unrepresentable: "any" });
}

export function fieldsOf({ properties = {}, required = [] }: Schema): Field[] {
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    schema: schema as Schema,
    isRequired: required.includes(name),
  }));
}

/** The names alone, with `?` after an optional one. */
export function fieldNames(fields: Field[]): string {
  return codeList(fields.map(({ name, isRequired }) => (isRequired ? name : `${name}?`)));
}

/** The object that a field is, or that its list or its map holds, with what that adds to the field's path. */
export function objectIn(schema: Schema): { suffix: string; object: Schema } | undefined {
  const candidates = { "": schema, "[]": schema.items, ".NAME": schema.additionalProperties };
  for (const [suffix, candidate] of Object.entries(candidates)) {
    const object = candidate as Schema | undefined;
    if (object?.properties) return { suffix, object };
  }
  return undefined;
}

export function typeOf(schema: Schema): string {
  const { type, anyOf, items, maxItems, additionalProperties } = schema;
  if (schema.const !== undefined) return codeList([schema.const]);
  if (schema.enum) return codeList(schema.enum);
  if (anyOf) return anyOf.map(typeOf).join(" or ");
  if (Array.isArray(type)) return type.map((one) => typeOf({ ...schema, type: one })).join(" or ");

  if (type === "array") {
    const plural = typeOf(items as Schema).replace(/(?<!`)\b(?:string|number|boolean|object)\b/g, "$&s");
    return `list of ${maxItems ? `up to ${figure(maxItems)} ` : ""}${plural}`;
  }
  if (type === "object") return additionalProperties && !schema.properties ? "map" : "object";
  if (type === "number" || type === "integer") return `${type}${rangeOf(schema)}`;
  if (type === "null") return code("null");
  return schema.format === "uri" ? "URL" : (type ?? "any");
}

function rangeOf({ minimum, maximum }: Schema): string {
  if (maximum === undefined || maximum === Number.MAX_SAFE_INTEGER) return "";
  const hasMinimum = minimum !== undefined && minimum !== Number.MIN_SAFE_INTEGER;
  return hasMinimum ? `, ${figure(minimum)} to ${figure(maximum)}` : `, up to ${figure(maximum)}`;
}

function figure(value: number): string {
  return value.toLocaleString("en");
}

/** A default that the schema does not fill in stands at the end of the description, after "Default: ". */
export function explain({ schema, isRequired }: Field): { fallback: string; meaning: string } {
  const [meaning, stated] = (schema.description ?? "").split(". Default: ");
  const filled = typeof schema.default === "string" ? schema.default : JSON.stringify(schema.default);

  let fallback = isRequired ? "Required" : "";
  if (stated) fallback = /^(?:true|false|\d+)$/.test(stated) ? code(stated) : prose(stated);
  else if (filled && filled !== "{}" && filled !== "[]") fallback = code(filled);
  return { fallback, meaning: prose(meaning) };
}
