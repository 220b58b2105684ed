import { expect, test } from "vitest";
import { z } from "zod";
import { createTools } from "../../src/host/tools/registry.ts";
import { workbench } from "./bench.ts";

test("every tool's arguments can be told to a model", () => {
  const required = createTools({ sandbox: { status: { kind: "none" } } }).map((tool) => [
    tool.name,
    z.toJSONSchema(tool.parameters, { io: "input" }).required,
  ]);
  expect(Object.fromEntries(required)).toEqual({
    read: ["path"],
    write: ["path", "content"],
    edit: ["path", "edits"],
    grep: ["pattern"],
    find: ["pattern"],
    ls: undefined,
    bash: ["command"],
    jobs: ["action"],
    fetch: ["url"],
    browser: ["action"],
    web_search: ["query"],
    update_plan: ["plan"],
    ask: ["questions"],
    memory: ["action", "target"],
    search_history: ["query"],
  });
});

test.each(["a b.txt", "-rf", "--help", "[id]*?{a,b}.txt", "(group)", "$(x)'\"", "中文😀", "n".repeat(255), "a\nb"])(
  "all tools work on a file named %j",
  async (name) => {
    const bench = workbench();
    const shown = name.includes("\n") ? JSON.stringify(name) : name;

    await bench.run("write", { path: name, content: "one\n" });
    await bench.edit(name, "one", "two");

    expect(bench.text(name)).toBe("two\n");
    expect(await bench.say("read", { path: name })).toBe("two\n");
    expect(await bench.say("ls", {})).toBe(shown);
    expect(await bench.say("find", { pattern: "*" })).toBe(shown);
    expect(await bench.say("grep", { pattern: "two" })).toBe(`${shown}:1: two`);
    expect(await bench.say("grep", { pattern: "two", path: name })).toBe(`${shown}:1: two`);
  },
);

test("a name is found in its other Unicode spelling, and no twin is made", async () => {
  const stored = "café/résumé.txt".normalize("NFD");
  const bench = workbench({ [stored]: "old" });

  await bench.run("write", { path: stored.normalize("NFC"), content: "new" });

  expect(bench.text(stored)).toBe("new");
  expect(await bench.say("find", { pattern: "résumé*".normalize("NFC") })).toBe(stored);
});

test("a name that is too long is refused in plain words", async () => {
  await expect(workbench().run("write", { path: "n".repeat(300), content: "" })).rejects.toThrow("name too long");
});

test("an argument that write does not know is refused, not dropped", async () => {
  const bench = workbench({ log: "kept" });
  await expect(bench.run("write", { path: "log", content: "more", append: true })).rejects.toThrow("append");
});
