import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { fail, say } from "../../src/testkit/model-server/script.ts";

test("routes and keys are set up in a terminal, and no planted key shows anywhere but in credentials.json", async () => {
  const echo =
    (status) =>
    ({ key }) =>
      fail(status, { error: { message: `Bad key ${key}` } }, { "x-request-id": key });
  await using app = await startApp({
    config: null,
    script: [echo(402), echo(429), say("Hello"), echo(401), echo(401), echo(401), echo(401)],
  });

  expect(await app.cli(["models", "add", "lab", "--url", app.model.origin])).toMatchObject({ code: 0 });
  const typing = app.spawn(["auth", "add", "lab", "--name", "typed"], { terminal: true });
  await typing.waitForOutput("API key for lab");
  typing.type("PLANTED-typed\r");
  expect(await typing.waitForExit()).toMatchObject({ code: 0 });
  await Promise.all(
    ["one", "two"].map((name) =>
      app.cli(["auth", "add", "lab", "--name", name], { stdin: `\ufeffPLANTED-${name}\r\n` }),
    ),
  );
  await app.cli(["auth", "reorder", "lab", "two", "one"]);
  await app.cli(["models", "default", "lab/m2"]);

  const accounts = JSON.parse((await app.cli(["auth", "list", "--json"])).stdout);
  expect(accounts.map(({ label }) => label)).toEqual(["two", "one", "typed"]);
  expect((await app.cli(["models"])).stdout).toMatch(/^lab\/m2 +128000 +free +default$/m);

  await app.serve();
  const socket = await app.connect();
  const id = await app.start("Hi");
  await app.waitForEnd(id);
  expect(app.model.requests).toMatchObject(
    ["two", "one", "typed"].map((name) => ({ key: `PLANTED-${name}`, model: "m2" })),
  );
  expect((await app.run(["Hi", "--json"])).stdout).toContain("Bad key [key]");

  const tested = await app.api.testRoute({ params: { routeId: "lab" }, body: {} });
  const shown = [
    tested,
    await app.snapshot(id),
    await app.api.getStatus(),
    socket.frames,
    app.commands.map(({ text }) => text),
  ];
  expect(shown.map((part) => JSON.stringify(part).includes("PLANTED"))).not.toContain(true);

  // The server keeps a terminal's variables until a moment after its turn.
  await expect.poll(() => readdirSync(join(app.home, "turns"))).toEqual([]);
  const files = readdirSync(app.home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const holding = files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes("PLANTED"));
  expect(holding.map(({ name }) => name)).toEqual(["credentials.json"]);
  expect(statSync(join(app.home, "credentials.json")).mode & 0o777).toBe(0o600);
});

test("the connection test sends the tools of a run, so it fails where every run would", async () => {
  const refusal = fail(400, { error: { message: "JSON schema conversion failed" } });
  await using app = await startApp({ script: [say("Hi"), refusal, refusal, refusal] });
  await app.run(["Hi"]);

  expect(await app.cli(["models", "test", "local"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("JSON schema"),
  });
  const [ofRun, ofTest] = app.model.requests.map(({ body }) => body.tools);
  expect(ofTest).toEqual(ofRun);
  expect(JSON.stringify(ofRun)).not.toContain('"pattern":"');
});

test("a connection test counts in the usage, from the terminal and from the page", async () => {
  await using app = await startApp({ script: [say("OK"), say("OK")] });
  await app.cli(["models", "test", "local"]);
  await app.serve();
  await app.api.testRoute({ params: { routeId: "local" }, body: {} });

  const { rows } = JSON.parse((await app.cli(["usage", "--json"])).stdout);
  expect(rows).toMatchObject([{ route: "local", purpose: "test", requests: 2 }]);
  expect(rows[0].input).toBeGreaterThan(0);
});
