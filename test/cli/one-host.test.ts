import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openHome } from "../../src/host/base/home.ts";
import { takeWholeBackup } from "../../src/host/store/whole-backup.ts";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, fail, gate, reply, say } from "../../src/testkit/model-server/script.ts";
import { onScreen } from "../../src/testkit/terminal.ts";
import { waitFor } from "../../src/testkit/wait.ts";

const APPEND = bash("echo once >> log.txt");
const newest = async (app) => (await waitFor("a conversation", async () => (await app.api.listConversations())[0])).id;

test("a run in the server has the terminal's variables, key, flags and exit codes, and the page's next turn has not", async () => {
  const script = [reply(bash("sh tools/show.sh"), bash("touch other.txt")), say("Done")];
  await using app = await startApp({
    script,
    config: ({ baseUrl }) => ({
      routes: {
        local: { api: "openai-completions", baseUrl, accounts: [{ apiKeyEnv: "MY_KEY" }], models: [{ id: "m1" }] },
      },
    }),
  });
  await app.serve([], { env: { MY_KEY: "the-server's" } });
  writeFiles(app.workspace, { "tools/show.sh": 'echo "$COLOUR $PATH" > seen.txt', "new.txt": "attached" });
  const env = { COLOUR: "teal", MY_KEY: "the-terminal's", PATH: `${join(app.workspace, "tools")}:${app.env.PATH}` };

  const flags = ["--env", "COLOUR", "--attach", "new.txt", "--allow", "bash:sh tools/show.sh"];
  const result = await app.run(["Go", ...flags], { env });
  expect(result).toMatchObject({ code: 3, stdout: "Done\n" });
  expect(app.read("seen.txt")).toContain(`teal ${app.workspace}/tools:`);
  expect(app.model.requests[0].headers.authorization).toBe("Bearer the-terminal's");
  expect(JSON.stringify(app.sql("SELECT data FROM events"))).not.toContain("the-terminal's");

  app.model.append(script[0]);
  const id = await newest(app);
  await app.send(id, "Again");
  expect((await app.waitForApproval(id)).items).toHaveLength(2);
  expect(app.model.requests.at(-1).headers.authorization).toBe("Bearer the-server's");
  expect(await app.run(["-c", "More"])).toMatchObject({ code: 2, stderr: expect.stringContaining("belay attach") });
});

test.each([
  ["SIGKILL", "finished"],
  ["SIGHUP", "finished"],
  ["SIGINT", "stopped"],
  ["SIGTERM", "stopped"],
])("after %s to the terminal, its turn in the server is %s", async (signal, outcome) => {
  const held = gate();
  await using app = await startApp({ script: [reply(held, APPEND), say("Done")] });
  await app.serve();
  const terminal = app.spawn(["run", "Go", "--mode", "yolo"]);
  await held.reached;
  await terminal.kill(signal);
  held.release();

  const { runs } = await app.waitForEnd(await newest(app));
  expect(runs.map((run) => run.outcome)).toEqual([outcome]);
});

test("a message that the page queues behind a terminal's turn gets none of that terminal's rules", async () => {
  const held = gate();
  await using app = await startApp({ script: [reply(held, say("One")), APPEND, say("Two")] });
  await app.serve();
  const terminal = app.spawn(["run", "Go", "--allow", "bash"]);
  await held.reached;
  const id = await newest(app);
  await app.send(id, "From the page");
  held.release();

  // The script cannot answer that turn's card, and must not wait for it.
  expect(await terminal.waitForExit()).toMatchObject({ code: 3, stderr: expect.stringContaining("belay attach") });
  expect((await app.snapshot(id)).approvals).toHaveLength(1);
  expect(app.exists("log.txt")).toBe(false);
});

test("a terminal that is between two turns lends nothing to the page's, and loses nothing by it", async () => {
  await using app = await startApp({ script: [say("One"), APPEND, say("Two"), APPEND, say("Three")] });
  await app.serve();
  const chat = onScreen(app, ["chat", "Go", "--allow", "bash"]);
  const id = await newest(app);
  await chat.see(/One\n\n.*1 request/);

  await app.send(id, "From the page");
  await app.answer(await app.waitForApproval(id), "deny");
  await app.waitForSnapshot(id, ({ runs }) => runs[1]?.outcome);
  await chat.see(/From the page.*Two.*2 requests/s);
  await chat.send("Again");
  await chat.see("Three");
  expect(app.read("log.txt")).toBe("once\n");
});

test("a script follows its turn through a restart of the server, with the rights that it had", async () => {
  const held = gate();
  const script = [bash("touch a.txt"), reply(held, say("Lost")), reply(bash("touch b.txt"), APPEND), say("Done")];
  await using app = await startApp({ script });
  await app.serve();
  const terminal = app.spawn(["run", "Go", "--allow", "bash:touch"]);
  await held.reached;
  await app.kill();
  await app.serve();

  expect(await terminal.waitForExit()).toMatchObject({ code: 3, stdout: "Done\n" });
  expect(["a.txt", "b.txt", "log.txt"].map((name) => app.exists(name))).toEqual([true, true, false]);
});

test.each(["in the server", "in its own process"])(
  "a terminal's turn %s keeps its variables through a crash, on disk only until it is over",
  async (where) => {
    const held = gate();
    const show = bash(`echo "$COLOUR $PATH" > seen.txt; cat "$KEPT"/* >> seen.txt`);
    await using app = await startApp({ script: [reply(held, say("Lost")), show, say("Done")] });
    if (where === "in the server") await app.serve();
    const kept = join(app.home, "turns");
    const env = { COLOUR: "teal", KEPT: kept, UNNAMED: "a-secret", PATH: `${app.workspace}:${app.env.PATH}` };
    const terminal = app.spawn(["run", "Go", "--mode", "yolo", "--env", "COLOUR", "--env", "KEPT"], { env });
    await held.reached;
    await terminal.kill("SIGKILL");
    await app.kill();

    expect(readdirSync(kept).map((name) => statSync(join(kept, name)).mode & 0o777)).toEqual([0o600]);
    await takeWholeBackup(openHome(app.env), async () => {}, join(app.root, "backup"));
    expect(readdirSync(join(app.root, "backup"))).not.toContain("turns");

    await app.serve();
    await app.waitForSnapshot(await newest(app), ({ runs }) => runs.at(-1).outcome === "finished");
    expect(app.read("seen.txt")).toContain(`teal ${app.workspace}:`);
    expect(app.read("seen.txt")).not.toContain("a-secret");
    await waitFor("the variables to go", () => readdirSync(kept).length === 0);
  },
);

test("a terminal whose sleeping turn is rewound in the page exits", async () => {
  await using app = await startApp({ script: [say("First"), fail(429, undefined, { "retry-after": "3600" })] });
  const id = await app.start("One");
  await app.waitForEnd(id);
  const terminal = app.spawn(["run", "--conversation", id, "Two"]);
  await app.waitForSnapshot(id, ({ conversation }) => conversation.state.resumesAt);

  const params = { conversationId: id };
  const goal = { turn: 2, what: "both" };
  const { fingerprint } = await app.api.previewRewind({ params, body: goal });
  await app.api.rewind({ params, body: { goal, fingerprint } });
  expect(await terminal.waitForExit()).toMatchObject({ code: 1 });
});

test("Ctrl-C in a turn that sleeps stops it, and is no failure", async () => {
  await using app = await startApp({ script: [fail(429, undefined, { "retry-after": "3600" })] });
  await app.serve();
  const terminal = app.spawn(["run", "Go"]);
  await terminal.waitForOutput("goes on by itself");

  expect(await terminal.kill("SIGINT")).toMatchObject({ code: 130, stderr: expect.stringContaining("\nStopped.") });
});

test("attach says so when the process that ran the turn has died", async () => {
  const held = gate();
  await using app = await startApp({ script: [APPEND, reply(held, say("Lost"))] });
  const terminal = app.spawn(["run", "Go", "--mode", "yolo"]);
  await held.reached;
  const attached = app.spawn(["attach", app.sql("SELECT id FROM conversations")[0].id, "--json"]);
  await attached.waitForOutput("call.settled");
  await terminal.kill("SIGKILL");

  expect(await attached.waitForExit()).toMatchObject({ code: 1, stderr: expect.stringContaining("belay attach") });
});

test("--detach starts a server, whose turn waits for an answer that attach then sees through", async () => {
  await using app = await startApp({ script: [APPEND, say("Done")] });
  const { code, stdout } = await app.run(["--detach", "Go"]);
  const id = stdout.trim();
  expect(code).toBe(0);

  app.url = (await app.cli(["serve", "--no-open"])).stdout.trim();
  const card = await app.waitForApproval(id);
  const attached = app.spawn(["attach", id.slice(0, 8)]);
  await app.answer(card, "once");
  expect(await attached.waitForExit()).toMatchObject({ code: 0, stdout: "Done\n" });

  expect(await app.cli(["serve", "--stop"])).toMatchObject({ code: 0 });
  expect(await app.cli(["attach", id])).toMatchObject({ code: 0, stdout: "Done\n" });
  expect((await app.cli(["serve", "--stop"])).stderr).toContain("No server");
});
