import { expect, test } from "vitest";
import { parseDefinition } from "../../src/host/addons/subagents/definition.ts";
import { checkRules } from "../../src/host/broker/policy/rules.ts";
import { toolNames } from "../../src/host/tools/registry.ts";
import { taskTool } from "../../src/host/tools/task.ts";
import { toolSpecs } from "../../src/host/tools/tool.ts";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, reply, say } from "../../src/testkit/model-server/script.ts";
import { cast, requestsOf, task } from "./cast.ts";

const page = (fields: string, body = "Be brief."): string => `---\n${fields}\n---\n\n${body}\n`;
const LOOKS = { tools: ["read", "grep"], readOnly: true };

test("a rule can name the task tool", () => {
  expect(() => checkRules([{ tool: "task", decision: "deny" }], toolNames())).not.toThrow();
});

test("the task tool takes little of every request", () => {
  const [{ sequential, ...spec }] = toolSpecs([taskTool(() => Promise.reject())], 200_000);
  expect(JSON.stringify({ type: "function", function: spec }).length).toBeLessThanOrEqual(750);
});

test.each([
  ["", { name: "my-helper", tools: undefined, model: undefined, readOnly: false, instructions: "Be brief." }],
  ["name: Code Checker\nmodel: inherit\ncolor: red", { name: "code-checker", model: undefined }],
  ["tools: Read, Grep", LOOKS],
  ["Tools: read grep", LOOKS],
  ['tools: ["Read", "Grep"]', LOOKS],
  ["tools:\n  - read_file\n  - grep_search", LOOKS],
  ["tools：Read，Grep", LOOKS],
  ["allowed-tools: Read, Grep", LOOKS],
  ["tools: []", { tools: [], readOnly: true }],
  ["tools: *", { tools: undefined, readOnly: false }],
  ["tools: Glob, MultiEdit, WebFetch, mcp__db", { tools: ["find", "ls", "edit", "fetch", "mcp__db__*"] }],
  ["tools: Read, Bash", { tools: ["read", "bash", "jobs"], readOnly: false }],
  ["tools: Bash(git diff:*, git log:*)", { readOnly: true, patterns: { bash: ["git diff:*", "git log:*"] } }],
  ["tools: Bash(git diff:*), Bash(*)", { readOnly: false, patterns: undefined }],
  ["tools: WebFetch(domain:a.test), Edit(*.{md,txt})", { patterns: { fetch: ["a.test"], edit: ["*.{md,txt}"] } }],
  ["tools: WebSearch(news)", { notes: [expect.stringContaining("not applied")] }],
  ["disallowedTools: Write, Edit", { withoutTools: ["write", "edit"], readOnly: true }],
  ["tools:\n  write: false\n  edit: false\n  bash: true", { tools: undefined, readOnly: true }],
  ["permissionMode: plan", { readOnly: true }],
  ["readonly: true", { readOnly: true }],
])("a definition with %j is read", (fields, expected) => {
  const parsed = parseDefinition(page(`description: Use when: asked.\n${fields}`), "/agents/My_Helper.md");
  expect(parsed).toMatchObject({ description: "Use when: asked.", ...expected });
});

test("a description of many lines that is not YAML leaves the other fields as they are", () => {
  const examples = '<example>\nContext: a change\nuser: "Check it"\nassistant: "I will: now"\n</example>';
  const text = page(`name: checker\ndescription: Checks. Examples:\\n\\n${examples}\n\ntools: Read, Grep\nmodel: opus`);
  expect(parseDefinition(text, "a.md")).toMatchObject({ description: "Checks.", model: "opus", ...LOOKS });
});

test("definitions load from the home, from a folder only under trust, and pick their tools and model", async () => {
  const saved = `\ufeff${page("description: Counts things.\ntools: Read\nmodel: Haiku", "Count well.")}`;
  const script = cast({
    Lead: [task("A", { subagent_type: "counter" }), say("Done")],
    Again: [
      reply(
        task("B", { subagent_type: "Counter" }),
        task("C", { subagent_type: "thinker" }),
        task("D", { subagent_type: "far" }),
      ),
      say("Done"),
    ],
    B: [bash("true"), say("3")],
    C: [say("Hm")],
  });
  const models = ["m1", "claude-haiku-4-5", "claude-3-5-haiku-20241022"].map((id) => ({ id }));
  await using app = await startApp({
    script,
    files: { ".claude/agents/team/counter.md": saved.replaceAll("\n", "\r\n"), ".claude/agents/README.md": "Ours" },
    config: ({ baseUrl }) => ({ routes: { local: { baseUrl, models } } }),
  });
  writeFiles(app.home, {
    "agents/thinker.md": page("description: Thinks.\nmodel: opus\nreadonly: true"),
    "agents/far.md": page("description: Is elsewhere.\nmodel: gone/big"),
    "agents/notes.md": "# Notes",
  });

  const untrusted = await app.run(["--mode", "auto", "Lead"]);
  expect(untrusted.stderr).toMatch(/notes.md is not used as a subagent\. It has no front matter/);
  expect(untrusted.stderr).toContain('There is no subagent type "counter"');
  expect(requestsOf(app, "Lead")[0]?.system).not.toContain("Counts things");

  expect((await app.cli(["trust", "."])).code).toBe(0);
  expect((await app.cli(["subagents", "types"])).stdout).toContain("read-only · model Haiku · tools: read\n");
  const { stderr } = await app.run(["--mode", "auto", "Again"]);

  expect(requestsOf(app, "Again")[0]?.system).toContain("- counter: Counts things.\n- far: Is elsewhere.");
  expect(requestsOf(app, "B")[0]).toMatchObject({ model: "claude-haiku-4-5", tools: ["read"] });
  expect(requestsOf(app, "B")[0]?.system).toContain("Count well.");
  expect(requestsOf(app, "B")[1]?.toolResults[0]).toMatch(/not found|no tool|not allowed/i);
  expect(requestsOf(app, "C")[0]?.model).toBe("m1");
  expect(stderr).toMatch(/asks for opus, which .* does not have, so it uses m1/);
  expect(requestsOf(app, "Again")[1]?.toolResults[2]).toMatch(/^The subagent far cannot start\. .*gone/);
});
