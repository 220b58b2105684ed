import { expect, test } from "vitest";
import { shareOfPrice } from "../../src/host/models/prices.ts";
import { limitsOf, makerOf } from "../../src/host/models/vendors.ts";

test.each([
  ["openai", "https://api.openai.com/v1", { tools: 128, images: 500 }],
  ["anthropic", "https://api.anthropic.com", { requestBytes: 32e6, imageBytes: 5e6, imageSide: 2000 }],
  ["work", "https://generativelanguage.googleapis.com/v1beta/openai", { tools: 512 }],
  ["work", "https://shop.openai.azure.com/openai/v1", { images: 50 }],
  ["groq", "http://127.0.0.1:9/v1", { images: 5, requestBytes: 4e6 }],
  ["openai", "https://api.groq.com/openai/v1", { images: 5 }],
  ["lab", "", { tools: 128, imageTypes: ["image/png", "image/jpeg"] }],
])("the route %s at %s has the limits %j", (provider, baseUrl, limits) => {
  expect(limitsOf({ id: "m1", provider, baseUrl })).toMatchObject(limits);
});

test.each([
  ["us.anthropic.claude-opus-5-5", "anthropic"],
  ["google/gemini-3-pro", "google"],
  ["deepseek-ai/DeepSeek-V4", "deepseek"],
  ["qwen3", undefined],
])("%s is made by %s", (id, maker) => {
  expect(makerOf({ id, provider: "lab", baseUrl: "" })).toBe(maker);
});

test("DeepSeek costs half outside its peak hours, but not through a reseller or at a typed price", () => {
  const share = (times, baseUrl = "https://api.deepseek.com", config = {}) =>
    shareOfPrice({ route: { baseUrl, config }, model: { id: "m1" } }, ...times.map((time) => Date.parse(`${time}Z`)));
  const onMonday = ["00:59", "01:00", "03:59", "04:00", "06:00", "09:59", "10:00"].map((time) => `2026-12-07T${time}`);
  const saturday = ["2026-12-05T02:00"];

  expect(onMonday.map((time) => share([time]))).toEqual([0.5, 1, 1, 0.5, 1, 1, 0.5]);
  expect([share(saturday), share(onMonday.slice(0, 2)), share(saturday, "http://127.0.0.1:9")]).toEqual([0.5, 1, 1]);
  expect(share(saturday, undefined, { models: [{ id: "m1", cost: { input: 1, output: 2 } }] })).toBe(1);
});
