import { expect, test } from "vitest";
import { translateSchema } from "../../src/host/models/quirks/tool-schemas.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { KEY, OPENING, openLocal, openModels, openServer } from "./setup.ts";
import { CHAT, chunk, GOOGLE, openWire, stream } from "./wire.ts";

const text = { type: "string" };
const anything = { description: "Any value." };
const object = (properties, more) => ({ type: "object", properties, ...more });

async function sent({ ask, server }, parameters) {
  const before = structuredClone(parameters);
  await ask({ messages: [{ ...OPENING[0], toolsAdded: [{ name: "t", description: "T", parameters }] }, OPENING[1]] });

  expect(parameters).toEqual(before);
  return server.requests[0].body.tools[0].function.parameters;
}

async function openHosted() {
  const server = await openServer([say("Hi")]);
  return { server, ...openModels({ routes: { deepseek: { baseUrl: server.baseUrl } } }, { DEEPSEEK_API_KEY: KEY }) };
}

// llama.cpp 9222 or Ollama 0.24 refuses each of these, fails to compile it, or drops it.
test.each([
  [{ ...text, pattern: "\\S" }, text],
  [
    { ...text, pattern: "^\\d+$", description: "An id." },
    { ...text, description: "An id. Must match ^\\d+$" },
  ],
  [
    { ...text, minLength: 1, maxLength: 100_000 },
    { ...text, minLength: 1 },
  ],
  [
    { type: "array", items: { ...text, pattern: "a" }, maxItems: 5000 },
    { type: "array", items: text },
  ],
  [true, anything],
  [
    { $ref: "#/$defs/name", description: "Who" },
    { ...text, description: "Who" },
  ],
  [{ $ref: "#/$defs/missing" }, anything],
  [{ $ref: "#/$defs/tree" }, object({ child: anything })],
  [{ oneOf: [{ const: "a" }, text] }, { anyOf: [{ const: "a", enum: ["a"] }, text] }],
])("a server is shown %j as %j", async (given, shown) => {
  const $defs = { name: { ...text, pattern: "a" }, tree: object({ child: { $ref: "#/$defs/tree" } }) };
  expect(await sent(await openLocal([say("Hi")]), object({ x: given }, { $defs }))).toEqual(object({ x: shown }));
});

test("names and values that look like keywords are left alone", async () => {
  const schema = object(
    { pattern: text, $ref: text, oneOf: { type: "object", default: { pattern: "a" } } },
    { required: ["pattern"], additionalProperties: false },
  );
  expect(await sent(await openLocal([say("Hi")]), object({ schema }))).toEqual(object({ schema }));
});

test("references that multiply do not swell a request", async () => {
  const level = (depth) => object({ a: { $ref: `#/$defs/${depth + 1}` }, b: { $ref: `#/$defs/${depth + 1}` } });
  const $defs = Object.fromEntries(Array.from({ length: 40 }, (_, depth) => [depth, level(depth)]));
  expect(JSON.stringify(await sent(await openLocal([say("Hi")]), { ...level(0), $defs })).length).toBeLessThan(50_000);
});

test.each([
  [object({ x: { ...text, pattern: "\\S", maxLength: 5000 } }), undefined],
  [{}, object({})],
  [object({ x: { type: "array" } }), object({ x: { type: "array", items: anything } })],
  [
    { anyOf: [object({ x: text }, { required: ["x"] }), object({ x: { type: "number" }, y: text })] },
    object({ x: { anyOf: [text, { type: "number" }] }, y: text }),
  ],
  [{ allOf: [object({ x: text }, { required: ["x"] })] }, object({ x: text }, { required: ["x"] })],
])("a hosted provider is shown %j as it is, or as %j", async (given, shown) => {
  expect(await sent(await openHosted(), given)).toEqual(shown ?? given);
});

const number = { type: "number" };
const $defs = { point: object({ a: text }, { required: ["a"] }) };

// biome-ignore format: a table
test.each([
  ["hosted", { type: "Str", required: true, description: null, enum: [] }, text],
  ["hosted", { type: "any", properties: null }, {}],
  ["hosted", { ...number, minimum: 0, exclusiveMinimum: true }, { ...number, minimum: 0 }],
  ["hosted", { type: "array", items: [text, number] }, { type: "array", items: { anyOf: [text, number] } }],
  ["hosted", { anyOf: [{ type: ["array", "null"] }] }, { anyOf: [{ type: ["array", "null"], items: anything }] }],
  ["hosted", { ...text, pattern: "^\\p{L}+$" }, { ...text, description: "Must match ^\\p{L}+$" }],
  ["hosted", { $ref: "#/$defs/point" }, { $ref: "#/$defs/point" }],
  ["hosted", { $ref: "#/properties/y" }, number],
  ["hosted", { $ref: "https://example.test/a.json" }, anything],
  ["portable", { allOf: [{ $ref: "#/$defs/point" }, object({ b: text })] }, object({ a: text, b: text }, { required: ["a"] })],
  ["gemini", { $ref: "#/$defs/point", additionalProperties: false, "x-order": 1 }, $defs.point],
  ["gemini", { type: ["string", "null"], format: "uri" }, { ...text, nullable: true, description: "Format: uri." }],
  ["gemini", { anyOf: [number, { type: "null" }], description: "N" }, { ...number, nullable: true, description: "N" }],
  ["gemini", { oneOf: [text, number], description: "N" }, { anyOf: [{ ...text, description: "N" }, { ...number, description: "N" }] }],
  ["gemini", { type: "integer", enum: [1, 2], exclusiveMinimum: 0 }, { type: "integer", description: "One of [1,2]." }],
  ["gemini", { const: "a" }, { ...text, enum: ["a"] }],
  ["gemini", { ...text, properties: { a: text }, required: ["a"] }, text],
  ["gemini", object({ a: text }, { required: ["b"], anyOf: [{ required: ["a"] }] }), object({ a: text })],
  ["gemini", { type: "array" }, { type: "array", items: { anyOf: expect.arrayContaining([{ ...text, ...anything }]) } }],
  ["plain", { anyOf: [{ type: "null" }, { ...number, minimum: 1 }], default: 2 }, number],
])("in the %s dialect, %j is %j", (dialect, given, shown) => {
  expect(translateSchema(object({ x: given, y: number }, { $defs }), dialect).schema.properties.x).toEqual(shown);
});

test.each(["hosted", "portable", "gemini", "plain"])("no schema stops the %s dialect", (dialect) => {
  const loop = { allOf: [{ $ref: "#" }, { $ref: "#/$defs/a" }], $ref: "#/$defs/a" };
  const deep = Array(2000)
    .fill(0)
    .reduce((items) => ({ type: "array", items }), text);
  for (const odd of [null, true, [], "x", { properties: 3, required: "a", anyOf: 1, allOf: 2, items: 0 }, loop, deep]) {
    for (const schema of [odd, object({ odd }, { $defs: { a: loop } })]) {
      expect(translateSchema(schema, dialect).schema).toMatchObject({ type: "object", properties: {} });
    }
  }
});

test("a union at the top keeps every branch, and says which arguments go together", () => {
  const branch = (kind, name) => object({ kind: { const: kind }, [name]: text }, { required: ["kind", name] });
  const { schema, note } = translateSchema(
    { oneOf: [branch("a", "id"), { $ref: "#/x" }], x: branch("b", "url") },
    "hosted",
  );

  expect(schema).toEqual(
    object({ kind: { anyOf: [{ const: "a" }, { const: "b" }] }, id: text, url: text }, { required: ["kind"] }),
  );
  expect(note).toContain("(kind, id) or (kind, url)");
});

const offering = (...toolsAdded) => [{ ...OPENING[0], toolsAdded }, OPENING[1]];

test("Gemini gets its dialect over either API", async () => {
  const tool = { name: "t", description: "T", parameters: object({ x: { type: ["string", "null"] } }) };
  for (const api of [GOOGLE, CHAT]) {
    const { ask, bodies } = await openWire(api, undefined, { model: { id: "gemini-3-pro" } });
    await ask(offering(tool));
    expect(JSON.stringify(bodies[0].tools)).toContain('"x":{"type":"string","nullable":true}');
  }
});

test("names that a provider refuses are changed on the way out, and changed back", async () => {
  const tool = {
    name: `1.a/${"b".repeat(70)}`,
    description: "T",
    parameters: object({ $top: text }, { required: ["$top"] }),
  };
  const { ask, bodies } = await openWire(CHAT, ({ tools: [{ function: sent }] }) => {
    const call = { name: sent.name, arguments: JSON.stringify({ [sent.parameters.required[0]]: "5" }) };
    return stream(chunk({ tool_calls: [{ index: 0, id: "a", function: call }] }, "tool_calls"));
  });
  const { message } = await ask(offering(tool));
  await ask([...offering(tool), message]);

  expect(message.content).toMatchObject([{ name: tool.name, arguments: { $top: "5" } }]);
  expect(bodies[0].tools[0].function.name).toMatch(/^[a-z_][\w-]{0,63}$/);
  expect(JSON.stringify(bodies[1])).not.toMatch(/\$top|1\.a/);
});

test("tools past the provider's limit are left out, and the person is told", async () => {
  const tools = Array.from({ length: 130 }, (_, index) => ({ name: `t${index}`, description: "T", parameters: {} }));
  const { ask, bodies } = await openWire(CHAT);

  expect((await ask(offering(...tools))).notices).toEqual([expect.stringContaining("the last 2 are left out")]);
  expect(bodies[0].tools).toHaveLength(128);
});
