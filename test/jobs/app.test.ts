import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, call, gate, reply, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { crash, waitForOutcome } from "../recovery/steps.ts";
import { uniqueSleep } from "../sandbox/place.ts";

const SERVER = `const server = require("http").createServer((request, reply) => {
  console.log("served", request.url);
  reply.end("hello");
});
server.listen(0, "127.0.0.1", () => console.log("http://127.0.0.1:" + server.address().port));`;

const endsTold = ({ model }) => JSON.stringify(model.requests.at(-1).messages).match(/(?<=Background )job-[^.]+/g);
const endsShown = ({ messages }) =>
  messages.flatMap(({ type, content }) => (type === "tool_group" ? content.flatMap(({ jobEnd }) => jobEnd ?? []) : []));

test("a dev server is reached by the person and by a later command, and ends when stopped or with a killed host", async () => {
  const { sleep, alive } = uniqueSleep();
  await using app = await startApp({
    files: { "server.cjs": SERVER },
    script: [
      bash("node server.cjs", { background: true }),
      bash(`echo up; setsid ${sleep} & ${sleep}`, { background: true }),
      say("Started"),
    ],
  });
  const id = await app.start("Go", { mode: "yolo", network: true });
  await waitForOutcome(app, id, "finished");

  const list = () => app.api.listJobs({ params: { conversationId: id } });
  const [server] = await list();
  expect(server).toMatchObject({ command: "node server.cjs", status: "running", network: true });
  const params = { conversationId: id, jobId: server.id };
  const output = async () => (await app.api.readJob({ params })).output;
  const [url] = await waitFor("the server's address", async () => /http:\S+/.exec(await output()));
  expect(await (await fetch(`${url}/person`)).text()).toBe("hello");

  app.model.append(bash(`node -e 'fetch("${url}/command")'`), say("Reached"));
  await app.send(id, "Try it");
  await app.waitForSnapshot(id, ({ runs }) => runs[1]?.outcome === "finished");
  await expect.poll(output).toContain("served /person\nserved /command\n");

  await app.api.stopJob({ params });
  await expect(fetch(url)).rejects.toThrow();
  expect((await list()).map(({ status }) => status)).toEqual(["stopped", "running"]);

  expect(alive()).toBe(2);
  await crash(app, "host");
  expect([alive(), ...(await list()).map(({ status }) => status)]).toEqual([0, "stopped", "interrupted"]);
  await expect.poll(output).toContain("served /command\n");

  const [, lost] = await list();
  app.model.append(call("jobs", { action: "read", id: lost.id }), say("I see"));
  await app.send(id, "And now?");
  const snapshot = await app.waitForSnapshot(id, ({ runs }) => runs[2]?.outcome === "finished");
  expect(endsTold(app)).toEqual([`${server.id} was stopped`, `${lost.id} ended when Belay stopped`]);
  expect(app.model.requests.at(-1).messages.at(-1).text).toBe(`up\n\n[${lost.id} ended when Belay stopped]`);
  expect(endsShown(snapshot)).toEqual([{ status: "stopped" }, { status: "interrupted" }]);
});

test("a fork, and a branch that leaves the notice behind, are told that a job is gone", async () => {
  await using app = await startApp({ script: () => say("Fine") });
  app.model.append(bash("echo up; sleep 600", { background: true }));
  const id = await app.start("Go", { mode: "yolo" });
  const params = { conversationId: id };
  const started = (await waitForOutcome(app, id, "finished")).messages.at(-1);
  const [job] = await app.api.listJobs({ params });

  async function toldOn(conversationId, body) {
    const { length } = app.model.requests;
    await app.api.sendMessage({ params: { conversationId }, body });
    await app.model.waitForRequest(length + 1);
    await app.waitForEnd(conversationId);
    return endsTold(app);
  }
  const fork = async () =>
    (await app.api.forkConversation({ params, body: { messageId: started.id, where: "at" } })).conversation.id;

  expect(await toldOn(await fork(), { text: "On" })).toEqual([expect.stringContaining("stayed with")]);
  expect(await toldOn(id, { text: "Wait" })).toBeNull();
  const replaces = (await app.snapshot(id)).messages.findLast(({ position }) => position === "right").id;

  await app.api.stopJob({ params: { ...params, jobId: job.id } });
  const stopped = [`${job.id} was stopped`];
  expect(await toldOn(id, { text: "On" })).toEqual(stopped);
  expect(await toldOn(id, { text: "Again", replaces })).toEqual(stopped);
  expect(await toldOn(await fork(), { text: "On" })).toEqual(stopped);
});

test("a protected file that a job makes after its turn gets a card, from which it can be taken away", async () => {
  await using app = await startApp({
    script: [bash("echo up; until [ -e go ]; do sleep 0.02; done; mkdir .belay", { background: true }), say("Started")],
  });
  const id = await app.start("Go", { mode: "yolo" });
  await waitForOutcome(app, id, "finished");
  writeFileSync(join(app.workspace, "go"), "");

  const { operationId } = await waitFor("the card", async () =>
    (await app.snapshot(id)).messages
      .flatMap((message) => (message.type === "tool_group" ? message.content : []))
      .find(({ name, alert }) => name === "protected_files" && alert),
  );
  expect(existsSync(join(app.workspace, ".belay"))).toBe(true);
  await app.api.restoreAlert({ params: { operationId } });
  expect(existsSync(join(app.workspace, ".belay"))).toBe(false);
});

test("a job that fails is told once, at the next step, and one that asked for it wakes its conversation", async () => {
  const gated = (name, code, options) =>
    bash(`echo up; until [ -e ${name} ]; do sleep 0.02; done; echo oops; exit ${code}`, {
      background: true,
      ...options,
    });
  await using app = await startApp({
    script: [
      reply(gated("a", 1), gated("b", 2), gated("c", 3, { wake: true })),
      bash("touch a; until [ -e seen ]; do sleep 0.02; done"),
      say("Waiting"),
      say("It failed"),
    ],
  });
  const id = await app.start("Go", { mode: "yolo" });
  const endsAre = (count) => app.waitForSnapshot(id, (snapshot) => endsShown(snapshot).length === count);
  const touch = (name) => writeFileSync(join(app.workspace, name), "");

  await endsAre(1);
  touch("seen");
  await waitForOutcome(app, id, "finished");
  const [a, b, c] = await app.api.listJobs({ params: { conversationId: id } });
  expect(endsTold(app)).toEqual([`${a.id} exited with code 1`]);
  expect(readFileSync(a.outputFile, "utf8")).toBe("up\noops\n");

  touch("b");
  await endsAre(2);
  touch("c");
  const woken = await app.waitForSnapshot(id, ({ runs }) => runs[1]?.outcome === "finished");
  expect(endsTold(app)).toEqual([a, b, c].map((job, index) => `${job.id} exited with code ${index + 1}`));
  expect(endsShown(woken).map(({ exitCode }) => exitCode)).toEqual([1, 2, 3]);
  expect(woken.messages.slice(-2).map(({ content }) => content.content)).toEqual([
    `Background ${c.id} exited with code 3, so the agent goes on.`,
    "It failed",
  ]);
});

test("the receipt has what a job wrote between calls, and later what it wrote after its turn", async () => {
  const held = gate();
  const job = "echo up; for name in a b; do until [ -e $name ]; do sleep 0.02; done; mv $name $name.out; done";
  const script = [bash(`touch own; ${job}`, { background: true }), reply(held, say("Started"))];
  await using app = await startApp({ script });
  const id = await app.start("Go", { mode: "yolo" });
  const listed = ({ files }) => files.map(({ path, duringJob }) => [path, duringJob]);

  await held.reached;
  app.write({ a: "" });
  await waitFor("the job's first file", () => app.exists("a.out"));
  held.release();
  const { runs } = await waitForOutcome(app, id, "finished");
  expect(listed(runs[0].receipt)).toEqual([
    ["own", undefined],
    ["a.out", true],
  ]);

  app.write({ b: "" });
  const read = () => app.api.getReceipt({ params: { conversationId: id }, query: {} });
  await waitFor("the job's second file", async () => (await read()).totalFiles === 3);
  expect((await app.cli(["receipt", id])).stdout).toContain("added    b.out (while a job ran)");
});

test("a job that ends with the server wakes its conversation after the restart, and one that was stopped does not", async () => {
  await using app = await startApp({
    script: ({ messages }) =>
      messages.length === 1 ? bash("echo up; sleep 60", { background: true, wake: true }) : say("Waiting"),
  });
  const [stopped, lost] = [await app.start("Go", { mode: "yolo" }), await app.start("Go", { mode: "yolo" })];
  for (const id of [stopped, lost]) await waitForOutcome(app, id, "finished");
  const [job] = await app.api.listJobs({ params: { conversationId: stopped } });
  await app.api.stopJob({ params: { conversationId: stopped, jobId: job.id } });

  await app.restart();
  await app.waitForSnapshot(lost, ({ runs }) => runs[1]?.outcome === "finished");
  expect(endsTold(app)).toEqual([expect.stringContaining("ended when Belay stopped")]);
  expect((await app.snapshot(stopped)).runs).toHaveLength(1);
});

test("belay run says that a job ends with it, and the model that it will not be woken", async () => {
  const { sleep, alive } = uniqueSleep();
  await using app = await startApp({
    script: [bash(`echo up; ${sleep}`, { background: true, wake: true }), say("It is up")],
  });
  await app.serve();

  const { code, stderr } = await app.run(["--mode", "yolo", "Go"]);
  expect(stderr).toMatch(/Background job-\w+ ends with this run: echo up/);
  expect(app.model.requests[1].messages.at(-1).text).toContain("Nothing can wake you");
  expect([code, alive()]).toEqual([0, 0]);
});

test("a job wakes a detached turn, with its terminal's variables, which a later message does not get", async () => {
  await using app = await startApp({
    script: ({ messages }) => {
      const last = messages.at(-1);
      if (messages.length === 1)
        return bash("echo up; until [ -e go ]; do sleep 0.05; done", { background: true, wake: true });
      return last.role === "tool" ? say("Waiting") : bash('echo "[$COLOUR]" >> seen');
    },
  });
  await app.serve();
  const detach = async () => {
    const args = ["--detach", "--mode", "yolo", "--env", "COLOUR", "Go"];
    const id = (await app.run(args, { env: { COLOUR: "teal" } })).stdout.trim();
    await waitForOutcome(app, id, "finished");
    return id;
  };
  const secondRunOf = (id) => app.waitForSnapshot(id, ({ runs }) => runs[1]?.outcome === "finished");

  const written = await detach();
  await app.send(written, "Something else");
  await secondRunOf(written);
  await app.api.changeConversation({ params: { conversationId: written }, body: { archived: true } });

  const woken = await detach();
  expect((await app.cli(["attach", woken])).stderr).toMatch(/The agent goes on when background job-\w+ ends/);
  app.write({ go: "" });
  await secondRunOf(woken);
  expect(app.read("seen")).toBe("[]\n[teal]\n");
});
