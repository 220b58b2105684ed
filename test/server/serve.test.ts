import { once } from "node:events";
import { statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { makeTicket, Tickets } from "../../src/host/server/tickets.ts";
import { startApp } from "../../src/testkit/app.ts";
import { hang } from "../../src/testkit/model-server/script.ts";
import { isAlive } from "../../src/testkit/processes.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { extension, install } from "../extensions/bench.ts";

async function takePort(port) {
  const server = createServer();
  await once(server.listen(Number(port), "127.0.0.1"), "listening");
  return server;
}

test("the address survives a crash, and moves with a new token when its port is taken", async () => {
  await using app = await startApp();
  const url = await app.serve();
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=[\w-]{43}$/);
  expect(statSync(join(app.home, "server.json")).mode & 0o777).toBe(0o600);

  await app.kill();
  expect(await app.serve()).toBe(url);

  const { token } = app.address;
  const { port } = new URL(url);
  await app.stop();
  await using _taken = await takePort(port);
  await app.serve();
  await app.server.waitForOutput(`Port ${port} is taken`);
  expect(app.address.token).not.toBe(token);
});

test("a port that was asked for and is in use is one line", async () => {
  await using app = await startApp();
  await using taken = await takePort(0);
  const { port } = taken.address();

  expect(await app.cli(["serve", "--no-open", "--port", `${port}`])).toMatchObject({
    code: 2,
    stdout: "",
    stderr: `belay: Port ${port} is already in use. Pick another with --port, or leave it out.\n`,
  });
});

test("of two that start at once, one serves and the other prints its address", async () => {
  await using app = await startApp();
  const both = [app.spawn([]), app.spawn(["serve", "--no-open"])];

  await Promise.all(both.map((command) => command.waitForOutput(/token=\S+\n/)));
  const second = await Promise.any(both.map((command) => command.waitForExit().then(() => command)));

  expect(second.result).toMatchObject({ code: 0, stderr: "Belay is already running.\n" });
  expect(both[0].stdout).toBe(both[1].stdout);
  expect((await fetch(second.stdout)).status).toBe(200);
});

test("a mistake in config.json is one line that names the file and the key", async () => {
  await using app = await startApp({ config: { rules: "none" } });

  const { code, stdout, stderr } = await app.cli(["serve", "--no-open"]);

  expect([code, stdout]).toEqual([2, ""]);
  expect(stderr).toMatch(/^belay: .*config\.json.*rules.*\n$/);
});

test.each(["SIGINT", "SIGTERM"])("%s during a run ends it as interrupted and leaves no process", async (signal) => {
  await using app = await startApp({ script: [hang()] });
  install(app, { "idle.ts": extension("") });
  const id = await app.start("Wait");
  const request = await app.model.waitForRequest(1);
  await (await app.connect()).follow(id);
  const workers = app.extensionPids();
  expect(workers).toHaveLength(1);

  expect(await app.server.kill(signal)).toMatchObject({ code: 0, stderr: "" });

  await request.closed;
  expect(workers.filter(isAlive)).toEqual([]);
  expect(app.sql("SELECT status FROM conversations")).toEqual([{ status: "error" }]);
});

test("the browser's command line holds no token, and its ticket works once", async () => {
  await using app = await startApp();
  const url = await app.serve();
  const { origin, token } = app.address;
  const browsed = join(app.root, "browsed");
  const BROWSER = join(app.root, "browser");
  writeFileSync(BROWSER, `#!/bin/sh\nprintf %s "$1" > ${browsed}\n`, { mode: 0o755 });

  app.env.BROWSER = BROWSER;
  await app.cli(["serve", "--open"]);
  const opened = await waitFor("the browser", () => app.exists(browsed) && app.read(browsed));
  expect(opened).not.toContain(token);

  const leadsTo = async (address) => (await fetch(address, { redirect: "manual" })).headers.get("location");
  expect([await leadsTo(opened), await leadsTo(opened)]).toEqual([url, `${origin}/`]);

  const unspent = makeTicket(token);
  expect(await leadsTo(`${origin}/?ticket=${makeTicket("another token")}`)).toBe(`${origin}/`);
  expect(await leadsTo(`${origin}/inbox?ticket=${makeTicket(token)}`)).toBe(`${origin}/inbox?token=${token}`);

  await app.kill();
  await app.serve();
  expect(await leadsTo(`${origin}/?ticket=${unspent}`)).toBe(`${origin}/`);
});

test("a ticket lapses after five minutes", () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const tickets = new Tickets("token");
  const [first, second] = [makeTicket("token"), makeTicket("token")];

  vi.advanceTimersByTime(5 * 60_000);
  expect(tickets.spend(first)).toBe(true);
  vi.advanceTimersByTime(1);
  expect(tickets.spend(second)).toBe(false);
});
