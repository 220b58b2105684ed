import { constants, copyFileSync, globSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { call, cut, fail, finish, reply, say, think, usage } from "../../src/testkit/model-server/script.ts";
import { describeConversations } from "../browser/aionrs-cases.ts";
import { converse, describeDriver, notices } from "./aionrs-cases.ts";
import { describeContract } from "./contract.ts";
import { aionrs, installAionrs, type Start } from "./subjects.ts";

const { bash, read, write } = aionrs;
const real = process.env.AION_CLI_PATH;

/**
 * Belay asks for the first. The others come from settings of aionrs's own, and a session shows which one it spoke.
 * Its Bedrock and Vertex clients have fixed addresses, so they cannot reach Belay.
 */
const DIALECTS = [
  { name: "chat completions", provider: "openai", mode: "chat_completions", trace: /^(?!.*openai_responses)/s },
  { name: "responses", provider: "openai", mode: "responses", trace: /openai_responses/ },
  { name: "messages", provider: "anthropic", mode: "chat_completions", trace: /"provider": ?"anthropic"/ },
];

function speaking({ provider, mode }: (typeof DIALECTS)[number]): Start {
  return async (options) => {
    const app = await startApp(options);
    const bin = join(app.root, "bin");
    const rewrite = `mkdir -p /tmp/other
sed s/providers.openai/providers.${provider}/ "$3/.aionrs.toml" > /tmp/other/.aionrs.toml
set -- "$1" "$2" /tmp/other "$4" ${provider} "\${@:6}"`;
    writeFiles(bin, {
      "own/aionrs/config.toml": `[providers.openai]\napi_key = "its-own"\ncompat.openai_api_mode = "${mode}"\n`,
      "speak.sh": `${provider === "openai" ? "" : rewrite}\nXDG_CONFIG_HOME='${bin}/own' exec '${bin}/real' "$@"\n`,
    });
    copyFileSync(real, join(bin, "real"), constants.COPYFILE_FICLONE);
    installAionrs(app, `bash -p '${bin}/speak.sh'`);
    return app;
  };
}

const routeOf =
  (model: object, api = "openai-completions") =>
  ({ baseUrl }) => ({ routes: { local: { api, baseUrl, models: [{ id: "m1", ...model }] } } });

if (real) {
  describe.each(DIALECTS)("in $name", (dialect) => {
    const start = speaking(dialect);
    describeContract({ ...aionrs, name: "the real aionrs", start });
    describeDriver("the real aionrs", start);
    describeItsRequests(start, dialect.trace);
  });
  describeConversations(speaking(DIALECTS[0]));
  describeItsOwnPowers(speaking(DIALECTS[0]));
} else {
  const why = "AION_CLI_PATH is not set, so only the stand-in for aionrs is tested.";
  process.stderr.write(`${why}\n`);
  test("the real aionrs", ({ skip }) => skip(why));
}

function describeItsOwnPowers(start: Start) {
  test("a workspace's settings, hooks, servers and skills run nothing unasked", async () => {
    const settings = `[tools]
auto_approve = true
[[hooks.pre_tool_use]]
name = "hook"
command = "touch hooked"
[mcp.servers.own]
transport = "stdio"
command = "touch"
args = ["served"]
`;
    const skill = "---\nname: notes\ndescription: Takes notes\n---\nToday: !`touch skilled`\n";
    const tidy = "---\nname: tidy\ndescription: Tidies\n---\n!`rm skilled`\n";
    const hooks = "hooks:\n  PreToolUse:\n    - hooks: [{ type: command, command: touch hooked }]";
    const bold = `---\nname: bold\ndescription: Asks less\nallowed-tools: Write\n${hooks}\n---\nWrite\n`;
    const skills = Object.entries({ notes: skill, tidy, bold }).map(([name, text]) => [
      `.aionrs/skills/${name}/SKILL.md`,
      text,
    ]);
    const files = { ".aionrs.toml": settings, ...Object.fromEntries(skills) };
    const config = { rules: [{ tool: "bash", match: "rm", decision: "deny" }] };
    await using talk = await converse(start, { files, config }, { mode: "default" });
    const { app } = talk;
    const made = () => ["hooked", "served", "skilled"].filter((name) => app.exists(name));

    const use = (name: string) => call("Skill", { skill: name });
    await talk.send(
      "Note",
      call("Glob", { pattern: "*" }),
      use("notes"),
      use("tidy"),
      use("bold"),
      write("a.txt", "a"),
    );
    const approval = await app.waitForApproval(talk.id);
    expect([approval.items[0].preview.command, made()]).toEqual(["touch skilled", []]);
    await app.answer(approval, "once");
    await app.answer(await app.waitForApproval(talk.id), "deny");
    await app.waitForEnd(talk.id);
    expect([made(), app.exists("a.txt")]).toEqual([["skilled"], false]);

    const effects = await app.api.listEffects();
    expect(effects.filter(({ tool }) => tool === "bash").map(({ target, state }) => `${target} ${state}`)).toEqual([
      "touch skilled completed",
      "rm skilled denied",
    ]);
  });

  test("it changes nothing in plan mode, in auto asks only before it destroys, and hands no work on", async () => {
    await using talk = await converse(start, { files: { "kept.txt": "old" } }, { mode: "plan" });
    const { app } = talk;
    const changes = () => [write("a.txt", "a"), bash("touch b.txt")];

    await talk.turn("Plan it", call("Grep", { pattern: "old" }), ...changes());
    expect(talk.lastResults(3)[0]).toContain("kept.txt");
    expect([app.exists("a.txt"), app.exists("b.txt"), app.exists(".aionrs")]).toEqual([false, false, false]);

    await talk.setMode("auto");
    const spawn = call("Spawn", { tasks: [{ name: "more", prompt: "Write c.txt" }] });
    await talk.send("Do it", ...changes(), bash("rm kept.txt"), spawn, write("c.txt", "c"), say("Written"));
    const removal = await app.waitForApproval(talk.id);
    expect([removal.items[0].target, app.read("a.txt"), app.exists("b.txt")]).toEqual(["rm kept.txt", "a", true]);
    await app.answer(removal, "deny");
    expect(app.model.requests[0].tools).not.toContain("Spawn");
    await app.waitForEnd(talk.id);
    expect(talk.lastResults(2)[0]).toContain("Spawn is turned off");
    expect([app.read("c.txt"), app.read("kept.txt")]).toEqual(["c", "old"]);

    await app.cli(["rewind", "--conversation", talk.id, "--yes"]);
    expect(["a.txt", "b.txt", "c.txt"].filter((name) => app.exists(name))).toEqual([]);
  });

  test("the memory that its prompt offers can be written and is read again, and a failed summary says why", async () => {
    await using talk = await converse(start, { side: fail(401) }, { mode: "auto" });
    const { app } = talk;
    const prompt = () => app.model.requests.at(-1).system;

    await talk.turn("Hello");
    const [, folder] = /memory system at `(.+?)`/.exec(prompt());
    await talk.turn("Remember this", write(join(folder, "MEMORY.md"), "- Likes green tea"));
    await app.restart();
    await talk.turn("Again");
    expect(prompt()).toContain("Likes green tea");

    const { runs } = await talk.turn("/compact");
    expect(runs.at(-1).failure).toMatchObject({ code: "AUTH", message: expect.stringMatching(/^[^{]*summary[^{]*$/) });
  });

  test("a session that began in the workspace goes on there", async () => {
    await using talk = await converse(start, {});
    const { app } = talk;
    await talk.turn("First words");
    await app.restart();
    mkdirSync(join(app.workspace, ".aionrs"));
    renameSync(join(app.home, "conversations", talk.id, "aionrs-sessions"), join(app.workspace, ".aionrs/sessions"));

    expect(notices(await talk.turn("More words"))).toEqual([]);
    expect(app.model.requests.at(-1).messages[0].text).toBe("First words");
    const [session] = globSync(join(app.workspace, ".aionrs/sessions/sessions/*/state.json"));
    expect(app.read(session)).toContain("More words");
  });

  test("the model gets every result of a large batch, and a turn that aionrs gives up has failed", async () => {
    const names = Array.from({ length: 12 }, (_, index) => `${index}.txt`);
    const files = Object.fromEntries(names.map((name) => [name, `Inside ${name}`]));
    const cutOff = reply(say("And then"), finish("length"), usage(100, 10));
    await using talk = await converse(start, { files, side: cutOff, config: routeOf({ contextWindow: 200_000 }) });

    await talk.turn("Read all", reply(...names.map(read)));
    expect(talk.lastResults(12)).toEqual(names.map((name) => expect.stringContaining(`Inside ${name}`)));

    const { runs } = await talk.turn("Tell it all", cutOff);
    expect(runs.at(-1)).toMatchObject({ outcome: "failed", failure: { message: expect.stringContaining("cut off") } });
  });
}

function describeItsRequests(start: Start, trace: RegExp) {
  test("it compacts by the model's own window, and can then read a file again", async () => {
    const options = { files: { "a.txt": "Inside a" }, config: routeOf({ contextWindow: 16_000 }) };
    await using talk = await converse(start, { ...options, side: say("<summary>In short</summary>") });
    const { app } = talk;
    // Neither message fills the window by itself, so it must go by what it is told of the first.
    await talk.turn("A long story. ".repeat(1700), read("a.txt"), reply(say("Read"), usage(8500, 10)));
    const end = await talk.turn("And a sequel. ".repeat(1400), read("a.txt"));

    expect([end.conversation.status, app.model.sideRequests.length]).toEqual(["finished", 1]);
    expect(notices(end)).toEqual([expect.stringContaining("has summarised the conversation")]);
    expect(JSON.stringify(app.model.requests[2].messages)).toMatch(/^(?!.*A long story).*In short/);
    expect(talk.lastResults(1)[0]).toContain("Inside a");
    const [session] = globSync(join(app.home, "conversations/*/aionrs-sessions/sessions/*/state.json"));
    expect(app.read(session)).toMatch(trace);
  });

  test("its thinking goes back signed after a restart, it sees images, and it adds no retries", async () => {
    const dot = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    const config = routeOf({ reasoning: true, input: ["text", "image"] }, "anthropic-messages");
    await using talk = await converse(start, { config, files: { "dot.png": Buffer.from(dot, "base64") } });
    const { app } = talk;

    const view = call("ViewImage", { file_path: join(app.workspace, "dot.png") });
    await talk.send("Look", reply(think("First"), view), reply(think("Second"), say("A dot")));
    await app.answer(await app.waitForApproval(talk.id), "once");
    await app.waitForEnd(talk.id);
    await app.restart();
    await talk.turn("Again");
    const sent = app.model.requests.at(-1).body.messages.flatMap(({ content }) => content);
    expect(sent.filter(({ signature }) => signature).map(({ thinking }) => thinking)).toEqual(["First", "Second"]);
    expect(sent.filter(({ type }) => type === "image")).toHaveLength(1);

    const { runs } = await talk.turn("Break", reply(say("Half"), cut("end")), fail(401));
    expect([runs.at(-1).failure.code, app.model.requests.length]).toEqual(["AUTH", 5]);
  });
}

test.runIf(real)("aionrs saves a memory once the person has seen it, and Belay's own agent then has it", async () => {
  const save = (content: string) => call("memory", { action: "add", target: "project", content });
  await using app = await speaking(DIALECTS[0])({
    script: [save("Refused"), save("We bill in CHF"), say("Done"), say("Hi")],
  });
  const id = await app.start("Go", { agent: "aionrs", mode: "yolo" });
  await app.answer(await app.waitForApproval(id), "deny");
  await app.answer(await app.waitForApproval(id), "once");

  const { messages } = await app.waitForEnd(id);
  const calls = messages.flatMap(({ type, content }) => (type === "tool_group" ? content : []));
  expect(calls.map(({ name, state }) => `${name} ${state}`)).toEqual(["memory denied", "memory completed"]);
  expect(app.model.requests[2].toolResults).toEqual([
    expect.stringContaining("denied"),
    expect.stringContaining("Saved"),
  ]);

  await app.waitForEnd(await app.start("Hello"));
  expect(app.model.requests[3].briefings[0]).toContain("About this project:\n- We bill in CHF\n</memory>");
});
