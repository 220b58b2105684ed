import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, gate, reply, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";

const APPEND = bash("echo once >> log.txt");
const newest = async (app) => (await waitFor("a conversation", async () => (await app.api.listConversations())[0])).id;

test("a run in the server has the terminal's variables, key, flags and exit codes, and the page's next turn has not", async () => {
  const script = [reply(bash('echo "$COLOUR $PATH" > seen.txt'), bash("touch other.txt")), say("Done")];
  await using app = await startApp({
    script,
    config: ({ baseUrl }) => ({
      routes: { local: { api: "openai-completions", baseUrl, apiKeyEnv: "MY_KEY", models: [{ id: "m1" }] } },
    }),
  });
  await app.serve([], { env: { MY_KEY: "the-server's" } });
  writeFiles(app.workspace, { "tools/.keep": "", "new.txt": "attached" });
  const env = { COLOUR: "teal", MY_KEY: "the-terminal's", PATH: `${join(app.workspace, "tools")}:${app.env.PATH}` };

  const flags = ["--env", "COLOUR", "--attach", "new.txt", "--allow", 'bash:echo "$COLOUR $PATH" > seen.txt'];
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

test("a terminal follows its turn through a restart of the server", async () => {
  const held = gate();
  await using app = await startApp({ script: [APPEND, reply(held, say("Lost")), say("Done")] });
  await app.serve();
  const terminal = app.spawn(["run", "Go", "--mode", "yolo"]);
  await held.reached;
  await app.kill();
  await app.serve();

  expect(await terminal.waitForExit()).toMatchObject({ code: 0, stdout: "Done\n" });
  expect(app.read("log.txt")).toBe("once\n");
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
