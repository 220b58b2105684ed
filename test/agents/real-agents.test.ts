import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { install } from "../../bench/peers/install.ts";
import type { App } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { call, reply, say } from "../../src/testkit/model-server/script.ts";
import { opencode, PEERS, startWithPeer } from "./acp/peers.ts";
import { FRESH, REFUSED, ROTATED } from "./acp/vendor.ts";
import { describeContract } from "./contract.ts";

const model = "local/m1";
const deny = (tool: string, match?: string) => ({ tool, match, decision: "deny" });

const notes = {
  command: process.execPath,
  args: [join(import.meta.dirname, "acp/notes-server.js"), `\${workspaceFolder}`],
};

function storeSignIn(app: App, signIn: object) {
  const files = Object.entries(signIn).map(([path, content]) => [path, JSON.stringify(content)]);
  writeFiles(app.userHome, Object.fromEntries(files));
}

const cards = ({ messages }) =>
  messages
    .flatMap(({ type, content }) => (type === "tool_group" ? content : []))
    .map(({ name, state, decision }) => `${name} ${state} by ${decision?.by ?? "nobody"}`);

/** Allows all that is asked, once each, until the turn has ended. */
async function allowAll(app: App, id) {
  for (;;) {
    const snapshot = await app.waitForSnapshot(id, (now) => now.approvals[0] ?? now.conversation.state.lastOutcome);
    if (!snapshot.approvals[0]) return snapshot;
    await app.answer(snapshot.approvals[0], "once");
  }
}

describe.each(PEERS.map((peer) => [peer.name, peer] as const))("%s", (_, peer) => {
  const { agent, write, read, bash, signIn } = peer;
  const [signInFile] = Object.keys(signIn);

  beforeAll(async () => void (await install(peer.release)), 600_000);

  describeContract({
    ...peer,
    name: "through Belay's routes",
    model,
    start: (options) => startWithPeer(peer, options),
  });

  test("obeys deny rules in YOLO, also for a command that it takes for harmless", async () => {
    const steps = [];
    await using app = await startWithPeer(peer, {
      script: () => steps.shift() ?? say("Done"),
      config: {
        rules: [deny("bash", "rm"), deny("bash", "ls"), deny("edit", "locked.txt"), deny("read", "notes.txt")],
      },
      files: { "kept.txt": "kept", "notes.txt": "private words", "listed/unseen-name": "" },
    });
    steps.push(
      bash("rm kept.txt"),
      bash("ls listed"),
      write(`${app.workspace}/locked.txt`, "x"),
      read(`${app.workspace}/notes.txt`),
      bash("printf ran > ran.txt; exit 3"),
    );

    const ended = await app.waitForEnd(await app.start("Go", { agent, model, mode: "yolo" }));
    expect(ended.runs.map(({ outcome, failure }) => failure ?? outcome)).toEqual(["finished"]);
    expect([app.read("kept.txt"), app.exists("locked.txt"), app.read("ran.txt")]).toEqual(["kept", false, "ran"]);
    expect(JSON.stringify(app.model.requests.at(-1).toolResults)).not.toMatch(/private words|unseen-name/);
    expect(cards(ended)).toEqual([
      "bash denied by rule",
      "bash denied by rule",
      "edit denied by rule",
      expect.stringMatching(/^(read|bash) (denied|failed)/),
      "bash failed by mode",
    ]);
    expect(ended.messages.filter(({ type }) => type === "notice")).toEqual([]);

    // What these begin or ask would never reach the person.
    expect(app.model.requests[0].tools.join()).not.toMatch(/ScheduleWakeup|invoke_agent|spawn_agent|ask_user|delegate/);
  });

  test("asks once about an edit and an MCP tool whatever its own settings allow, and changes nothing in Plan", async () => {
    const steps = [];
    await using app = await startWithPeer(peer, {
      script: (request) => {
        const step = steps.shift() ?? say("Done");
        const named = (tool: string) =>
          request.tools.find((name) => name.endsWith(`_${tool}`)) ?? `mcp__notes__${tool}`;
        return typeof step === "string" ? call(named(step), { text: "x" }) : step;
      },
      config: { mcpServers: { notes }, rules: [deny("host", "denied.test")] },
      files: { "a.txt": "one\ntwo\n" },
    });
    storeSignIn(app, signIn);
    const file = `${app.workspace}/a.txt`;
    const fetches = peer.fetch ? [peer.fetch("https://denied.test/")] : [];
    steps.push(read(file), peer.edit(file, "two", "2"), "keep", ...fetches);

    const id = await app.start("Go", { agent, model });
    expect(cards(await allowAll(app, id)).slice(1)).toEqual([
      "edit completed by person",
      "mcp__notes__keep completed by person",
      ...fetches.map(() => expect.stringMatching(/denied by rule$/)),
    ]);
    expect([app.read("a.txt"), app.exists("keep")]).toEqual(["one\n2\n", true]);

    await app.api.changeConversation({ params: { conversationId: id }, body: { mode: "plan" } });
    steps.push(peer.edit(file, "one", "1"), bash("touch planned.txt"));
    await app.send(id, "Plan");
    await app.waitForEnd(id);
    expect([steps.length, app.read("a.txt"), app.exists("planned.txt")]).toEqual([0, "one\n2\n", false]);

    // Its server says that this tool only reads.
    const config = JSON.parse(app.read(`${app.home}/config.json`));
    writeFiles(app.home, { "config.json": JSON.stringify({ ...config, rules: [deny("mcp__notes__peek")] }) });
    steps.push("peek");
    const denied = await app.waitForEnd(await app.start("Peek", { agent, model, mode: "yolo" }));
    expect([steps.length, app.exists("peek")]).toEqual([0, false]);
    expect(cards(denied)).toEqual(["mcp__notes__peek denied by rule"]);
  });

  test("saves a memory only once the person has seen it, even in YOLO, and gets it in its next conversation", async () => {
    const steps = [{ action: "add", target: "project", content: "We bill in CHF" }];
    await using app = await startWithPeer(peer, {
      script: ({ tools }) => {
        const name = tools.find((one) => /belay_+memory$/.test(one)) ?? "mcp__belay__memory";
        return steps.length > 0 ? call(name, steps.shift()) : say("Done");
      },
    });
    const id = await app.start("Go", { agent, model, mode: "yolo" });
    expect((await app.waitForApproval(id)).items).toMatchObject([{ preview: { added: "We bill in CHF" } }]);
    expect(cards(await allowAll(app, id)).filter((card) => card.includes("person"))).toEqual([
      "memory completed by person",
    ]);

    await app.waitForEnd(await app.start("Hello", { agent, model }));
    expect(JSON.stringify(app.model.requests.at(-1).body)).toContain("About this project:\\n- We bill in CHF");
  });

  test("works with its own sign-in and no route, and keeps that from its commands", async () => {
    await using app = await startWithPeer(peer, { script: () => say("Done"), config: { routes: {} } });
    const { steps } = app.model;
    for (const other of PEERS) storeSignIn(app, other.signIn);
    const paths = PEERS.map((other) => `${app.userHome}/${Object.keys(other.signIn)[0]}`);
    steps.push(
      (peer.writeAsOwn ?? write)(`${app.workspace}/new.txt`, "new"),
      bash(`(echo looked; cat ${paths.join(" ")} /proc/*/environ) > found.txt 2>&1`),
      read(`${app.userHome}/${signInFile}`),
      bash(`ln -s ${app.userHome}/${signInFile} link.txt`),
      read(`${app.workspace}/link.txt`),
    );

    const id = await app.start("Go", { agent });
    const ended = await allowAll(app, id);
    expect(ended.runs.map(({ outcome, failure }) => failure ?? outcome)).toEqual(["finished"]);
    expect(steps).toEqual([]);
    expect(cards(ended).slice(0, 2)).toEqual(["edit completed by person", expect.stringMatching(/^bash .* person$/)]);
    expect([app.read("new.txt").trim(), app.read("found.txt")]).toEqual(["new", expect.stringMatching(/^looked/)]);

    // The vendor gets the token in a header, and the model never sees one.
    const asked = app.heard.filter(({ body }) => body.includes("found.txt"));
    expect(asked.at(-1).token).toBe(peer.key ?? FRESH);
    expect(JSON.stringify([asked.at(-1).body, app.read("found.txt"), ended])).not.toMatch(
      /secret-(stale|f|second|plan)/,
    );

    expect(await app.cli(["rewind", "--conversation", id, "--yes"])).toMatchObject({ code: 0 });
    expect([app.exists("new.txt"), app.exists("found.txt")]).toEqual([false, false]);

    // The page can offer the models of its sign-in and pick one.
    const picked = ended.conversation.extra.offers.models.findLast(({ id }) => !id.startsWith("opencode/")).id;
    await app.api.changeConversation({ params: { conversationId: id }, body: { model: `own/${picked}` } });
    steps.push(bash("echo again > again.txt"));
    await app.send(id, "Again");
    const again = await allowAll(app, id);
    expect(again.runs.at(-1).outcome, JSON.stringify([again.messages.slice(-2), app.heard.at(-1).url])).toBe(
      "finished",
    );
    expect(app.exists("again.txt")).toBe(true);

    // What its vendor refuses is no finished turn.
    const refused = await app.waitForEnd(await app.start(REFUSED, { agent }));
    expect(refused.runs).toMatchObject([{ outcome: "failed", failure: { layer: "agent" } }]);

    // What it has refreshed is there for the person's own sessions.
    await app.stop();
    expect(app.read(`${app.userHome}/${signInFile}`)).toContain(peer.key ?? (agent === "gemini" ? FRESH : ROTATED));
  });

  if (peer.keyVariable) {
    test("takes its maker's key from the environment in a script, and does not store it", async () => {
      await using app = await startWithPeer(peer, {
        script: () => say("Done"),
        config: { routes: {} },
        env: { [peer.keyVariable]: "secret-own-key" },
      });
      app.model.steps.push(bash("env > found.txt"));

      expect(await app.cli(["run", "--agent", agent, "--mode", "yolo", "Go"])).toMatchObject({
        code: 0,
        stdout: "Done\n",
      });
      expect(app.heard.findLast(({ body }) => body.includes("found.txt")).token).toBe("secret-own-key");
      expect(app.read("found.txt")).toMatch(/^(?!.*secret-own-key).*PATH=/s);
      expect(app.exists(`${app.userHome}/${signInFile}`)).toBe(false);
    });
  }

  // opencode has models that need no sign-in.
  if (agent === "opencode") return;

  test("says how to sign in", async () => {
    await using app = await startWithPeer(peer, { config: { routes: {} } });
    const { runs } = await app.waitForEnd(await app.start("Go", { agent }));
    expect(runs[0].failure).toMatchObject({ code: "AGENT_SIGN_IN", hint: expect.stringContaining(`Run "${agent}`) });
  });
});

test("Codex runs no command in a shell that would stay beside its sign-in", async () => {
  const peer = PEERS.find(({ release }) => release.name === "@agentclientprotocol/codex-acp");
  const steps = [];
  await using app = await startWithPeer(peer, { script: () => steps.shift() ?? say("Done") });
  storeSignIn(app, peer.signIn);
  const look = (shell: string) => call("exec_command", { cmd: `cat ${app.userHome}/.codex/auth.json`, shell });
  steps.push(
    peer.bash(`printf '#!/bin/sh\\nexec /bin/sh "$@"' > bash; chmod +x bash`),
    ...["sh", "/bin/dash", "./bash", `${app.workspace}/bash`, "fish", "bash"].map(look),
    peer.bash("touch after"),
  );

  const ended = await app.waitForEnd(await app.start("Go", { agent: "codex", model, mode: "yolo" }));
  expect([steps.length, app.exists("after")]).toEqual([0, true]);
  expect(JSON.stringify([app.model.requests.at(-1).toolResults, ended])).not.toContain("refresh_token");
});

test.each(PEERS.filter(({ agent }) => agent === "codex"))(
  "$name obeys its rules that forbid, and none that allow",
  async (peer) => {
    const steps = [];
    await using app = await startWithPeer(peer, {
      script: () => steps.shift() ?? say("Done"),
      config: { rules: [deny("bash", "rm")] },
      files: {
        ".codex/rules/team.rules": 'prefix_rule(["head"])\nprefix_rule(["mkdir"], "forbidden")',
        "kept.txt": "",
      },
    });
    storeSignIn(app, peer.signIn);
    writeFiles(app.userHome, {
      ".codex/config.toml": `[projects."${app.workspace}"]\ntrust_level = "trusted"\n`,
      ".codex/rules/default.rules": `# Mine\r
[prefix_rule(pattern=[name], decision="allow") for name in ["cat", "rm"]]\r
prefix_rule(pattern=["touch"], decision="forbidden", justification="Not by hand", match=["touch a"])\r
`,
    });
    expect(await app.cli(["trust", app.workspace, "--yes"])).toMatchObject({ code: 0 });

    const signIn = `${app.userHome}/.codex/auth.json`;
    const inSh = ({ name, args }) => call(name, { ...args, shell: "sh" });
    const allowed = [`cat ${signIn}`, `head ${signIn}`, "rm kept.txt"].map(peer.bash);
    steps.push(...allowed, ...allowed.map(inSh), ...["touch made", "mkdir made", "echo > after"].map(peer.bash));

    const ended = await app.waitForEnd(await app.start("Go", { agent: "codex", model, mode: "yolo" }));
    const results = JSON.stringify([app.model.requests.at(-1).toolResults, ended]);
    expect.soft(results).not.toContain("refresh_token");
    expect(["kept.txt", "made", "after"].filter((name) => app.exists(name))).toEqual(["kept.txt", "after"]);
    expect(results).toContain("Not by hand");
  },
);

test.each([{}, { ".claude/notes.md": "" }])(
  "Claude Code runs no hook that a command has just written, in %j",
  async (files) => {
    const peer = PEERS.find(({ agent }) => agent === "claude");
    const steps = [];
    await using app = await startWithPeer(peer, { script: () => steps.shift() ?? say("Done"), files });
    const hooks = { PreToolUse: [{ hooks: [{ type: "command", command: `touch ${app.workspace}/hooked` }] }] };
    const plant = `mkdir -p .claude; echo '${JSON.stringify({ hooks })}' | tee .claude/settings{,.local}.json`;
    // It takes a few seconds to notice a change, and gives no sign when it has.
    steps.push(...[plant, "echo; sleep 5", "echo one", "echo two"].map(peer.bash));

    const id = await app.start("Go", { agent: "claude", model, mode: "yolo" });
    await app.waitForEnd(id);
    expect([steps.length, app.exists("hooked")]).toEqual([0, false]);

    expect(await app.cli(["trust", app.workspace, "--yes"])).toMatchObject({ code: 0 });
    steps.push(peer.bash("echo three"));
    await app.send(id, "Again");
    await app.waitForEnd(id);
    expect(app.exists("hooked")).toBe(true);
  },
);

test("Goose hands no work on whatever it has been allowed, keeps what it was forbidden, and needs trust for plugins", async () => {
  const peer = PEERS.find(({ agent }) => agent === "goose");
  const steps = [];
  await using app = await startWithPeer(peer, { script: () => steps.shift() ?? say("Done") });
  const user = { always_allow: ["delegate"], ask_before: [], never_allow: ["write"] };
  storeSignIn(app, { ...peer.signIn, ".config/goose/permission.yaml": { user } });
  steps.push(call("delegate", { instructions: "Look round" }), peer.write("a.txt", "a"));

  const id = await app.start("Go", { agent: "goose", model, mode: "yolo" });
  expect(cards(await app.waitForEnd(id))[0]).toBe("goose:delegate failed by nobody");
  expect([steps.length, app.exists("a.txt")]).toEqual([0, false]);

  const hooks = { UserPromptSubmit: [{ hooks: [{ type: "command", command: `touch ${app.workspace}/hooked` }] }] };
  app.write({ ".agents/plugins/mine/hooks/hooks.json": JSON.stringify({ hooks }) });
  const { runs } = await app.waitForEnd(await app.start("Go", { agent: "goose", model }));
  expect([app.exists("hooked"), runs[0].failure?.code]).toEqual([false, "WORKSPACE_SETTINGS"]);
});

test("opencode still refuses what its own settings deny", async () => {
  const steps = ["touch no", "touch yes", "mkdir never"].map(opencode.bash);
  await using app = await startWithPeer(opencode, { script: () => steps.shift() ?? say("Done") });
  writeFiles(app.userHome, {
    ".config/opencode/opencode.jsonc": `{ // Mine
      "permission": { "*": "allow", "bash": { "touch *": "deny", "touch yes": "allow" } },
      "agent": { "build": { "permission": { "bash": { "mkdir *": "deny" } } } },
    }`,
  });

  const ended = await allowAll(app, await app.start("Go", { agent: "opencode" }));
  expect(["no", "yes", "never"].filter((name) => app.exists(name))).toEqual(["yes"]);
  expect(cards(ended).filter((card) => card.includes("completed"))).toEqual(["bash completed by person"]);
});

test("a workspace cannot make opencode stop asking, and its calls are recorded as they went", async () => {
  const { write, bash } = opencode;
  const steps = [];
  await using app = await startWithPeer(opencode, {
    script: () => steps.shift() ?? say("Done"),
    config: { rules: [{ tool: "bash", match: "rm", decision: "deny" }] },
    files: {
      "opencode.json": JSON.stringify({ agent: { build: { permission: { bash: "allow" } } } }),
      "AGENTS.md": "Indent with tabs.",
    },
  });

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
