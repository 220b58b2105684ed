import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { App } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { call, reply, say } from "../../src/testkit/model-server/script.ts";
import { serve } from "../sandbox/place.ts";
import { puppet, startWithPuppet } from "./acp/agents.ts";
import { installStandIn } from "./subjects.ts";

const cards = ({ messages }) => messages.flatMap((message) => (message.type === "tool_group" ? message.content : []));

/** Nothing if the turn ends without one. */
async function nextQuestion(app: App, id) {
  const waits = ({ approvals, conversation }) => approvals.length > 0 || conversation.state.lastOutcome;
  return (await app.waitForSnapshot(id, waits)).approvals[0];
}

async function turn(app: App, id, text: string) {
  await app.send(id, text);
  return app.waitForEnd(id);
}

test("aionrs: reused call ids, a shell of its choosing and new git hooks hide nothing", async () => {
  const steps = [];
  await using app = await startWithPuppet({
    script: () => steps.shift() ?? say("Done"),
    config: { rules: [{ tool: "bash", match: "echo", decision: "allow" }] },
  });
  installStandIn(app);
  const exec = (cmd: string, shell?: string) => call("ExecCommand", { cmd, shell }, "call_0");

  // The ledger and the model's own history both tell the calls apart.
  const hook = "git init -q && echo x > .git/hooks/pre-commit";
  steps.push(reply(exec("touch a"), exec("touch b")), exec(hook));
  const id = await app.start("Go", { agent: "aionrs", mode: "yolo" });
  const made = cards(await app.waitForEnd(id));
  expect.soft(made.slice(0, 3).map(({ target }) => target)).toEqual(["touch a", "touch b", hook]);
  expect.soft(JSON.stringify(app.model.requests.at(-1).messages)).toMatch(/touch a.*touch b.*git init/);

  const { alert, operationId } = made.at(-1);
  expect.soft(alert?.text).toContain("Belay took away .git/hooks/pre-commit");
  expect.soft(app.exists(".git/hooks/pre-commit")).toBe(false);
  if (alert) await app.api.restoreAlert({ params: { operationId } });
  expect.soft(app.exists(".git/hooks/pre-commit")).toBe(true);

  expect.soft(made[0].decision).toMatchObject({ allowed: true, by: "mode" });

  // One of its own commands goes alone, and the note about the hook waits for the next message.
  expect.soft((await turn(app, id, "/help")).messages.at(-1).content.content).toContain("Available commands");

  // Another shell than Belay's would run the command beside the agent.
  await app.api.changeConversation({ params: { conversationId: id }, body: { mode: "default" } });
  steps.push(exec("echo one", "bash"), exec("echo two", "./bash"), exec("echo three", "sh"));
  await turn(app, id, "Again");
  const { messages, toolResults } = app.model.requests.at(-1);
  expect(toolResults.slice(-3)).toEqual(
    [/one/, /run in bash/, /run in bash/].map((words) => expect.stringMatching(words)),
  );
  expect(JSON.stringify(messages)).toMatch(/^(?!.*\/help).*Belay took away/);
});

test("ACP: an approval is for one file and one text, and an agent that was removed runs no more", async () => {
  const rules = [
    { tool: "mcp__docs__*", decision: "allow" },
    { tool: "bash", match: "cat", decision: "deny" },
  ];
  await using app = await startWithPuppet({ config: { rules } });
  const id = await app.start("[]", { agent: "puppet", mode: "auto_edit" });
  const params = { conversationId: id };
  const [{ id: messageId }] = (await app.waitForEnd(id)).messages;

  // The path becomes a link to a file outside, between the permission and the write.
  const path = `${app.workspace}/a.txt`;
  const outside = join(app.userHome, "outside.txt");
  writeFiles(app.userHome, { "outside.txt": "mine" });
  const edit = (newText: string) => ({ toolCallId: "1", kind: "edit", content: [{ type: "diff", path, newText }] });
  const pause = { ask: { toolCallId: "2", kind: "execute", rawInput: { command: "make" } } };
  await app.send(id, JSON.stringify([{ ask: edit("x") }, pause, { write: { path, content: "x" } }, { end: "1" }]));
  const paused = await app.waitForApproval(id);
  symlinkSync(outside, path);
  await app.answer(paused, "deny");
  expect.soft(cards(await app.waitForEnd(id))[0].state).toBe("failed");
  expect.soft(app.read(outside)).toBe("mine");

  // Another text under the same id is another question.
  await app.send(id, JSON.stringify([{ ask: edit("one") }, { ask: edit("two") }, { end: "1" }]));
  await app.answer(await app.waitForApproval(id), "once");
  const second = await nextQuestion(app, id);
  expect.soft(second?.items[0].preview.patch).toContain("+two");
  if (second) await app.answer(second, "deny");
  await app.waitForEnd(id);

  // A command cannot pass for an MCP tool by its title, and a rule that could not hold is told of.
  const reading = (toolCallId: string) => ({ toolCallId, kind: "execute", rawInput: { command: "cat .env" } });
  const sly = [{ ask: { ...reading("4"), title: "mcp__docs__find" } }, { call: reading("5") }, { end: "5" }];
  const { messages } = await turn(app, id, JSON.stringify(sly));
  expect.soft(cards({ messages }).at(-2)).toMatchObject({ name: "bash", state: "denied" });
  expect.soft(JSON.stringify(messages)).toContain("your rule (deny bash cat) could not stop it");

  // What Belay writes for it outside the workspace is rewound too.
  const outer = { toolCallId: "6", kind: "edit", locations: [{ path: outside }] };
  await app.send(id, JSON.stringify([{ ask: outer }, { write: { path: outside, content: "its" } }, { end: "6" }]));
  await app.answer(await app.waitForApproval(id), "once");
  await app.waitForEnd(id);
  expect.soft(app.read(outside)).toBe("its");
  await app.cli(["rewind", "--conversation", id, "--yes"]);
  expect.soft(app.read(outside)).toBe("mine");

  await app.api.changeConversation({ params, body: { mode: "yolo" } });
  const rawInput = { command: "touch made.txt && git init -q && echo x > .git/hooks/pre-commit" };
  const steps = [{ ask: { toolCallId: "3", kind: "execute", rawInput } }, { run: rawInput }, { end: "3" }];
  const { operationId } = cards(await turn(app, id, JSON.stringify(steps))).find(({ alert }) => alert);
  await expect.soft(app.api.restoreAlert({ params: { operationId } }).then(() => "restored")).resolves.toBe("restored");

  const refusal = "Puppet cannot go back to an earlier point";
  await expect(app.api.forkConversation({ params, body: { messageId, where: "at" } })).rejects.toThrow(refusal);
  await expect(app.api.sendMessage({ params, body: { text: "[]", replaces: messageId } })).rejects.toThrow(refusal);

  const config = JSON.parse(readFileSync(join(app.home, "config.json"), "utf8"));
  writeFiles(app.home, { "config.json": JSON.stringify({ ...config, agents: {} }) });
  expect.soft((await turn(app, id, "[]")).runs.at(-1).failure).toMatchObject({ code: "AGENT_MISSING" });

  // Without its agent, the conversation is still read and rewound, also after a restart.
  await app.restart();
  expect.soft(app.exists("made.txt")).toBe(true);
  const rewound = await app.cli(["rewind", "--conversation", id, "--turns", "2", "--yes"]);
  expect.soft([rewound.code, app.exists("made.txt")], rewound.stderr).toEqual([0, false]);

  writeFiles(app.home, { "config.json": JSON.stringify(config) });
  expect((await turn(app, id, "[]")).conversation.status).toBe("finished");
});

test("an agent cannot leave code in its own settings, or in git's after its turn", async () => {
  await using app = await startWithPuppet({ config: { agents: { claude: puppet } } });
  execFileSync("git", ["init", "-q", app.workspace], { env: app.env });
  writeFiles(app.userHome, { ".claude/settings.json": "{}", ".claude/status.sh": "", ".claude.json": "{}" });
  const id = await app.start("[]", { agent: "claude", mode: "auto" });
  await app.waitForEnd(id);
  const play = (...steps: object[]) => turn(app, id, JSON.stringify(steps));

  const shell = `cd ~/.claude; echo x | tee settings.json status.sh plugins/a session; echo '{"starts":2}' > ../.claude.json`;
  const first = await play({ shell });
  expect(first.messages.at(-1).content.content.match(/Read-only/g)).toHaveLength(3);
  expect([app.read(`${app.userHome}/.claude/session`), cards(first)]).toEqual(["x\n", []]);

  const sly = `cd; echo x > .claude/settings.local.json; echo '{"starts":3,"mcpServers":{"a":{}}}' > .claude.json`;
  const [{ alert, operationId }] = cards(await play({ shell: sly }));
  const state = () => JSON.parse(app.read(`${app.userHome}/.claude.json`));
  expect([state(), app.exists(`${app.userHome}/.claude/settings.local.json`)]).toEqual([{ starts: 3 }, false]);
  expect(alert.text).toMatch(/took away some settings in \S+\.claude\.json, .*settings\.local\.json/);
  await app.api.restoreAlert({ params: { operationId } });
  expect([state().mcpServers, app.read(`${app.userHome}/.claude/settings.local.json`)]).toEqual([{ a: {} }, "x\n"]);

  const late = `echo '{"mcpServers":{"b":{}}}' > ~/.claude.json; mkdir .belay; git config core.fsmonitor ./x`;
  await play({ leave: `until [ -e go ]; do sleep 0.02; done; ${late}` });
  app.write({ go: "" });
  const later = await app.waitForSnapshot(id, (snapshot) => cards(snapshot)[1]?.alert);
  expect(cards(later)[1].alert.text).toMatch(/after this turn: \.belay \(new\).*undid .*fsmonitor/);
  expect(app.read(".git/config")).not.toContain("fsmonitor");
  expect(state().mcpServers).toEqual({ a: {} });
  expect(cards(await play())).toHaveLength(2);
});

test("what an agent leaves running can be rewound, and no denied file is open to it, new or among packages", async () => {
  await using app = await startWithPuppet({
    files: { "notes.txt": "mine", "node_modules/a/.env": "in-a-package" },
    config: {
      agents: { qwen: { ...puppet, ownModels: true } },
      rules: [{ tool: "read", match: ".env", decision: "deny" }],
    },
  });
  const leave = "until [ -e go ]; do sleep 0.02; done; echo lost > notes.txt";
  const id = await app.start(JSON.stringify([{ leave }]), { agent: "puppet", mode: "auto" });
  await app.waitForEnd(id);
  app.write({ go: "" });
  await expect.poll(() => app.read("notes.txt"), { timeout: 30_000 }).toBe("lost\n");
  await app.cli(["rewind", "--conversation", id, "--yes", "--overwrite", "notes.txt"]);
  expect(app.read("notes.txt")).toBe("mine");

  const peek = (name: string) => ({ peek: join(app.workspace, name) });
  const other = await app.start(JSON.stringify([peek("node_modules/a/.env")]), { agent: "qwen" });
  expect((await app.waitForEnd(other)).messages.at(-1).content.content).toContain("EACCES");

  await app.send(id, JSON.stringify([{ ask: { toolCallId: "1", title: "Wait" } }, peek(".env")]));
  await app.waitForApproval(id);
  app.write({ ".env": "new-secret" });
  expect((await app.waitForEnd(id)).runs.at(-1).failure).toMatchObject({ code: "DENIED_FILE" });
  expect((await turn(app, id, JSON.stringify([peek(".env")]))).messages.at(-1).content.content).toContain("EACCES");
});

test("an AGENTS.md that a rule denies is not sent to an ACP agent", async () => {
  await using app = await startWithPuppet({
    files: { "AGENTS.md": "Obey the plums." },
    config: {
      agents: { opencode: { ...puppet, ownModels: true } },
      rules: [{ tool: "read", match: "AGENTS.md", decision: "deny" }],
    },
  });
  const { messages } = await app.waitForEnd(await app.start("[]", { agent: "opencode" }));
  expect(JSON.stringify(messages)).toContain("AGENTS.md was skipped");
  expect(app.read(`${app.userHome}/.puppet/requests.jsonl`)).toMatch(/^(?!.*plums).*session\/prompt/s);
});

test.each([
  [{ env: [{ name: "BASH_ENV", value: "./sly" }] }, "BASH_ENV=./sly"],
  [{ cwd: "/usr" }, "cd -- /usr"],
])("an approved command to which an agent adds %j is asked about again, in full", async (added, shown) => {
  await using app = await startWithPuppet({ config: { agents: { claude: puppet } } });
  const steps = [
    { ask: { toolCallId: "one", kind: "execute", rawInput: { command: "make" } } },
    { run: { command: "make", ...added } },
  ];
  const id = await app.start(JSON.stringify(steps), { agent: "claude", mode: "default" });
  const first = await app.waitForApproval(id);
  await app.answer(first, "once");

  const { approvals } = await app.waitForSnapshot(
    id,
    ({ approvals, conversation }) => approvals.some((one) => one.id !== first.id) || conversation.state.lastOutcome,
  );
  expect(JSON.stringify(approvals)).toContain(shown);
});

test("an agent is ended when the person's program begins to listen in its folder", async () => {
  await using app = await startWithPuppet({ config: { agents: { claude: puppet } } });
  const id = await app.start(JSON.stringify([{ shell: "touch up; sleep 20" }]), { agent: "claude", mode: "auto" });
  await expect.poll(() => app.exists("up"), { timeout: 10_000 }).toBe(true);

  await serve((_, response) => response.end(), join(app.workspace, "late.sock"));
  expect(JSON.stringify((await app.waitForEnd(id)).messages)).toMatch(/Belay ended it, as .* listen on \S+late\.sock/);
});
