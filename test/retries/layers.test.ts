import { describe, expect, test } from "vitest";
import { backoffMs, policyKey, policyOf } from "../../src/host/models/requester.ts";
import { RouteConfig } from "../../src/protocol/route-config.ts";
import { bash, cut, fail, hang, raw, reply, say, usage } from "../../src/testkit/model-server/script.ts";
import { APIS, listen } from "../models/setup.ts";
import { ACCOUNTS, limited, openRoute, QUICK, spent } from "./setup.ts";

test("the gateway's policy adds one class, allows two retries and is frozen; other routes keep the default", () => {
  const gateway = policyOf({ preset: "codebuddy" });

  expect(policyKey(gateway)).toBe(
    '["normal",2,["EMPTY_RESPONSE","INVALID_REQUEST","RATE_LIMIT","SERVER","TIMEOUT","TRANSPORT"],500,10000,0.1]',
  );
  expect([gateway, gateway.codes].map(Object.isFrozen)).toEqual([true, true]);
  expect(policyKey(policyOf({}))).toBe(
    '["normal",5,["EMPTY_RESPONSE","RATE_LIMIT","SERVER","TIMEOUT","TRANSPORT"],500,10000,0.1]',
  );
});

test("the backoff doubles to its cap, give or take a tenth", () => {
  for (const [index, plain] of [500, 1000, 2000, 4000, 8000, 10_000, 10_000].entries()) {
    expect(Math.abs(backoffMs(policyOf({}), index + 1) - plain)).toBeLessThanOrEqual(plain / 10);
  }
});

test.each([
  [{ retry: { alsoRetry: ["QUOTA"] } }, "alsoRetry"],
  [{ retry: { alsoRetry: ["CONTEXT_WINDOW_EXCEEDED"] } }, "alsoRetry"],
  [{ retry: { maxRetries: 1e6 } }, "maxRetries"],
  [{ retry: { firstDelayMs: 0 } }, "firstDelayMs"],
  [{ compat: { supportStore: false } }, "supportStore"],
])("%j is refused by name", (config, name) => {
  expect(RouteConfig.safeParse(config).error.message).toContain(name);
});

describe.each(APIS)("over %s", (api) => {
  test("both layers draw on one count, and the reply has only the last text", async () => {
    const script = [fail(503), reply(say("Half"), bash("rm x"), cut()), reply(say("Whole"), usage(1000, 500))];
    const models = [{ id: "m1", cost: { input: 2, output: 10 } }];
    const { message, retries, attempts } = await (await openRoute(script, { api, models })).ask();

    expect(message).toMatchObject({ stopReason: "stop", content: [{ text: "Whole" }] });
    expect(retries).toMatchObject([
      { retry: 1, maxRetries: 5, layer: "transport", failure: { class: "SERVER", status: 503 } },
      { retry: 2, layer: "step", failure: { class: "TRANSPORT" } },
    ]);
    expect(attempts).toMatchObject([
      { cause: "first", outcome: "SERVER", input: 0, output: 0, cost: 0, account: "KEY_A" },
      { cause: "transport", outcome: "TRANSPORT", estimated: true, waitedMs: retries[0].delayMs },
      { cause: "step", outcome: "ok", input: 1000, output: 500, cost: expect.closeTo(0.007, 6), estimated: false },
    ]);
    expect(attempts[1].cost).toBeGreaterThan(0);
  });

  test("a stream that never has a finish reason is never complete, and its text is not doubled", async () => {
    const { ask, server } = await openRoute(() => reply(say("Half"), cut("end")), { api });
    const { message, failure } = await ask();

    expect(message).toMatchObject({ stopReason: "error", content: [{ text: "Half" }] });
    expect(failure.message).toContain("Gave up after 5 retries.");
    expect(server.requests.map(({ messages }) => messages.length)).toEqual([1, 1, 1, 1, 1, 1]);
  });

  test.each([
    ["retries", fail(500)],
    ["retries", reply(say("Half"), cut())],
    ["deltas", reply(say("Half"), hang())],
    ["attempts", spent],
  ])("nothing is sent after a Stop among the %s", async (stopAt, step) => {
    const route = { api, accounts: ACCOUNTS, retry: { firstDelayMs: 200_000, longestDelayMs: 200_000 } };
    const { ask, server } = await openRoute(() => step, route, { fallbackModels: ["other/spare"] });
    const { message, failure } = await ask({ stopAt });

    expect([message.stopReason, failure, server.requests.length]).toEqual(["aborted", undefined, 1]);
  });

  test("no script of faults takes more than the budget", async () => {
    const faults = [fail(500), fail(408), limited(), limited("0.002"), spent, reply(), reply(say("x"), cut()), cut()];
    let seed = 7;
    const pick = () => {
      seed = (seed * 48_271) % 2_147_483_647;
      return faults[seed % faults.length];
    };
    const { ask, server } = await openRoute(pick, { api, accounts: ACCOUNTS, retry: { ...QUICK, maxRetries: 3 } });

    for (let run = 0; run < 25; run++) {
      const before = server.requests.length;
      const { failure, retries, attempts } = await ask();
      const rounds = attempts.filter(({ cause }) => cause !== "account");

      expect(failure.layer).toBe("provider");
      expect(retries.map(({ retry }) => retry)).toEqual([1, 2, 3].slice(0, retries.length));
      expect(rounds.length).toBeLessThanOrEqual(retries.length + 1);
      expect(attempts).toHaveLength(server.requests.length - before);
      expect(attempts.length).toBeLessThanOrEqual(rounds.length * ACCOUNTS.length);
      for (const [index, { outcome, account }] of attempts.entries()) {
        if (outcome === "QUOTA") expect(attempts.slice(index + 1).map((later) => later.account)).not.toContain(account);
      }
    }
  });
});

const bad = fail(400, { msg: "Invalid request parameters" }, { "x-request-id": "req-4" });

test.each([
  [[], 1],
  [["INVALID_REQUEST"], 6],
])("with alsoRetry %j, a lasting 400 takes %i requests", async (alsoRetry, count) => {
  const { ask } = await openRoute(() => bad, { retry: { ...QUICK, alsoRetry } });
  expect((await ask()).attempts).toHaveLength(count);
});

test("the gateway retries a 400 twice, and never after output", async () => {
  const { ask, server } = await openRoute([bad, bad, bad, reply(say("Half"), cut())], { preset: "codebuddy" });
  const { failure, retries, attempts } = await ask();
  expect(failure).toMatchObject({ code: "INVALID_REQUEST", requestId: "req-4", hint: expect.any(String) });
  expect([server.requests.length, retries.length, attempts[0].cost]).toEqual([3, 2, null]);

  expect(await ask()).toMatchObject({ failure: { code: "TRANSPORT" }, retries: [] });
});

test.each([
  ["30", 30_000, 30_000],
  ["a date", 25_000, 40_000],
  ["0.0001", 500, 500],
  ...["0", "-5", "soon", "Thu, 01 Jan 2015 00:00:00 GMT"].map((value) => [value, 450, 550]),
])("a Retry-After of %s gives a wait from %i to %i ms", async (value, least, most) => {
  const step = () => limited(value === "a date" ? new Date(Date.now() + 40_000).toUTCString() : value);
  const { retries } = await (await openRoute(step, { retry: {} })).ask({ stopAt: "retries" });

  expect(retries[0].delayMs).toBeGreaterThanOrEqual(least);
  expect(retries[0].delayMs).toBeLessThanOrEqual(most);
});

test.each(["3600", "1e999"])("a Retry-After of %s ends the step and says when to come back", async (value) => {
  const { failure, attempts } = await (await openRoute(() => limited(value))).ask();
  expect([failure.code, attempts.length]).toEqual(["RATE_LIMIT", 1]);
  expect(failure.hint).toMatch(/Try again after .*\d:\d\d/);
});

test("the limit of time ends the retries before their count does", async () => {
  const retry = { maxRetries: 100, firstDelayMs: 40, longestDelayMs: 40, totalSeconds: 0.1 };
  const { failure, attempts } = await (await openRoute(() => fail(500), { retry })).ask();

  expect(failure.message).toContain("0.1 seconds for retries ran out");
  expect(attempts.length).toBeLessThanOrEqual(3);
});

test.each([
  ["empty events", "", "TIMEOUT", { idleTimeoutSeconds: 0.2, retry: { maxRetries: 0 } }],
  ["text", "a", "ENDLESS_REPLY", { retry: { longestReplySeconds: 0.2 } }],
])("a stream that dribbles %s for ever is ended", async (_, content, code, route) => {
  const { origin } = await listen(({ method }, response) => {
    if (method === "GET") return response.writeHead(404).end();
    response.writeHead(200, { "content-type": "text/event-stream" });
    const timer = setInterval(() => response.write(raw({ choices: [{ delta: { content } }] }).chunks[0]), 5);
    response.on("close", () => clearInterval(timer));
  });
  const { attempts } = await (await openRoute([], { ...route, baseUrl: origin })).ask();
  expect(attempts).toMatchObject([{ outcome: code }]);
});

test("a reply past the limit on size is ended", async () => {
  const { ask } = await openRoute([reply(say(Array(81).fill("x".repeat(100_000))), hang())]);
  expect((await ask()).failure).toMatchObject({
    code: "ENDLESS_REPLY",
    message: expect.stringContaining("characters"),
  });
});
