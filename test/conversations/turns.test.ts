import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import {
  bash,
  call,
  fail,
  gate,
  hang,
  read,
  reply,
  say,
  think,
  usage,
  write,
} from "../../src/testkit/model-server/script.ts";
import { extension, install } from "../extensions/bench.ts";

const callsOf = ({ messages }) => messages.flatMap((message) => (message.type === "tool_group" ? message.content : []));
const userTexts = (request) => request.messages.filter(({ role }) => role === "user").map(({ text }) => text);

test.each(["openai-completions", "anthropic-messages"])(
  "text and thinking stream and are stored over %s",
  async (api) => {
    const held = gate();
    await using app = await startApp({
      api,
      script: [reply(think("Let me ", "think"), say("Hel", "lo"), held, say(" there"), usage(30, 12))],
    });
    const id = await app.start("Hi");
    const rows = () =>
      app.sql("SELECT type, position, status, content ->> 'content' AS text, route, model FROM messages ORDER BY seq");

    await expect.poll(() => rows().at(-1), { timeout: 30_000 }).toMatchObject({ status: "work", text: "Hello" });
    const socket = await app.connect();
    await socket.follow(id);
    held.release();
    await app.waitForEnd(id);

    expect(await socket.waitForFrame(({ kind }) => kind === "delta")).toMatchObject({ offset: 5, text: " there" });
    expect(rows()).toEqual([
      { type: "text", position: "right", status: "finish", text: "Hi", route: null, model: null },
      { type: "thinking", position: "left", status: "finish", text: "Let me think", route: "local", model: "m1" },
      { type: "text", position: "left", status: "finish", text: "Hello there", route: "local", model: "m1" },
    ]);
    expect(app.sql("SELECT extra ->> '$.lastTokenUsage.totalTokens' AS tokens FROM conversations")).toEqual([
      { tokens: 42 },
    ]);
  },
);

test("reads overlap unless the batch holds a change or the setting forbids it", async () => {
  const reads = [read("a"), read("b"), read("c")];
  await using app = await startApp({
    files: { a: "A", b: "B", c: "C" },
    script: [
      reply(call("grep", { pattern: "A" }), ...reads),
      reply(...reads, write("d", "D")),
      say("One"),
      reply(...reads),
      say("Two"),
    ],
  });
  const id = await app.start("Go", { mode: "yolo" });
  await app.waitForEnd(id);
  const config = join(app.home, "config.json");
  writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config, "utf8")), toolExecution: "sequential" }));
  await app.send(id, "Again");
  await app.waitForEnd(id);

  const [parallel, withWrite, bySetting] = app
    .sql(`SELECT group_concat(substr(type, 6, 3) || (data ->> 'index'), ' ' ORDER BY seq) AS steps FROM events
          WHERE type LIKE 'call.%' GROUP BY data ->> 'messageId' ORDER BY min(seq)`)
    .map(({ steps }) => steps);
  expect(parallel).toMatch(/sta1.*set0/);
  expect(withWrite).toBe("sta0 set0 sta1 set1 sta2 set2 sta3 set3");
  expect(bySetting).toBe("sta0 set0 sta1 set1 sta2 set2");
  expect(app.model.requests[1].toolResults).toEqual([expect.stringContaining("a:1"), "A", "B", "C"]);
});

test("bad arguments go back to the model, and show as failed calls", async () => {
  const calls = [
    call("read", {}),
    call("teleport", {}),
    call("bash", { command: "a\0b" }),
    call("write", '{"path": "x", "cont'),
  ];
  await using app = await startApp({ script: [reply(...calls), say("Sorry")] });
  const snapshot = await app.waitForEnd(await app.start("Go", { mode: "yolo" }));

  expect(callsOf(snapshot).map(({ status }) => status)).toEqual(["Error", "Error", "Error", "Error"]);
  expect(app.model.requests[1].toolResults).toEqual(
    [/path/, /teleport/, /NUL/, /./].map((text) => expect.stringMatching(text)),
  );
  expect(snapshot.conversation.status).toBe("finished");
  expect(app.exists("x")).toBe(false);
});

test("AGENTS.md reaches the model, as it stands at each message", async () => {
  await using app = await startApp({ files: { "AGENTS.md": "Use tabs." }, script: [say("One"), say("Two")] });
  const id = await app.start("Hi");
  await app.waitForEnd(id);
  app.write({ "AGENTS.md": "Use spaces." });
  await app.send(id, "Again");
  await app.waitForEnd(id);

  expect(app.model.requests[0].system).toContain("Use tabs.");
  expect(app.model.requests[1].system).toContain("Use spaces.");
});

test("a change of model applies to the next message, and the history survives a restart", async () => {
  await using app = await startApp({ script: [say("One"), say("Two")] });
  const conversationId = await app.start("First");
  await app.waitForEnd(conversationId);
  await app.api.changeConversation({ params: { conversationId }, body: { model: "local/m2" } });
  await app.restart();
  await app.send(conversationId, "Second");
  await app.waitForEnd(conversationId);

  expect(app.model.requests[1].model).toBe("m2");
  expect(app.model.requests[1].messages.map(({ text }) => text)).toEqual(["First", "One", "Second"]);
  expect(app.sql("SELECT model FROM messages WHERE position = 'left' ORDER BY seq")).toEqual([
    { model: "m1" },
    { model: "m2" },
  ]);
});

test("messages sent during a run wait their turn, and one sent twice counts once", async () => {
  const held = gate();
  await using app = await startApp({ script: [reply(held, say("1")), say("2"), say("3")] });
  const conversationId = await app.start("a");
  await held.reached;
  for (const text of ["b", "b", "dropped", "c"])
    await app.api.sendMessage({ params: { conversationId }, body: { text, id: text } });
  await app.api.unqueueMessage({ params: { conversationId, queuedId: "dropped" } });
  held.release();
  await app.waitForEnd(conversationId);
  await app.api.sendMessage({ params: { conversationId }, body: { text: "b", id: "b" } });

  const { messages } = await app.snapshot(conversationId);
  expect(messages.map(({ content }) => content.content)).toEqual(["a", "1", "b", "2", "c", "3"]);
});

test("Stop closes the model's socket and keeps the text so far, marked as cut off", async () => {
  await using app = await startApp({ script: [reply(say("Half"), hang()), say("Whole")] });
  const conversationId = await app.start("Go");
  await app.waitForSnapshot(conversationId, ({ messages }) => messages.length === 2);
  await app.api.stopRun({ params: { conversationId } });
  await app.model.requests[0].closed;

  const { conversation, messages } = await app.snapshot(conversationId);
  expect(app.model.requests[0].closedEarly).toBe(true);
  expect(conversation.state.lastOutcome).toBe("stopped");
  expect(messages[1]).toMatchObject({ status: "canceled", content: { content: "Half" } });

  await app.api.continueRun({ params: { conversationId } });
  expect((await app.waitForEnd(conversationId)).messages.at(-1).content.content).toBe("Whole");
});

test("a provider's refusal ends the turn with its cause, and Continue repeats no call", async () => {
  await using app = await startApp({
    script: [bash("echo x >> log"), fail(401, { error: { message: "Bad key" } }), say("Done")],
  });
  const conversationId = await app.start("Go", { mode: "yolo" });
  const failed = await app.waitForEnd(conversationId);
  expect(failed.conversation.status).toBe("error");
  expect(failed.runs[0].failure).toMatchObject({
    layer: "provider",
    code: "AUTH",
    message: expect.stringContaining("Bad key"),
  });

  await app.api.continueRun({ params: { conversationId } });
  expect((await app.waitForEnd(conversationId)).conversation.status).toBe("finished");
  expect(app.read("log")).toBe("x\n");
});

test("a workspace that has gone fails the turn with its name, and the message is kept for when it is back", async () => {
  await using app = await startApp({ script: [say("One"), say("Two")] });
  const conversationId = await app.start("First");
  await app.waitForEnd(conversationId);
  rmSync(app.workspace, { recursive: true });
  await app.send(conversationId, "Second");
  expect((await app.waitForEnd(conversationId)).runs[1].failure.message).toBe(
    `The folder ${app.workspace} does not exist.`,
  );

  app.write({ back: "" });
  await app.api.continueRun({ params: { conversationId } });
  await app.waitForEnd(conversationId);
  expect(userTexts(app.model.requests[1]).slice(0, 2)).toEqual(["First", "Second"]);
});

test("a killed extensions' process gives an error event, and the next message gets a new one with the whole history", async () => {
  await using app = await startApp({ script: [reply(say("Half"), hang()), say("Back")] });
  install(app, { "idle.ts": extension("") });
  const id = await app.start("First");
  const socket = await app.connect();
  await socket.follow(id);
  await app.model.waitForRequest(1);
  const [pid] = app.extensionPids();
  process.kill(pid, "SIGKILL");

  expect((await socket.waitForEvent("error")).failure).toMatchObject({ layer: "bridge", code: "AGENT_EXITED" });
  expect((await app.waitForEnd(id)).conversation).toMatchObject({ status: "error", state: { generation: 1 } });
  await app.model.requests[0].closed;

  await app.send(id, "Second");
  expect((await app.waitForEnd(id)).conversation).toMatchObject({ status: "finished", state: { generation: 2 } });
  expect(userTexts(app.model.requests[1])).toEqual(["First", "Second"]);
  expect(app.extensionPids()).not.toContain(pid);
});

test("Stop does not wait for ever on an extensions' process that has frozen", async () => {
  await using app = await startApp({ script: [hang(), say("Back")] });
  install(app, { "idle.ts": extension("") });
  const conversationId = await app.start("First");
  await app.model.waitForRequest(1);
  process.kill(app.extensionPids()[0], "SIGSTOP");

  await app.api.stopRun({ params: { conversationId } });
  await app.send(conversationId, "Second");
  expect((await app.waitForEnd(conversationId)).messages.at(-1).content.content).toBe("Back");
});

test("lines from the extensions' process that make no sense are logged, and the turn goes on", async () => {
  await using app = await startApp({ files: { a: "A" }, script: [read("a"), say("Done")] });
  const noise = JSON.stringify('not json\n{"type":"novel"}\n');
  install(app, { "noisy.ts": extension(`(await import("node:fs")).writeSync(1, ${noise});`) });

  const { code, stdout } = await app.run(["Go", "--mode", "yolo"]);

  expect({ code, stdout }).toEqual({ code: 0, stdout: "Done\n" });
  const log = readFileSync(join(app.home, "logs/belay.log"), "utf8");
  expect(log).toContain("is not JSON");
  expect(log).toContain("unknown type");
});
