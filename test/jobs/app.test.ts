import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { crash, waitForOutcome } from "../recovery/steps.ts";
import { uniqueSleep } from "../sandbox/place.ts";

const SERVER = `const server = require("http").createServer((request, reply) => {
  console.log("served", request.url);
  reply.end("hello");
});
server.listen(0, "127.0.0.1", () => console.log("http://127.0.0.1:" + server.address().port));`;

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
  expect([alive(), await list()]).toEqual([0, []]);
});

test("belay run says that a job ends with it", async () => {
  const { sleep, alive } = uniqueSleep();
  await using app = await startApp({ script: [bash(`echo up; ${sleep}`, { background: true }), say("It is up")] });

  const { code, stderr } = await app.run(["--mode", "yolo", "Go"]);
  expect(stderr).toMatch(/Background job-\w+ ends with this run: echo up/);
  expect([code, alive()]).toEqual([0, 0]);
});
