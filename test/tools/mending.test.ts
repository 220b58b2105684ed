import { readdirSync, symlinkSync } from "node:fs";
import { parseToolCallArguments } from "@earendil-works/pi-ai/utils/json-parse";
import { expect, test } from "vitest";
import { mendCalls } from "../../src/host/agents/builtin/mend-calls.ts";
import { createTools } from "../../src/host/tools/registry.ts";
import { toolSpecs } from "../../src/host/tools/tool.ts";
import { updatePlanTool } from "../../src/host/tools/update-plan.ts";
import { workbench } from "./bench.ts";

const own = createTools({ sandbox: { status: { kind: "none" } } });
const properties = {
  tags: { anyOf: [{ type: "array", items: { type: "string" } }, { type: "null" }] },
  filter: { type: "object" },
  body: { type: "string" },
  pageId: { type: "integer" },
};
const foreign = ["mcp__wiki__save_page", "mcp__wiki__open", "mcp__shop__open"].map((name) => ({
  name,
  parameters: { type: "object", properties, required: ["pageId"] },
}));
const mend = (name, args) =>
  mendCalls({ content: [{ type: "toolCall", name, arguments: args }] }, [...toolSpecs(own, 4096), ...foreign], own)
    .content[0];

test.each([
  ["Read", "read"],
  [" bash\n", "bash"],
  ["functions.bash", "bash"],
  ["functions.read:0", "read"],
  ["default_api:write_file", "write"],
  ["grep<|channel|>commentary", "grep"],
  ["Glob", "find"],
  ["run_shell_command", "bash"],
  ["WebFetch", "fetch"],
  ["save_page", "mcp__wiki__save_page"],
  ["wiki:open", "mcp__wiki__open"],
  ["open", "open"],
  ["github.read", "github.read"],
  ["constructor", "constructor"],
])("a call of %j goes to %s", (said, meant) => {
  expect(mend(said, {}).name).toBe(meant);
});

const edits = [{ oldText: "a\n", newText: "b" }];

test.each([
  ["edit", { path: "f", edits: JSON.stringify(edits) }, { path: "f", edits }],
  ["edit", { path: "f", edits: '[{"oldText":"a\n","newText":"b"}]' }, { path: "f", edits }],
  ["edit", { path: "f", edits: [JSON.stringify(edits[0])] }, { path: "f", edits }],
  ["edit", { path: "f", edits: edits[0] }, { path: "f", edits }],
  ["edit", { path: "f", edits: '[{"oldText":' }, { path: "f", edits: '[{"oldText":' }],
  ["edit", { filePath: "f", edits: [{ old_str: "a\n", new_text: "b" }], explanation: "Why" }, { path: "f", edits }],
  [
    "edit",
    { file_path: "f", old_string: "a", new_string: "", replace_all: "True" },
    { path: "f", edits: [{ oldText: "a", newText: "", replaceAll: true }] },
  ],
  ["edit", { path: "f", edits: [{ oldText: "a", newText: null }] }, { path: "f", edits: [{ oldText: "a" }] }],
  ["write", { path: "f", content: null }, { path: "f" }],
  ["write", { path: "f", content: "null" }, { path: "f", content: "null" }],
  ["write", { file: "f.json", contents: { a: 1 } }, { path: "f.json", content: '{\n  "a": 1\n}\n' }],
  ["write", { path: "f", file_path: "g", content: "[1]" }, { path: "f", file_path: "g", content: "[1]" }],
  ["read", { path: "7", offset: "3", limit: "", encoding: null }, { path: "7", offset: 3 }],
  ["read", { path: "f", start_line: 10, end_line: "19" }, { path: "f", offset: 10, limit: 10 }],
  ["read", { arguments: '{"path":"f"}' }, { path: "f" }],
  ["grep", { query: "x", include: "*.ts", "-i": "true" }, { pattern: "x", glob: "*.ts", ignoreCase: true }],
  ["bash", { cmd: ["bash", "-lc", "ls | wc"], timeout: 120_000 }, { command: "ls | wc", timeout: 120 }],
  ["bash", { command: ["echo", "a; b"], run_in_background: "false" }, { command: "echo 'a; b'", background: false }],
  ["bash", { command: "make 2>&1", workdir: "my app" }, { command: "cd 'my app' && make 2>&1" }],
  ["bash", { command: "ls; rm x", cwd: "sub" }, { command: "cd sub || exit; ls; rm x" }],
  [
    "mcp__wiki__save_page",
    { tags: '["a"]', filter: '{"b":null}', body: "[1]", page_id: "4", file_path: null },
    { tags: ["a"], filter: { b: null }, body: "[1]", pageId: 4, file_path: null },
  ],
  ["mcp__wiki__save_page", { tags: null, body: null }, { tags: null }],
  [
    "mcp__wiki__save_page",
    { tags: "['it\\'s', 'True,]']", filter: "{'b': None}" },
    { tags: ["it's", "True,]"], filter: { b: null } },
  ],
  ...[
    "[{'oldText': 'a\\n', 'newText': '\\x62'}]",
    JSON.stringify(JSON.stringify(edits)),
    `\`\`\`json\n${JSON.stringify(edits)}\n\`\`\``,
    '[{"oldText":"a\\n","newText":"b",},]',
    { 0: edits[0] },
    { item: edits },
    [edits],
    [{ ...edits[0], file_path: "f" }],
  ].map((sent) => ["edit", { path: "f", edits: sent }, { path: "f", edits }]),
  ["edit", { changes: [{ path: "f", find: "a\n", replacement: "b" }] }, { path: "f", edits }],
  ["edit", { path: "f", edits: [], ...edits[0], expected_replacements: 1 }, { path: "f", edits }],
  ["edit", { path: "f", edits, replace_all: true }, { path: "f", edits: [{ ...edits[0], replaceAll: true }] }],
  ["edit", { path: "f", edits: [{ ...edits[0], path: "g" }] }, { path: "f", edits: [{ ...edits[0], path: "g" }] }],
  ["read", { name: "read", arguments: { paths: ["f"], limit: -1 } }, { path: "f" }],
  ["read", { path: "f", view_range: [2, 3] }, { path: "f", offset: 2, limit: 2 }],
  [
    "grep",
    { pattern: "x", glob: ["*.ts", "*.js"], case_sensitive: false, "-A": 2 },
    { pattern: "x", glob: "{*.ts,*.js}", ignoreCase: true, context: 2 },
  ],
  ["bash", { command: '["echo", "a b"]', timeout: "2m" }, { command: "echo 'a b'", timeout: 120 }],
  ["bash", { command: "```sh\nls\n```", timeout: 0 }, { command: "ls" }],
  ["bash", { command: "make", env: { CC: "a b" }, cwd: "sub" }, { command: "cd sub || exit; export 'CC=a b'; make" }],
])("%s takes %j as %j", (name, sent, meant) => {
  expect(mend(name, sent).arguments).toEqual(meant);
});

test.each([
  [JSON.stringify('{"path":"f"}'), true],
  ["{'path': 'f'}", true],
  ['{"path": "f",}', true],
  ['{"path":"f"}{"path":"f"}', true],
  ['{}{"path":"f"}', true],
  ['{"path":"f"}}', true],
  ['[{"path":"f"}]', true],
  ['{"path":"f"}\n</tool_call>', true],
  ['{"path":"f"', false],
  ["{'path': 'f}", false],
  ['{"path":"f"}{"path":"g"}', false],
  ['[{"path":"f"},{"path":"g"}]', false],
  ['{"path":"f"}, "offset": 2}', false],
])("the arguments %s are plain: %s", (text, isPlain) => {
  const sent = { type: "toolCall", name: "read", ...parseToolCallArguments(text) };
  const [call] = mendCalls({ content: [sent] }, toolSpecs(own, 4096), own).content;
  expect(call).toEqual(isPlain ? { type: "toolCall", name: "read", arguments: { path: "f" } } : sent);
});

test.each([
  [{ command: "view", view_range: [2, -1] }, "read", { offset: 2 }],
  [{ command: "create", file_text: "a", old_str: null }, "write", { content: "a" }],
  [{ command: "str_replace", old_str: "a\n", new_str: "b" }, "edit", { edits }],
  [{ command: "str_replace", old_str: "a" }, "edit", { edits: [{ oldText: "a", newText: "" }] }],
  [
    { command: "insert", insert_line: "2", insert_text: "b" },
    "edit",
    { edits: [{ oldText: "", newText: "b", afterLine: 2 }] },
  ],
  [{ command: "rename" }, undefined, { command: "rename" }],
])("Anthropic's editor with %j is %s", (sent, meant, args) => {
  for (const name of ["str_replace_editor", "functions.str_replace_based_edit_tool"]) {
    const call = { type: "toolCall", name: meant ?? name, arguments: { path: "f", ...args } };
    expect(mend(name, { path: "f", ...sent })).toEqual(call);
  }
});

test("its undo_edit takes back one edit after another, and says when it cannot", async () => {
  const [bench, history] = [workbench({ f: "a\r\nb\r\n" }), []];
  async function send(args) {
    const sent = { type: "toolCall", id: "1", name: "str_replace_editor", arguments: { path: "f", ...args } };
    const reply = mendCalls({ role: "assistant", content: [sent] }, toolSpecs(own, 4096), own, history);
    const [call] = reply.content;
    if (call.argumentsError) return call.argumentsError;

    await bench.run(call.name, call.arguments);
    history.push(reply, { role: "toolResult", toolCallId: "1", isError: false });
    return bench.text("f");
  }

  expect(await send({ command: "str_replace", old_str: "b", new_str: "c" })).toBe("a\r\nc\r\n");
  expect(await send({ command: "insert", insert_line: 1, new_str: "x\ny" })).toBe("a\r\nx\r\ny\r\nc\r\n");
  expect(await send({ command: "undo_edit", path: "./f" })).toBe("a\r\nc\r\n");
  expect(await send({ command: "undo_edit" })).toBe("a\r\nb\r\n");
  expect(await send({ command: "undo_edit" })).toContain("cannot be undone");
});

test.each([
  ["a\nb", 0, "x\na\nb"],
  ["a\nb", 2, "a\nb\nx"],
  ["a\nb\n", 2, "a\nb\nx\n"],
  ["", 0, "x\n"],
  ["a\nb\n", 3, "There is no line 3: the file has 2. Nothing was changed."],
  ["a\n", undefined, "oldText is empty. To insert lines, add afterLine beside it. Nothing was changed."],
])("inserting into %j after line %s gives %j", async (content, afterLine, expected) => {
  const bench = workbench({ f: content });
  const outcome = await bench.run("edit", { path: "f", edits: [{ oldText: "", newText: "x\n", afterLine }] }).then(
    () => bench.text("f"),
    ({ message }) => message,
  );
  expect(outcome).toBe(expected);
});

test("a command that fills a reply is run ten times", () => {
  const content = Array(60).fill({ type: "toolCall", name: "bash", arguments: { command: "echo >> log" } });
  const mended = mendCalls({ content }, toolSpecs(own, 4096), own).content;
  expect(mended.filter(({ argumentsError }) => !argumentsError)).toHaveLength(10);
});

test.each([
  ["src/a.ts:12:3", "src/a.ts"],
  ["src/a.ts#L2-L3", "src/a.ts"],
  ["my%20notes.md", "my notes.md"],
  ["@src/a.ts", "src/a.ts"],
  ['@"my notes.md"', "my notes.md"],
  ["'my notes.md'", "my notes.md"],
  ["`src/a.ts`\n", "src/a.ts"],
  ["my\\ notes.md", "my notes.md"],
  ["src\\a.ts", "src/a.ts"],
  ["file://WORK/my%20notes.md", "my notes.md"],
  ["Shots/Screenshot at 9.22.20 PM.txt", "Shots/Screenshot at 9.22.20\u202fPM.txt"],
  ["Capture d'écran v 13.txt", "Capture d’écran v\u00a013.txt".normalize("NFD")],
  ["2024 年报告.txt", "2024年报告.txt"],
])("the name %j finds %j", async (typed, stored) => {
  const bench = workbench({ [stored]: "old" });
  const path = typed.replace("WORK", bench.at("."));

  await bench.edit(path, "old", "new");
  expect([bench.text(stored), await bench.say("read", { path })]).toEqual(["new", "new"]);
});

test("a name that exists means itself, two that look alike are not guessed at, and a new file gets its own", async () => {
  const bench = workbench({ "@a": "at", a: "plain", "b\u00a0c": "", "b\u202fc": "", 第1章: "kept" });
  symlinkSync("nowhere", bench.at("'a'"));

  expect(await bench.say("read", { path: "@a" })).toBe("at");
  await expect(bench.say("read", { path: "'a'" })).rejects.toThrow("does not exist");
  await expect(bench.say("read", { path: "b c" })).rejects.toThrow("does not exist");

  for (const path of ["第 1 章", "@types/x.d.ts", '"new file"']) await bench.run("write", { path, content: "" });
  expect(bench.text("第1章")).toBe("kept");
  expect(readdirSync(bench.at("."))).toEqual(expect.arrayContaining(["第 1 章", "@types", "new file"]));
});

test("replaceAll changes every occurrence, and keeps the line ends", async () => {
  const bench = workbench({ f: "aaa\r\nb a\r\n" });
  await bench.run("edit", { path: "f", edits: [{ oldText: "a", newText: "xy", replaceAll: true }] });
  expect(bench.text("f")).toBe("xyxyxy\r\nb xy\r\n");
});

test.each([
  ["browser_navigate", { url: "localhost:3000" }, { action: "open", url: "localhost:3000" }],
  ["browser_click", { element: "Add", ref: "e5" }, { action: "click", target: "e5" }],
  ["browser_select_option", { ref: "e2", values: ["Tea"] }, { action: "type", target: "e2", text: "Tea" }],
  ["browser", { action: "Press_Key", key: "Enter" }, { action: "press", text: "Enter" }],
])("%s with %j is a call of the browser", (name, sent, meant) => {
  const content = [{ type: "toolCall", name, arguments: sent }];
  const [mended] = mendCalls({ content }, toolSpecs(own, 200_000), own).content;
  expect([mended.name, mended.arguments]).toEqual(["browser", meant]);
});

test("a checklist's statuses may be in other agents' words", () => {
  const todos = ["Done", "in-progress", "not-started", "lost"].map((status) => ({ content: "a", status }));
  const content = [{ type: "toolCall", name: "TodoWrite", arguments: { todos } }];
  const tools = [updatePlanTool];
  const [{ arguments: args }] = mendCalls({ content }, toolSpecs(tools, 200_000), tools).content;
  expect(args.plan.map(({ status }) => status)).toEqual(["completed", "in_progress", "pending", "lost"]);
});
