import { isContextOverflow } from "@earendil-works/pi-ai/utils/overflow";
import { describe, expect, test } from "vitest";
import { cut, fail, raw, reply, say, think } from "../../src/testkit/model-server/script.ts";
import { APIS, OPENING, openServer } from "../models/setup.ts";
import { ACCOUNTS, limited, openRoute, QUICK, spent } from "./setup.ts";

const FALLBACK = { fallbackModels: ["gone/m1", "other/spare"] };

describe.each(APIS)("over %s", (api) => {
  const several = { api, accounts: ACCOUNTS };

  test.each([
    [spent, "has spent its quota"],
    [limited(), "is rate-limited"],
  ])("a refused account gives way at once, and rests for every conversation", async (refusal, reason) => {
    const { ask, keys } = await openRoute(({ key }) => (key === "key-a" ? refusal : say("Hi")), several);

    expect(await ask()).toMatchObject({
      retries: [],
      notices: [`local: the account KEY_A ${reason}, so the account KEY_B takes over.`],
      attempts: [{ cause: "first" }, { cause: "account", outcome: "ok", account: "KEY_B" }],
    });
    await ask();
    expect(keys()).toBe("abb");
  });

  test("all spent is one request each and one clear error, and a top-up counts from the next try", async () => {
    const { ask, keys } = await openRoute([spent, spent, spent, say("Hi")], several);
    const { failure, retries } = await ask();

    expect([keys(), retries]).toEqual(["abc", []]);
    expect(failure).toMatchObject({ code: "QUOTA", requestId: "req-q", hint: expect.stringContaining("Top up") });
    expect(failure.message).toMatch(/^All 3 accounts of local are spent \(KEY_A, KEY_B, KEY_C\).*five-hour/);
    expect((await ask()).message.stopReason).toBe("stop");
  });

  test("each account is asked once between waits, and a spent one never again", async () => {
    const route = { ...several, retry: { ...QUICK, maxRetries: 2 } };
    const { ask, keys } = await openRoute(({ key }) => (key === "key-b" ? spent : limited()), route);

    expect((await ask()).failure.code).toBe("RATE_LIMIT");
    expect(keys()).toBe("abcacac");
  });

  test("no account takes over once output has begun", async () => {
    const broken = (message) =>
      reply(say("Half"), raw(`event: error\ndata: ${JSON.stringify({ error: { message } })}\n\n`), cut("end"));
    const { ask, keys } = await openRoute([broken("Rate limit"), broken("Quota exceeded")], several);

    expect(await ask()).toMatchObject({ failure: { code: "QUOTA" }, retries: [{ layer: "step" }], notices: [] });
    expect(keys()).toBe("aa");
  });

  test("a fallback model takes over, and neither model gets the other's thinking", async () => {
    const script = [reply(think("Mine"), say("One")), spent, reply(think("Spare's"), say("Two")), say("Three")];
    const { ask, server } = await openRoute(script, { api }, FALLBACK);
    const first = await ask();
    const second = await ask({ messages: [...OPENING, first.message, OPENING[1]] });
    await ask({ ref: "local/m2", messages: [...OPENING, second.message, OPENING[1]] });

    expect(second.message).toMatchObject({ provider: "other", model: "spare" });
    expect(second.fallbacks).toMatchObject([{ choice: { useModel: "spare" } }]);
    expect(second.attempts[1]).toMatchObject({ cause: "fallback", route: "other" });
    expect(second.notices.join(" ")).toMatch(/gone.m1 cannot be used.*local.m1 has spent its quota.*other.spare takes/);
    expect(server.requests.map(({ body }) => /Mine|Spare's/.test(JSON.stringify(body)))).toEqual([
      false,
      true,
      false,
      false,
    ]);
  });
});

test("conversations that fail together send one request to find out about the next account", async () => {
  const together = Promise.withResolvers();
  const script = async ({ key }) => {
    if (server.requests.length === 6) together.resolve();
    await together.promise;
    return key === "key-c" ? say("Hi") : spent;
  };
  const { ask, keys, server } = await openRoute(script, { accounts: ACCOUNTS });
  const replies = await Promise.all(Array.from({ length: 6 }, () => ask()));

  expect(replies.filter(({ failure }) => failure)).toEqual([]);
  expect(keys()).toBe("aaaaaabcccccc");
});

test("one conversation's Retry-After holds the others back too", async () => {
  const { ask, keys } = await openRoute([limited("50")]);
  await ask({ stopAt: "retries" });

  expect((await ask({ stopAt: "retries" })).retries[0].delayMs).toBeGreaterThan(20_000);
  expect(keys()).toBe("a");
});

test("an account comes back after its cool-down", async () => {
  const route = { accounts: ACCOUNTS, retry: { coolDownSeconds: 0.05 } };
  const { ask, server } = await openRoute(() => say("Hi"), route);
  server.append(spent);
  await ask();

  await expect.poll(async () => (await ask()).attempts[0].account, { timeout: 30_000 }).toBe("KEY_A");
});

test("a request that is made only once moves nowhere and holds nothing", async () => {
  const { ask, keys } = await openRoute([spent, fail(500), say("Hi")], { accounts: ACCOUNTS }, FALLBACK);
  await ask({ once: true });
  await ask({ once: true });
  await ask();

  expect(keys()).toBe("aaa");
});

test("an account's own address and headers go with its key alone", async () => {
  const second = await openServer([fail(400, { msg: "Unknown user-7731" })]);
  const accounts = [ACCOUNTS[0], { ...ACCOUNTS[1], endpoint: second.baseUrl, headers: { "X-User-Id": "user-7731" } }];
  const { ask, server } = await openRoute([spent], { accounts });

  expect((await ask()).failure.message).toContain("Unknown [key]");
  expect(second.requests).toMatchObject([{ key: "key-b", headers: { "x-user-id": "user-7731" } }]);
  expect(server.requests[0].headers["x-user-id"]).toBeUndefined();
});

test("a route that is down is passed over for a while, and a fallback's overflow is the session model's", async () => {
  const overflow = fail(400, { error: { message: "prompt is too long: 9 > 8" } });
  const { ask, server } = await openRoute([fail(500), say("Hi"), overflow], { retry: { maxRetries: 0 } }, FALLBACK);
  await ask();
  const { message } = await ask();

  expect(server.requests.map(({ model }) => model)).toEqual(["m1", "spare", "spare"]);
  expect(message).toMatchObject({ provider: "local", model: "m1" });
  expect(isContextOverflow(message)).toBe(true);
});

test("refused content goes to no other account or model", async () => {
  const { ask, keys } = await openRoute([fail(400, { code: 11128 })], { accounts: ACCOUNTS }, FALLBACK);
  expect([(await ask()).failure.code, keys()]).toEqual(["BLOCKED", "a"]);
});

test.each([
  [fail(401), {}, "abb", "was refused access", "AUTH"],
  [fail(500), {}, "aabb", "keeps failing", "SERVER"],
  [cut(), {}, "aabb", "keeps failing", "SERVER"],
  [fail(503), { maxRetries: 0 }, "abb", "keeps failing", "SERVER"],
])("an account that gives %j is named and goes behind the others", async (refusal, retry, order, words, reason) => {
  const route = { accounts: ACCOUNTS, retry: { ...QUICK, ...retry } };
  const { ask, keys, models } = await openRoute(({ key }) => (key === "key-a" ? refusal : say("Hi")), route);

  expect((await ask()).notices).toEqual([`local: the account KEY_A ${words}, so the account KEY_B takes over.`]);
  await ask();
  expect(keys()).toBe(order);
  expect((await models.setup.listRoutes())[0].accounts[0].hold.reason).toBe(reason);
});

test("one fault leaves the conversation with its account", async () => {
  const { ask, keys } = await openRoute([fail(500), say("Hi")], { accounts: ACCOUNTS });
  expect([(await ask()).notices, keys()]).toEqual([[], "aa"]);
});

test("when every key is refused, each is named and no other model gets the conversation", async () => {
  const { ask, keys } = await openRoute(() => fail(401), { accounts: ACCOUNTS.slice(0, 2) }, FALLBACK);

  expect((await ask()).failure).toMatchObject({
    code: "AUTH",
    message: expect.stringContaining("KEY_A was refused access, KEY_B was refused access"),
  });
  expect(keys()).toBe("ab");
});

test("a test that passes ends the account's holds, with every model", async () => {
  const { ask, models, server } = await openRoute(() => say("Hi"), { accounts: ACCOUNTS });
  server.append(spent);
  await ask({ ref: "local/m2" });
  await models.setup.testRoute("local", undefined, () => OPENING[0].toolsAdded);

  expect((await models.setup.listRoutes())[0].accounts[0].hold).toBeUndefined();
  expect((await ask({ ref: "local/m2" })).attempts).toMatchObject([{ account: "KEY_A" }]);
});
