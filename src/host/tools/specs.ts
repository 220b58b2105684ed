import { z } from "zod";
import type { Tool, ToolSpec } from "./tool.ts";

/** In tokens. Up to this, the full descriptions and schemas would take too much of the window. */
export const SMALL_WINDOW = 16_384;
const SHORT_DESCRIPTION_CHARS = 200;

type Schema = z.core.JSONSchema.BaseSchema;

/** Every run lists the tools, and converting their schemas would be the slowest part of its start. */
const converted = new WeakMap<z.ZodType, Schema>();

/** The tools as a model with this window is offered them. Only reads may run side by side. */
export function toolSpecs(tools: Tool[], contextWindow: number): ToolSpec[] {
  return tools.flatMap((tool) => {
    const offer = contextWindow > SMALL_WINDOW ? fullOffer(tool) : shortOffer(tool);
    return offer ? [{ name: tool.name, ...offer, sequential: tool.category !== "info" }] : [];
  });
}

type Offer = { description: string; parameters: Schema };

function fullOffer({ description, parameters, schema }: Tool): Offer {
  const { $schema, ...rest } = schema ?? toJsonSchema(parameters);
  return { description, parameters: rest };
}

function shortOffer(tool: Tool): Offer | undefined {
  const { short } = tool;
  if (short === "omitted") return undefined;

  const { description, parameters } = fullOffer(tool);
  if (!short) {
    const start = description.slice(0, SHORT_DESCRIPTION_CHARS).toWellFormed();
    return { description: start === description ? start : `${start}…`, parameters };
  }

  const kept = Object.entries(parameters.properties ?? {}).filter(([name]) => short.parameters.includes(name));
  return {
    description: short.description,
    parameters: shapeOf({ ...parameters, properties: Object.fromEntries(kept) }),
  };
}

/** Names and types alone. It forbids nothing, so a parameter that a result's note names can still be passed. */
function shapeOf({ type, enum: choices, properties, required, items }: Schema): Schema {
  const shapes = Object.entries(properties ?? {}).map(([name, property]) => [name, shapeOf(property as Schema)]);
  return {
    type,
    ...(choices && { enum: choices }),
    ...(properties && { properties: Object.fromEntries(shapes) }),
    ...(required && { required }),
    ...(items && { items: shapeOf(items as Schema) }),
  };
}

function toJsonSchema(parameters: z.ZodType): Schema {
  const schema = converted.get(parameters) ?? z.toJSONSchema(parameters, { io: "input" });
  converted.set(parameters, schema);
  return schema;
}
