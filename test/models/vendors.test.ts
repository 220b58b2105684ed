import { expect, test } from "vitest";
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
