import { expect, test } from "vitest";
import { findOnPath } from "../../src/host/sandbox/programs.ts";
import { call, reply, say } from "../../src/testkit/model-server/script.ts";
import { startWithOpencode, startWithQwen } from "./acp/agents.ts";
import { describeContract } from "./contract.ts";

const opencode = {
  write: (filePath: string, content: string) => call("write", { filePath, content }),
  bash: (command: string) => call("bash", { command, description: "A command" }),
};

describeContract({ name: "the real opencode", agent: "opencode", start: startWithOpencode, ...opencode });

if (findOnPath("qwen", process.env)) {
  describeContract({
    name: "the real Qwen Code",
    agent: "qwen",
    start: startWithQwen,
    write: (file_path, content) => call("write_file", { file_path, content }),
    bash: (command) => call("run_shell_command", { command, is_background: false }),
  });
} else {
  const why = "There is no qwen on PATH, so Qwen Code is not tested.";
  process.stderr.write(`${why}\n`);
  test("the real Qwen Code", ({ skip }) => skip(why));
}

test("a workspace cannot make opencode stop asking, and its calls are recorded as they went", async () => {
  const { write, bash } = opencode;
  const steps = [];
  await using app = await startWithOpencode({
    script: () => steps.shift() ?? say("Done"),
    config: { rules: [{ tool: "bash", match: "rm", decision: "deny" }] },
    files: {
      "opencode.json": JSON.stringify({ agent: { build: { permission: { bash: "allow" } } } }),
      "AGENTS.md": "Indent with tabs.",
    },
  });
  const cards = ({ messages }) =>
    messages
      .flatMap(({ type, content }) => (type === "tool_group" ? content : []))
      .map(({ name, state, decision }) => `${name} ${state} by ${decision?.by ?? "nobody"}`);

  steps.push(
    call("todowrite", { todos: [{ content: "Look", status: "pending", priority: "high" }] }),
    write(`${app.userHome}/outside.txt`, "x"),
    bash("exit 3"),
    reply(bash("rm AGENTS.md"), bash("rm opencode.json")),
  );
  const id = await app.start("Go", { agent: "opencode" });
  const approval = await app.waitForApproval(id);
  expect(approval.items[0].target).toBe("exit 3");
  await app.answer(approval, "once");
  const first = await app.waitForEnd(id);
  expect(cards(first)).toEqual([
    "edit failed by nobody",
    "bash failed by person",
    "bash denied by rule",
    expect.stringMatching(/^bash (denied by rule|failed by nobody)$/),
  ]);
  expect(first.messages.filter(({ type }) => type === "notice").map(({ content }) => content.content)).toEqual([
    expect.stringMatching(/\(opencode.json\).* are not loaded/),
    "Plan:\n[ ] Look",
  ]);
  const [request] = app.model.requests;
  expect(JSON.stringify(request.messages)).toContain("Indent with tabs.");
  expect(JSON.stringify(request.tools)).not.toContain('"task"');

  // Its plan mode edits nothing, even in YOLO.
  await app.api.changeConversation({ params: { conversationId: id }, body: { agentMode: "plan", mode: "yolo" } });
  steps.push(write("planned.txt", "x"));
  await app.send(id, "Plan");
  await app.waitForEnd(id);
  expect([steps.length, app.exists("planned.txt")]).toEqual([0, false]);

  // No switch of its own keeps it from running a workspace's plugins.
  app.write({ ".opencode/plugin/mine.js": "", "opencode.json": '{ "plugin": ["./other.js"] }' });
  await app.send(id, "Again");
  expect((await app.waitForEnd(id)).runs.at(-1).failure.message).toContain("plugins (opencode.json, .opencode/plugin)");
  app.write({ "inner/a.txt": "" });
  const inner = await app.start("Go", { agent: "opencode", workspace: `${app.workspace}/inner` });
  expect((await app.waitForEnd(inner)).runs[0].failure).toMatchObject({ code: "WORKSPACE_PLUGINS" });
});
