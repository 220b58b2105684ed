import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { MAX_BYTES, outputBudget } from "../../src/host/tools/output.ts";
import { createTools } from "../../src/host/tools/registry.ts";
import { toolSpecs } from "../../src/host/tools/tool.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, call, read, reply, say } from "../../src/testkit/model-server/script.ts";

const tools = createTools({ sandbox: { status: { kind: "bubblewrap" } } });
const lines = Array.from({ length: 1000 }, (_, index) => `line ${index + 1} `.padEnd(44, "x"));
const text = `${lines.join("\n")}\n`;

test("a small window is offered tools that take about 600 tokens, with every required parameter", () => {
  const full = toolSpecs(tools, 128_000);
  const short = toolSpecs(tools, 4096);
  const sent = short.map(({ sequential, ...spec }) => ({ type: "function", function: spec }));

  expect(JSON.stringify(sent).length).toBeLessThan(600 * 4);
  expect(short.map(({ name }) => name)).toEqual(["read", "write", "edit", "grep", "find", "ls", "bash", "fetch"]);
  for (const { name, parameters } of short) {
    const { required = [] } = full.find((spec) => spec.name === name).parameters;
    expect(Object.keys(parameters.properties)).toEqual(expect.arrayContaining(required));
  }
  expect(full.map(({ description }) => description)).toEqual(
    tools.filter(({ name }) => name !== "web_search").map(({ description }) => description),
  );
});

test("no schema has a pattern, which some local servers turn into a grammar", () => {
  expect(JSON.stringify(toolSpecs(tools, 128_000))).not.toMatch(/"pattern":"/);
});

test("a large window gives each call the usual limit, and a crowded small one still gives each something", () => {
  expect(outputBudget(128_000, 30)).toBe(MAX_BYTES);
  expect(outputBudget(4096, 100)).toBeGreaterThan(0);
});

test("the results of one batch take a quarter of a small window, and each says how to get the rest", async () => {
  const names = Object.fromEntries(lines.slice(0, 200).map((line) => [`many/${line}`, ""]));
  const calls = [
    call("read", { path: "big.txt", encoding: "utf-8" }),
    call("grep", { pattern: "line", path: "big.txt" }),
    call("find", { pattern: "line*" }),
    call("ls", { path: "many" }),
    bash("cat big.txt"),
    bash("cat big.txt", { background: true }),
  ];
  const nextOffset = (result) => Number(/offset=(\d+)/.exec(result)[1]);
  await using app = await startApp({
    files: { "big.txt": text, ...names },
    config: ({ baseUrl }) => ({
      routes: { local: { api: "openai-completions", baseUrl, models: [{ id: "m1", contextWindow: 16_000 }] } },
    }),
    script: [
      reply(...calls),
      ({ toolResults }) => read("big.txt", { offset: nextOffset(toolResults[0]) }),
      say("Done"),
    ],
  });
  await app.waitForEnd(await app.start("Look", { mode: "yolo" }));

  const [offer, { toolResults }, last] = app.model.requests;
  expect(offer.tools).not.toContain("jobs");
  expect(toolResults.join("").length).toBeLessThan((16_000 / 4) * 3.2);

  const saved = toolResults.slice(1).map((result) => readFileSync(/whole output is in (.*)\]/.exec(result)[1], "utf8"));
  expect(saved.slice(3)).toEqual([text, text]);

  const offset = nextOffset(toolResults[0]);
  expect(toolResults[0]).toContain(`${lines[offset - 2]}\n\n[`);
  expect(last.toolResults.at(-1)).toMatch(new RegExp(`^${lines[offset - 1]}`));
});
