import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isContextOverflow } from "@earendil-works/pi-ai/utils/overflow";
import { describe, expect, test } from "vitest";
import { idleSecondsOf } from "../../src/host/models/attempt.ts";
import { bash, cut, fail, hang, raw, reply, say } from "../../src/testkit/model-server/script.ts";
import { APIS, KEY, listen, openLocal, openServer } from "./setup.ts";

const says = (message) => ({ error: { message } });

describe.each(APIS)("over %s", (api) => {
  test.each([
    ["BLOCKED", 403, { code: 11128, msg: "客户端被拒绝" }, "客户端被拒绝"],
    ["AUTH", 401, says("Bad key"), "Bad key"],
    ["AUTH", 403, says("No quota for this key"), "No quota"],
    ["QUOTA", 402, "", "HTTP 402"],
    ["QUOTA", 429, { error: { message: "Pay up", code: "insufficient_quota" } }, "Pay up"],
    ["QUOTA", 400, { error: { data: { code: 6004, msg: "用完了" } } }, "用完了"],
    ["QUOTA", 400, says("Your credit balance is too low"), "too low"],
    ["QUOTA", 200, { code: 1, msg: "余额不足" }, "余额不足"],
    ["RATE_LIMIT", 429, says("Too many tokens this minute"), "this minute"],
    ["CONTEXT_WINDOW_EXCEEDED", 400, says("prompt is too long: 9 > 8"), "9 > 8"],
    ["CONTEXT_WINDOW_EXCEEDED", 413, { msg: "输入超过上下文长度" }, "上下文"],
    ["INVALID_REQUEST", 400, { msg: "Invalid request parameters" }, "Invalid request parameters"],
    ["INVALID_REQUEST", 400, "", "HTTP 400"],
    ["CONTEXT_WINDOW_EXCEEDED", 413, "413 Request Entity Too Large", "Too Large"],
    ["INVALID_REQUEST", 404, { error: "model not found" }, "model not found"],
    ["SERVER", 500, says("context length exceeded in the load balancer"), "load balancer"],
    ["SERVER", 502, "<html><title>Bad\n\u001b[31mGateway</title></html>", ": Bad Gateway."],
    ["TIMEOUT", 408, "", "HTTP 408"],
  ])("%s from %i %j, after one request", async (code, status, body, words) => {
    const { ask, server } = await openLocal(() => fail(status, body, { "x-request-id": "req-7" }), { api });
    const { failure, message } = await ask();

    expect(failure).toMatchObject({ layer: "provider", code, requestId: "req-7", hint: expect.any(String) });
    expect(failure.status).toBe(status === 200 ? undefined : status);
    expect(failure.message).toContain(words);
    expect(message.stopReason).toBe("error");
    expect(isContextOverflow(message)).toBe(code === "CONTEXT_WINDOW_EXCEEDED");
    expect(server.requests).toHaveLength(1);
  });

  test.each(["reset", "end"])("a stream with no finish reason (%s) is a failure that keeps its text", async (how) => {
    const { ask } = await openLocal([reply(say("Half"), bash("rm x"), cut(how))], { api });
    const { failure, message } = await ask();

    expect(failure.code).toBe("TRANSPORT");
    expect(message.stopReason).toBe("error");
    expect(message.content[0].text).toBe("Half");
  });

  test("an error inside the stream is classed by its words", async () => {
    const event = `event: error\ndata: ${JSON.stringify(says("Rate limit reached"))}\n\n`;
    const { ask } = await openLocal([reply(say("Half"), raw(event), cut("end"))], { api });
    expect((await ask()).failure).toMatchObject({ code: "RATE_LIMIT", message: expect.stringContaining("reached") });
  });

  test.each([hang(), reply(say("Half"), hang())])("silence ends at the idle limit", async (step) => {
    const { ask } = await openLocal([step], { api, idleTimeoutSeconds: 0.2 });
    expect((await ask()).failure).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("0.2 seconds") });
  });

  test("a finished reply with nothing in it is a failure", async () => {
    const { ask } = await openLocal([reply()], { api });
    expect((await ask()).failure.code).toBe("EMPTY_RESPONSE");
  });

  test("a key that the provider echoes goes no further", async () => {
    const echo = fail(401, says(`Bad key ${KEY} (${encodeURIComponent(KEY)})`), { "x-request-id": KEY });
    const { ask, home } = await openLocal([echo], { api });
    const answer = await ask();
    const log = readFileSync(join(home.logs, "belay.log"), "utf8");

    expect(answer.failure).toMatchObject({
      message: expect.stringContaining("Bad key [key]"),
      hint: "Check the key in KEY_A.",
    });
    expect(log).toContain("AUTH");
    expect(JSON.stringify(answer) + log).not.toContain("0123456789abcdef");
  });

  test("a redirect is reported and not followed", async () => {
    const elsewhere = await openServer([say("Hi")]);
    const { ask } = await openLocal([fail(307, "", { location: `${elsewhere.baseUrl}/messages` })], { api });

    expect((await ask()).failure.message).toContain(`redirects to ${elsewhere.baseUrl}`);
    expect(elsewhere.requests).toEqual([]);
  });
});

test("a server that cannot be reached is named with the cause", async () => {
  const { ask } = await openLocal([], { baseUrl: "http://model.test/v1" });
  expect((await ask()).failure).toMatchObject({
    code: "TRANSPORT",
    message: "local could not be reached at http://model.test/v1: ENOTFOUND model.test.",
  });
});

test("an error body that never ends is cut", async () => {
  const { origin } = await listen((_, response) => response.writeHead(500).write("x".repeat(200_000)));
  const { failure } = await (await openLocal([], { baseUrl: origin })).ask();

  expect(failure.code).toBe("SERVER");
  expect(failure.message.length).toBeLessThan(600);
});

test.each([
  ["http://127.0.0.1:11434/v1", {}, 1800],
  ["https://models.test/v1", {}, 300],
  ["https://api.deepseek.com", {}, 600],
  ["http://localhost:8080/v1", { idleTimeoutSeconds: 20 }, 20],
])("a server at %s with %j may be silent for %d seconds", (baseUrl, config, seconds) => {
  expect(idleSecondsOf({ baseUrl, config, isServer: true })).toBe(seconds);
});
