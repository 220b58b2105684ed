import { createHmac } from "node:crypto";
import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { Database } from "../../src/host/store/database.ts";
import { Tables } from "../../src/host/store/store.ts";
import { startApp } from "../../src/testkit/app.ts";
import { Service } from "../../src/testkit/channels/service.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, say, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";

function setChannels(app, channels) {
  const config = JSON.parse(app.read(`${app.home}/config.json`));
  writeFiles(app.home, { "config.json": JSON.stringify({ ...config, channels }) });
}

function deliveriesOf(app, id) {
  using database = new Database(`${app.home}/belay.db`, { readOnly: true });
  return new Tables(database).deliveries.ofConversation(id);
}

const problems = async (app) => (await app.api.listInbox({})).filter(({ kind }) => kind === "problem");

test("a webhook that is added to the settings gets what is new and unseen, signed, with a failed check first", async () => {
  await using hook = await new Service().start();
  await using app = await startApp({
    script: [say("Old"), say("Seen"), bash("sh run-tests.sh"), say("All tests pass")],
    files: { "run-tests.sh": "exit 1" },
  });
  const old = await app.start("Old");
  await app.waitForEnd(old);

  const secret = Buffer.from("a secret of the receiver");
  writeFiles(app.home, {
    "credentials.json": JSON.stringify({ channels: { hook: { token: `whsec_${secret.toString("base64")}` } } }),
  });
  setChannels(app, { hook: { type: "webhook", url: `${hook.url}/in?code=1`, delaySeconds: 3600 } });
  await waitFor("the channel", () => app.sql("SELECT 1 FROM channels")[0]);
  const seen = await app.start("Seen");
  await app.waitForEnd(seen);
  expect(deliveriesOf(app, seen)).toEqual([{ channel: "hook", state: "waiting" }]);
  await app.api.dismissInbox({ body: { ids: [(await app.snapshot(seen)).runs[0].id] } });

  const body = { name: "hook", type: "webhook", url: `${hook.url}/in?code=1`, delaySeconds: 0, replace: true };
  expect(await app.api.addChannel({ body: { ...body, token: `whsec_${secret.toString("base64")}` } })).toMatchObject({
    url: hook.url,
  });
  const id = await app.start("Test it", { mode: "yolo" });
  await waitFor("the notice", () => deliveriesOf(app, id)[0]?.state === "sent");

  const [{ raw, headers, body: notice }, ...others] = hook.taken;
  expect(notice).toMatchObject({ kind: "finished", conversationId: id, title: "Finished, but a check failed" });
  expect(notice.message).toMatch(/^sh run-tests\.sh exited 1\n1 command.*\n\nAll tests pass$/);
  const signed = createHmac("sha256", secret).update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${raw}`);
  expect(headers["webhook-signature"]).toBe(`v1,${signed.digest("base64")}`);
  expect([others, deliveriesOf(app, old), deliveriesOf(app, seen)]).toEqual([
    [],
    [],
    [{ channel: "hook", state: "skipped" }],
  ]);
});

test("a failure that lasts is a problem in the inbox, which another channel carries, and the notice waits", async () => {
  await using hook = await new Service().start();
  await using other = await new Service().start();
  await using app = await startApp({ script: [say("One"), say("Two")] });
  setChannels(app, {
    hook: { type: "webhook", url: hook.url, delaySeconds: 0 },
    other: { type: "webhook", url: other.url, delaySeconds: 0, kinds: ["problem"] },
  });
  const busy = { status: 503, headers: { "retry-after": "0.0001" } };
  hook.faults.push(...Array(7).fill(busy), { status: 503, headers: { "retry-after": "120" } });

  const id = await app.start("One");
  await waitFor("the problem", () => other.taken[0]);
  expect(other.taken[0].body).toMatchObject({ name: "Channel hook", message: expect.stringContaining("answered 503") });
  await app.restart();
  expect(await app.api.listChannels({})).toMatchObject([{ state: "failing", waiting: 1 }, { state: "ready" }]);
  expect(hook.tries).toHaveLength(8);

  expect(await app.cli(["channel", "test", "hook"])).toMatchObject({ code: 0 });
  await waitFor("the notice", () => deliveriesOf(app, id)[0].state === "sent");
  expect(hook.taken.map(({ body }) => body.title)).toEqual(["A test from Belay", "Finished"]);
  expect(await problems(app)).toEqual([]);

  hook.faults.push({ status: 413 });
  const refused = await app.start("Two");
  await waitFor("the refusal", () => deliveriesOf(app, refused)[0]?.state === "failed");
  expect(await problems(app)).toMatchObject([{ summary: expect.stringContaining("is not sent again") }]);
});

test("a topic that anyone may read gets no card and no button", async () => {
  await using ntfy = await new Service().start();
  await using app = await startApp({ script: [write("plans.txt", "What the file will say")] });
  setChannels(app, { phone: { type: "ntfy", url: `${ntfy.url}/my-topic`, delaySeconds: 0 } });

  await app.start("Go", { name: "Plans\r\nX-Email: someone" });
  const { body } = await waitFor("the notice", () => ntfy.taken[0]);
  expect(body).toMatchObject({ topic: "my-topic", title: "Approval needed", actions: [] });
  expect(body.message).toMatch(/^Plans X-Email: someone\nwrite \S*plans\.txt\nAnswer it in Belay\.$/);
});

test("the commands work with no server, keep a token private, and name the cause of each mistake", async () => {
  await using hook = await new Service().start();
  await using app = await startApp();
  const channel = (...args) => app.cli(["channel", ...args]);

  expect((await channel("add", "phone", "ntfy", "--url", hook.url)).stdout).toMatch(/\/belay-[\da-f]{32}\n$/);
  await app.cli(["channel", "add", "hook", "webhook", "--url", hook.url, "--token"], { stdin: "signing-secret\n" });
  expect(statSync(`${app.home}/credentials.json`).mode & 0o777).toBe(0o600);
  await channel("add", "bot", "telegram", "--url", hook.url, "--token-env", "UNSET_BOT_TOKEN");
  expect(JSON.parse((await channel("list", "--json")).stdout)).toMatchObject([
    ...[{ state: "ready" }, { state: "ready" }],
    { state: "failing", problem: expect.stringContaining("UNSET_BOT_TOKEN is not set") },
  ]);

  hook.faults.push({ status: 302, headers: { location: `${hook.url}/elsewhere` } });
  const mistakes = [
    [["test", "hook"], "answered 302"],
    [["test", "bot"], "Nobody is paired"],
    [["test", "constructor"], "no channel"],
    [["add", "phone", "ntfy", "--url", hook.url], "already"],
    [["add", "other", "webhook"], "Address is missing"],
    [["add", "other", "ntfy"], "Address is missing"],
    [["add", "a b", "ntfy", "--url", hook.url], "name: expected up to 40 letters"],
    [["add", "other", "ntfy", "--url", `${hook.url}/a b`], "a topic's address"],
  ];
  for (const [args, cause] of mistakes) {
    expect(await channel(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  }

  await channel("remove", "hook");
  expect(app.read(`${app.home}/credentials.json`)).not.toContain("signing-secret");
});

test("a key that only the terminal had is taken out of its turn's notice", async () => {
  await using hook = await new Service().start();
  await using app = await startApp({ script: [say("I used plain-words-as-a-key for it")] });
  await app.serve();
  await app.api.addChannel({ body: { name: "hook", type: "webhook", url: hook.url, delaySeconds: 0 } });
  await app.run(["--detach", "Go"], { env: { DEPLOY_TOKEN: "plain-words-as-a-key" } });

  expect((await waitFor("the notice", () => hook.taken[0])).body.message).toContain("I used [key] for it");
});
