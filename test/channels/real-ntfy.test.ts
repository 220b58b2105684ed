import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../src/host/base/listen.ts";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { installProgram } from "../../src/testkit/programs.ts";
import { waitFor } from "../../src/testkit/wait.ts";

const NTFY = await installProgram("ntfy", "ntfy", "ntfy=2.21");
const APPEND = bash("echo once >> log.txt");

/** The real server, on loopback, with all its files in the test's folder. */
async function openNtfy(app, settings = {}) {
  const probe = createServer();
  const port = await listen(probe, "127.0.0.1", {});
  await once(probe.close(), "close");

  const url = `http://127.0.0.1:${port}`;
  const files = { "cache-file": join(app.root, "cache.db"), "auth-file": join(app.root, "auth.db") };
  writeFiles(app.root, {
    "ntfy.yml": JSON.stringify({ "listen-http": `127.0.0.1:${port}`, "base-url": url, ...files, ...settings }),
  });
  const env = {
    PATH: process.env.PATH,
    HOME: app.userHome,
    NTFY_CONFIG_FILE: join(app.root, "ntfy.yml"),
    NTFY_PASSWORD: "made-up",
  };
  let server: ChildProcess;

  const ntfy = {
    url,
    command: (...args) => execFileSync(NTFY, args, { env, encoding: "utf8" }),
    async start() {
      server = spawn(NTFY, ["serve"], { env, stdio: "ignore" });
      await once(server, "spawn");
      await waitFor("ntfy", () => fetch(`${url}/v1/health`).catch(() => undefined));
    },
    async [Symbol.asyncDispose]() {
      if (server.kill("SIGKILL")) await once(server, "exit");
    },
    async read(topic, headers = {}) {
      const text = await (await fetch(`${topic}/json?poll=1`, { headers })).text();
      return text.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
    },
    waitFor: (topic, title, headers) =>
      waitFor(title, async () => (await ntfy.read(topic, headers)).find((message) => message.title === title)),
  };
  await ntfy.start();
  return ntfy;
}

/** As the app does, with no sign-in. */
async function press({ actions }, label) {
  const { url, body } = actions.find((action) => action.label === label);
  expect((await fetch(url, { method: "POST", body })).status).toBe(200);
}

const add = (app, body) => app.api.addChannel({ body: { name: "phone", type: "ntfy", delaySeconds: 0, ...body } });
const UNLIMITED = { "visitor-request-limit-burst": 100_000 };

test("on a topic that Belay made, a button that is pressed while Belay is down runs the call once", async () => {
  await using app = await startApp({ script: [APPEND, say(`**Done** <b> ${'"長\\'.repeat(3000)}`)] });
  await using ntfy = await openNtfy(app, UNLIMITED);
  await app.serve();
  const { url: topic } = await add(app, { url: ntfy.url });
  await app.start("Go");

  const card = await ntfy.waitFor(topic, "Approval needed");
  expect(card.message).toContain("│ echo once >> log.txt");
  await app.kill();
  const { id } = (await app.cli(["inbox", "--json"]).then(({ stdout }) => JSON.parse(stdout)))[0];
  for (const body of ["deny", id, `${id} deny`]) await fetch(`${topic}-answers`, { method: "POST", body });
  await press(card, "Allow once");
  await press(card, "Allow once");

  await app.serve();
  const finished = await ntfy.waitFor(topic, "Finished");
  expect(finished.message).toMatch(/\*\*Done\*\* <b> "長.*Cut short/s);
  expect([finished.content_type, finished.attachment]).toEqual([undefined, undefined]);
  await app.restart();
  await press(card, "Deny");
  await ntfy.waitFor(topic, "That was not done.");

  const titles = (await ntfy.read(topic)).map(({ title }) => title);
  expect(titles).toEqual(["Approval needed", "Allowed once.", "Finished", "That was not done."]);
  expect(app.read("log.txt")).toBe("once\n");
});

test("a notice that arrived just before a crash is not sent again, and one that did not is", async () => {
  await using app = await startApp({ script: [say("One"), say("Two")] });
  await using ntfy = await openNtfy(app, UNLIMITED);
  await app.serve();
  const { url: topic } = await add(app, { url: ntfy.url });
  const states = () => app.sql("SELECT state FROM deliveries WHERE kind = 'finished'").map(({ state }) => state);

  // Between Belay and the server, it loses the first send's answer, and then the second send itself.
  const losses = ["answer", "request"];
  const relay = createHttpServer(async (request, response) => {
    const body = request.method === "POST" ? await text(request) : undefined;
    if (request.url.includes("-answers")) return;
    const loss = body && losses.shift();
    const answer = loss !== "request" && (await fetch(ntfy.url + request.url, { method: request.method, body }));
    if (loss) void app.kill();
    else response.writeHead(answer.status).end(await answer.text());
  });
  onTestFinished(() => relay.close().closeAllConnections());
  const port = await listen(relay, "127.0.0.1", {});
  await add(app, { url: `http://127.0.0.1:${port}${new URL(topic).pathname}`, replace: true });

  for (const count of [1, 2]) {
    await app.start("Go");
    await app.server.waitForExit();
    await app.serve();
    await waitFor("the notice to be settled", () => states().filter((state) => state === "sent").length === count);
  }
  expect((await ntfy.read(topic)).map(({ title }) => title)).toEqual(["Finished", "Finished (may be a repeat)"]);
});

test("a named topic has buttons only while the server keeps strangers from reading it", async () => {
  await using app = await startApp({ script: [APPEND, bash("echo twice >> log.txt")] });
  await using ntfy = await openNtfy(app, { ...UNLIMITED, "auth-default-access": "deny-all" });
  ntfy.command("user", "add", "owner");
  ntfy.command("access", "owner", "work*", "read-write");
  ntfy.command("access", "everyone", "work-answers", "write-only");
  const [token] = ntfy.command("token", "add", "owner").match(/tk_\w+/);
  const signedIn = { authorization: `Bearer ${token}` };
  const topic = `${ntfy.url}/work`;

  await app.serve();
  await add(app, { url: topic });
  await app.start("Go");
  await waitFor("the problem", async () => (await app.api.listChannels({}))[0].problem?.includes("403"));
  await add(app, { url: topic, token, replace: true });
  const card = await ntfy.waitFor(topic, "Approval needed", signedIn);
  expect(JSON.stringify(card)).not.toContain(token);

  ntfy.command("access", "everyone", "work", "read-only");
  await press(card, "Allow once");
  const open = await waitFor("a second card", async () =>
    (await ntfy.read(topic)).find(({ message }) => message.includes("twice")),
  );
  expect([open.actions, app.read("log.txt")]).toEqual([undefined, "once\n"]);
  expect((await app.cli(["channel", "test", "phone"])).stderr).toContain("notices only");
});

test("notices outlast the server's outage and its rate limit, and each arrives once, in order", async () => {
  const words = ["One", "Two", "Three", "Four"];
  await using app = await startApp({ script: words.map((word) => say(word)) });
  await using ntfy = await openNtfy(app, { "visitor-request-limit-burst": 2, "visitor-request-limit-replenish": "2s" });
  await ntfy[Symbol.asyncDispose]();
  await app.serve();
  await add(app, { url: `${ntfy.url}/news` });
  for (const name of words) await app.waitForEnd(await app.start("Go", { name }));

  const state = async () => (await app.api.listChannels({}))[0];
  expect(await state()).toMatchObject({ waiting: 4, problem: expect.stringContaining("ECONNREFUSED") });
  await ntfy.start();
  await waitFor("the rate limit", async () => (await state()).problem?.includes("429"));
  await waitFor("all to be sent", async () => (await state()).waiting === 0);

  const all = await waitFor("leave to read", async () =>
    (await ntfy.read(`${ntfy.url}/news`))
      .filter(({ title }) => title)
      .map(({ title, message }) => `${title} ${message.split("\n")[0]}`)
      .join(),
  );
  expect(all).toBe(words.map((word) => `Finished ${word}`).join());
});
