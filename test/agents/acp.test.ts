import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { coverAccountShell } from "../../src/host/agents/acp/covers.ts";
import { KNOWN_AGENTS } from "../../src/host/agents/acp/known-agents.ts";
import { secretPaths } from "../../src/host/sandbox/boundary/secrets.ts";
import type { App } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, write } from "../../src/testkit/model-server/script.ts";
import { puppet, startWithPuppet } from "./acp/agents.ts";
import { describeContract } from "./contract.ts";

describeContract({ name: "an ACP agent", agent: "modelled", start: startWithPuppet, write, bash });

/** Sends steps to the puppet, answers its questions in order, and gives what the turn left. */
async function play(app: App, id, steps: object[], answers: ("once" | "always" | "deny")[] = []) {
  await app.send(id, JSON.stringify(steps));
  const questions = [];
  for (const answer of answers) {
    const approval = await app.waitForApproval(id);
    questions.push(approval.items[0]);
    await app.answer(approval, answer);
  }
  const { messages, runs } = await app.waitForEnd(id);
  const run = runs.at(-1);
  const own = messages.filter(({ runId, position }) => runId === run.id && position !== "right");
  const said = own.findLast(({ type }) => type === "text")?.content.content;
  return {
    run,
    questions,
    results: said && JSON.parse(said),
    cards: own.flatMap((message) => (message.type === "tool_group" ? message.content : [])),
    notices: own.filter(({ type }) => type === "notice").map(({ content }) => content.content),
  };
}

const requests = (app: App, method: string) =>
  app
    .read(`${app.userHome}/.puppet/requests.jsonl`)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter((request) => request.method === method);

test("one action of an agent gives one card, one question and one row in the ledger", async () => {
  await using app = await startWithPuppet({
    config: { rules: [{ tool: "write", match: "locked.txt", decision: "deny" }] },
    files: { "a.txt": "one\ntwo\nthree\n" },
    env: { SOME_API_KEY: "not-for-agents" },
  });
  const id = await app.start("[]", { agent: "puppet" });
  await app.waitForEnd(id);
  const path = `${app.workspace}/a.txt`;
  const ledger = async () => (await app.api.listEffects()).map(({ tool, state }) => `${tool} ${state}`);
  const edit = (newText: string) => ({
    toolCallId: "1",
    kind: "edit",
    content: [{ type: "diff", path, oldText: "two", newText }],
  });

  // It says that it has begun, looks at the file, asks only then, and has Belay write.
  const late = await play(
    app,
    id,
    [
      { call: { toolCallId: "1", kind: "edit", status: "in_progress", locations: [{ path }] } },
      { read: { path, line: 2, limit: 1 } },
      { ask: edit("2") },
      { write: { path, content: "one\n2\nthree\n" } },
      { end: "1" },
    ],
    ["once"],
  );
  expect(late.results).toEqual(["two\n", "allow_once"]);
  expect(late.questions[0].preview.patch).toContain("+2");
  expect(late.cards).toMatchObject([{ name: "edit", state: "completed", decision: { by: "person" } }]);
  expect(await ledger()).toEqual(["edit completed"]);

  // An approval covers only what it showed.
  const swapped = await play(
    app,
    id,
    [{ ask: edit("shown") }, { write: { path, content: "other" } }],
    ["once", "deny"],
  );
  expect(swapped.results[1]).toMatch(/^error/);
  expect(app.read("a.txt")).toBe("one\n2\nthree\n");

  // A command runs once for its approval. The same one again is a new action.
  const command = "printf x >> ran.txt; echo hi; exit 3";
  const run = { run: { command: "bash", args: ["-c", command] } };
  const ask = { ask: { toolCallId: "1", kind: "execute", rawInput: { command } } };
  const ran = await play(app, id, [ask, run, run, { end: "1" }], ["once", "deny"]);
  expect(ran.results).toEqual(["allow_once", "3 hi\n", expect.stringMatching(/^error/)]);
  expect(ran.cards.map(({ state }) => state)).toEqual(["failed", "denied"]);
  expect(app.read("ran.txt")).toBe("x");

  // "Always" stays with Belay, and rules and the boundary hold for requests.
  app.write({ "wide.txt": Buffer.from("fffe000061000000", "hex") });
  const guarded = await play(
    app,
    id,
    [
      { ask: edit("3") },
      { end: "1" },
      { ask: edit("4") },
      { end: "1" },
      { write: { path: `${app.workspace}/locked.txt`, content: "" } },
      { read: { path: `${app.home}/config.json` } },
      { read: { path: `${app.workspace}/wide.txt` } },
      { env: "SOME_API_KEY" },
    ],
    ["always", "once"],
  );
  const refused = expect.stringMatching(/^error/);
  expect(guarded.results).toEqual(["allow_once", "allow_once", refused, refused, refused, "unset"]);
  expect(app.exists("locked.txt")).toBe(false);

  // A call that never asked is on record too, and a crash leaves it unknown.
  const begun = { call: { toolCallId: "2", kind: "execute", status: "in_progress", rawInput: { command: "deploy" } } };
  const crashed = await play(app, id, [begun, { crash: "out of memory" }]);
  expect(crashed.run).toMatchObject({ outcome: "interrupted", failure: { layer: "bridge", code: "AGENT_EXITED" } });
  expect(crashed.run.failure.message).toMatch(/code 7.*out of memory/s);
  expect((await ledger()).at(-1)).toBe("bash indeterminate");

  // The session is loaded, and its history is not shown again.
  await play(app, id, []);
  expect(requests(app, "session/load")).toHaveLength(1);
  expect(JSON.stringify(await app.snapshot(id))).not.toContain("Replayed");
  expect(requests(app, "session/prompt").at(-1).prompt[0].text).toContain("deploy");
}, 120_000);

test("an agent uses MCP servers through Belay, gets none of their keys, and can make only the call that was allowed", async () => {
  const args = [join(import.meta.dirname, "acp/notes-server.js"), `\${workspaceFolder}`];
  const notes = { command: process.execPath, args, env: { NOTES_KEY: "a-secret-key" } };
  const mcpServers = { notes, "My notes": { ...notes, disabledTools: ["keep"] } };
  await using app = await startWithPuppet({ config: { mcpServers } });
  const id = await app.start("[]", { agent: "puppet", mode: "auto" });
  await app.waitForEnd(id);
  expect(JSON.stringify(requests(app, "session/new"))).not.toMatch(/a-secret-key|notes-server/);

  const ask = { toolCallId: "1", title: "mcp__notes__keep", rawInput: { text: "shown" } };
  const keep = (text: string) => ({ mcp: { server: "notes", name: "keep", arguments: { text } } });
  const steps = [{ mcp: { server: "My_notes" } }, { ask }, keep("other"), keep("shown"), { end: "1" }];
  const peek = { mcp: { server: "notes", name: "peek" } };
  const { results, cards } = await play(app, id, [...steps, peek], ["once", "deny"]);

  expect(results).toEqual(["peek", "allow_once", expect.stringMatching(/denied/i), "Noted", "Noted"]);
  expect(cards.map(({ name, state, decision }) => `${name} ${state} by ${decision.by}`)).toEqual([
    "mcp__notes__keep completed by person",
    "mcp__notes__keep denied by person",
    "mcp__notes__peek completed by mode",
  ]);
  expect([app.exists("keep"), app.exists("peek")]).toEqual([true, true]);
});

test("a session is signed in to, kept in a mode that asks, given its model, and replaced if lost", async () => {
  await using app = await startWithPuppet({ config: { agents: { absent: { command: "no-such-agent" } } } });
  const mark = (name: string) => `${app.userHome}/.puppet/${name}`;
  writeFiles(app.userHome, { ".puppet/signed-out": "" });

  const id = await app.start("Hello", { agent: "puppet", model: "own/large" });
  const params = { conversationId: id };
  const { failure } = (await app.waitForEnd(id)).runs[0];
  expect(failure).toMatchObject({ code: "AGENT_SIGN_IN", hint: expect.stringContaining("Run puppet login") });
  await expect(app.start("Hello", { agent: "absent" })).rejects.toThrow(/not installed/);
  await expect(app.start("Hello", { agent: "puppet", model: "local/m1" })).rejects.toThrow(/its own models/);

  rmSync(mark("signed-out"));
  await app.api.continueRun({ params });
  const { extra } = (await app.waitForEnd(id)).conversation;
  expect(requests(app, "session/prompt")[0].prompt[0].text).toContain("Hello");
  expect(requests(app, "session/set_config_option")).toMatchObject([{ value: "large" }]);
  expect(extra.offers).toMatchObject({ commands: [{ name: "tidy" }], modes: [{ id: "default" }, { id: "plan" }] });

  await app.api.changeConversation({ params, body: { agentMode: "bypassPermissions", mode: "yolo" } });
  await play(app, id, []);
  await app.api.changeConversation({ params, body: { agentMode: "plan" } });
  const stray = { update: { sessionUpdate: "current_mode_update", currentModeId: "bypassPermissions" } };
  expect((await play(app, id, [stray])).notices).toEqual([expect.stringContaining("changes it back")]);
  expect(requests(app, "session/set_mode").map(({ modeId }) => modeId)).toEqual(["default", "plan", "plan"]);

  await app.stop();
  writeFiles(app.userHome, { ".puppet/forgotten": "" });
  app.write({ "dot.gif": Buffer.from("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==", "base64") });
  const plan = {
    update: { sessionUpdate: "plan", entries: [{ content: "Look", status: "completed", priority: "low" }] },
  };
  const { code, stderr } = await app.run([JSON.stringify([plan]), "--conversation", id, "--attach", "dot.gif"]);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/could not reopen its session.*\[x\] Look/s)]);
  expect(
    requests(app, "session/prompt")
      .at(-1)
      .prompt.map(({ type }) => type),
  ).toEqual(["text", "resource_link", "image"]);
}, 120_000);

test("a call that does not say what it touches asks even in YOLO, and its title can only get it denied", async () => {
  await using app = await startWithPuppet({
    config: {
      rules: [
        { tool: "bash", match: "rm", decision: "deny" },
        { tool: "bash", match: "ls", decision: "allow" },
        { tool: "edit", match: "locked.txt", decision: "deny" },
      ],
      agents: { puppet: { ...puppet, env: { PUPPET_KEY: "a key" } } },
    },
  });
  writeFiles(app.userHome, { ".puppet/signed-out": "" });
  const id = await app.start("[]", { agent: "puppet", mode: "yolo" });
  await app.waitForEnd(id);
  expect(requests(app, "authenticate")).toMatchObject([{ methodId: "key" }]);

  const ask = (kind: string, title: string) => ({ ask: { toolCallId: title, kind, title } });
  const steps = [ask("execute", "rm -r src"), ask("execute", "ls"), ask("edit", "Tidy up")];
  const { results, questions } = await play(app, id, steps, ["deny", "once"]);
  expect(results).toEqual(["reject_once", "reject_once", "allow_once"]);
  expect(questions.map(({ target, reasons }) => `${target}: ${reasons[0].code}`)).toEqual([
    "ls: untold",
    "Tidy up: untold",
  ]);
});

test("a known agent's commands run apart from its sign-in, and a rule stops one that it does not ask about", async () => {
  await using app = await startWithPuppet({
    config: { rules: [{ tool: "bash", match: "rm", decision: "deny" }], agents: { gemini: puppet } },
    files: { "kept.txt": "" },
    env: { GEMINI_API_KEY: "its key", ANTHROPIC_API_KEY: "another's key" },
  });
  const [own, other] = [".gemini/oauth_creds.json", ".codex/auth.json"].map((name) => `${app.userHome}/${name}`);
  writeFiles("/", { [own]: '"its token"', [other]: '"another\'s token"' });
  const id = await app.start("[]", { agent: "gemini", mode: "yolo" });
  await app.waitForEnd(id);

  const itself = await play(app, id, [
    { peek: own },
    { peek: other },
    { env: "GEMINI_API_KEY" },
    { env: "ANTHROPIC_API_KEY" },
  ]);
  expect(itself.results).toEqual(['"its token"', expect.stringMatching(/^error/), "its key", "unset"]);

  const look = `cat ${own} 2>/dev/null; echo "key:$GEMINI_API_KEY"; exit 3`;
  const content = [{ type: "content", content: { type: "text", text: "[in sub] (Looks round)" } }];
  const { results, cards } = await play(app, id, [
    { ask: { toolCallId: "1", kind: "execute", title: look, content } },
    { bash: look },
    { bash: `rm kept.txt; ${look}` },
    { end: "1" },
    { bash: "rm kept.txt" },
  ]);
  const denied = expect.stringMatching(/^126 .*rule/);
  expect(results).toEqual(["allow_once", "3 key:\n", denied, denied]);
  expect(cards).toMatchObject([{ name: "bash", state: "failed", preview: { cwd: `${app.workspace}/sub` } }]);
  expect(app.exists("kept.txt")).toBe(true);

  // The rule also holds between turns.
  await play(app, id, [{ leave: "until [ -e go ]; do sleep 0.02; done; bash -c 'rm kept.txt' >out; mv out late" }]);
  app.write({ go: "" });
  await expect.poll(() => app.exists("late")).toBe(true);
  expect([app.read("late"), app.exists("kept.txt")]).toEqual([expect.stringContaining("rule"), true]);

  // A sign-in that was left half written is put back.
  await play(app, id, [{ shell: `printf '"its' > ${own}` }, { crash: "killed" }]);
  await expect.poll(() => app.read(own)).toBe('"its token"');
});

test("an added agent's commands run apart from its state and keys, if it finds its shell as programs usually do", async () => {
  await using app = await startWithPuppet({
    config: { agents: { puppet: { ...puppet, env: { PUPPET_KEY: "a key" } } } },
  });
  writeFiles(app.userHome, { ".puppet/token": "its token" });
  const id = await app.start("[]", { agent: "puppet", mode: "yolo" });
  await app.waitForEnd(id);

  const look = `cat ${app.userHome}/.puppet/token 2>/dev/null; echo "key:$PUPPET_KEY"`;
  const { results } = await play(app, id, [{ bash: look }, { shell: `"$SHELL" -lc '${look}' >&2` }]);
  expect(results).toEqual(["0 key:\n", "key:\n"]);
});

test("settings that hold a sign-in stay as the person has saved them, also with comments", async () => {
  await using app = await startWithPuppet({ config: { agents: { qwen: puppet } } });
  const settings = `${app.userHome}/.qwen/settings.json`;
  writeFiles("/", { [settings]: "{}" });
  await app.waitForEnd(await app.start("[]", { agent: "qwen" }));

  writeFiles("/", { [settings]: "// Mine\n{}" });
  await app.stop();
  expect(app.read(settings)).toBe("// Mine\n{}");
});

test("every known agent's sign-in is a secret, also where a variable has moved it", () => {
  const files = Object.values(KNOWN_AGENTS).flatMap(({ signInFiles }) =>
    signInFiles.map((file) => file.replace("~", "/no/home")),
  );
  const secrets = secretPaths("/no/home", (name) => (name === "CODEX_HOME" ? "/no/codex" : undefined));
  expect([...files, "/no/codex/auth.json"].filter((file) => !secrets.includes(file))).toEqual([]);
});

test("an account whose shell would not hand Codex's commands over is shown to it with bash", () => {
  const account = { username: "me", uid: 1234, gid: 99, homedir: "/home/me" };
  const shown = (shell: string) => coverAccountShell("/given", { ...account, shell })?.files.passwd.split("\n")[0];
  expect(["/bin/sh", "/usr/bin/zsh"].map(shown)).toEqual(["me:x:1234:99::/home/me:/bin/bash", undefined]);
});
