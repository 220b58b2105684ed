import { expect, test } from "vitest";
import { say } from "../../src/testkit/model-server/script.ts";
import { KEY, OPENING, openLocal, openModels, openServer } from "./setup.ts";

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
  expect(await sent(await openLocal([say("Hi")]), schema)).toEqual(schema);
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
