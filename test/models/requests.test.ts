import { describe, expect, test } from "vitest";
import { bash, call, gate, hang, reply, say, think, usage } from "../../src/testkit/model-server/script.ts";
import { APIS, KEY, OPENING, openLocal, openModels, openServer } from "./setup.ts";

describe.each(APIS)("over %s", (api) => {
  test("thinking, text, parallel calls and usage arrive, and results go back in order", async () => {
    const first = reply(think("Hm", "m"), say("On ", "it"), bash("ls"), bash("pwd"), usage(11, 7));
    const { ask, deltas, server } = await openLocal([first, (request) => say(request.toolResults.join("+"))], { api });

    const { message } = await ask();
    expect(message).toMatchObject({ stopReason: "toolUse", api, provider: "local", model: "m1" });
    expect(message.usage).toMatchObject({ input: 11, output: 7 });
    expect(deltas).toEqual([
      ["thinking", 0, "Hm"],
      ["thinking", 0, "m"],
      ["text", 1, "On "],
      ["text", 1, "it"],
    ]);
    expect(server.requests[0]).toMatchObject({ model: "m1", key: KEY, system: "Be brief.", tools: ["bash"] });
    expect(server.requests[0].headers["user-agent"]).toBe("Belay/1.2.3");

    const results = message.content.slice(2).map(({ id, arguments: { command } }) => {
      return { role: "toolResult", toolCallId: id, toolName: "bash", content: [{ type: "text", text: command }] };
    });
    expect((await ask({ messages: [...OPENING, message, ...results] })).message.content[0].text).toBe("ls+pwd");
  });

  test("text is passed on before the reply ends, and an abort closes the socket", async () => {
    const { ask, deltas, server } = await openLocal([reply(say("So far"), gate(), say("never"))], { api });
    const stop = new AbortController();

    const asked = ask({ signal: stop.signal });
    await expect.poll(() => deltas, { timeout: 30_000 }).toHaveLength(1);
    stop.abort();

    expect(await asked).toMatchObject({ message: { stopReason: "aborted", content: [{ text: "So far" }] } });
    await server.requests[0].closed;
    expect(server.requests[0].closedEarly).toBe(true);
  });

  test("an abort before any response closes the socket too", async () => {
    const { ask, server } = await openLocal([hang()], { api });
    const stop = new AbortController();

    const asked = ask({ signal: stop.signal });
    const request = await server.waitForRequest(1);
    stop.abort();

    expect((await asked).failure).toBeUndefined();
    await request.closed;
    expect(request.closedEarly).toBe(true);
  });

  test("calls that share an id get their own", async () => {
    const { ask } = await openLocal([reply(call("bash", { n: 1 }, "same"), call("bash", { n: 2 }, "same"))], { api });
    const { content } = (await ask()).message;

    expect(content.map((block) => block.arguments.n)).toEqual([1, 2]);
    expect(content[0].id).not.toBe(content[1].id);
  });

  test.each(["", "/", "/v1", "/v1//", "/v1/chat/completions"])("an address may end in '%s'", async (end) => {
    const server = await openServer([say("Hi")]);
    const local = { api, baseUrl: server.origin + end, models: [{ id: "m1" }] };
    const { ask } = openModels({ routes: { local } }, { OPENAI_API_KEY: KEY, ANTHROPIC_API_KEY: KEY });

    expect((await ask()).message.stopReason).toBe("stop");
    expect(server.requests[0].key).toBeUndefined();
  });
});

test("an unknown server gets only common fields, and a length limit only when one was set", async () => {
  const { ask, server } = await openLocal(() => say("Hi"), { models: [{ id: "m1" }, { id: "m2", maxTokens: 900 }] });
  await ask();
  await ask({ ref: "local/m2" });

  expect(Object.keys(server.requests[0].body).sort()).toEqual([
    "messages",
    "model",
    "stream",
    "stream_options",
    "tools",
  ]);
  expect(server.requests[1].body.max_tokens).toBe(900);
});

test("a route that has gone since it was resolved is a failed reply, not a rejection", async () => {
  const { ask, models, writeConfig } = await openLocal([]);
  const model = await models.resolve();
  const local = { baseUrl: "http://model.test", models: [{ id: "m1" }], enabled: false };
  writeConfig({ routes: { local, other: { ...local, enabled: true } } });

  expect((await ask({ model })).failure).toMatchObject({ layer: "config", code: "ROUTE_DISABLED" });
});
