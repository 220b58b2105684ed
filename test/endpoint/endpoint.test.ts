import { expect, test } from "vitest";
import { bash, call, cut, fail, reply, say, think, usage } from "../../src/testkit/model-server/script.ts";
import { KEY, openLocal } from "../models/setup.ts";
import { CLIENTS, openAi } from "./clients.ts";
import { startRun } from "./setup.ts";

const tools = [{ type: "function", function: { name: "bash", parameters: { type: "object", properties: {} } } }];
const opening = [
  { role: "system", content: "Be brief." },
  { role: "user", content: [{ type: "text", text: "Go" }] },
];

async function startEndpoint(script) {
  const route = { api: "anthropic-messages", models: [{ id: "m1", reasoning: true }] };
  const { server, ...place } = await openLocal(script, route);
  const { scope, open } = await startRun(place);
  const { endpoint, run } = await open();
  const post = (body, token = endpoint.token, path = "chat/completions") =>
    fetch(`${endpoint.baseUrl}/${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify({ model: "any", messages: opening, tools, ...body }),
    });
  return { server, endpoint, scope, post, run, open };
}

test("an agent reaches a route of another format with no key, and gets its retries, thinking and record", async () => {
  const { server, scope, post } = await startEndpoint([
    fail(503),
    reply(think("Hm"), bash("ls"), usage(7, 3)),
    say("Done"),
  ]);

  const [{ message }] = (await (await post()).json()).choices;
  expect(message.tool_calls).toMatchObject([{ function: { name: "bash", arguments: '{"command":"ls"}' } }]);
  expect(server.requests[1]).toMatchObject({ key: KEY, model: "m1", system: "Be brief.", tools: ["bash"] });
  expect(scope.conversation().state.usage).toMatchObject({ requests: 2, input: 7, output: 3 });

  await post({
    messages: [...opening, message, { role: "tool", tool_call_id: message.tool_calls[0].id, content: "a" }],
  });
  expect(server.requests[2].toolResults).toEqual(["a"]);
  expect(server.requests[2].body.messages[1].content[0]).toMatchObject({ type: "thinking", thinking: "Hm" });
});

test("a stream that breaks says so and begins again, and the calls of the broken reply are never sent", async () => {
  const { post } = await startEndpoint([
    reply(say("Half"), bash("first"), cut("end")),
    reply(say("Whole"), bash("second")),
  ]);

  const stream = await (await post({ stream: true })).text();
  expect(stream).toMatch(/Half.*begins again.*Whole.*second.*\[DONE\]/s);
  expect(stream).not.toContain("first");
});

test("only the token's holder is answered, only during a run, and a final failure invites no retry", async () => {
  const { server, endpoint, post, run } = await startEndpoint([fail(401)]);

  expect((await post({}, "guess")).status).toBe(401);
  expect((await post({ messages: "none" })).status).toBe(400);
  expect((await post()).status).toBe(400);
  expect(endpoint.failure.code).toBe("AUTH");
  run[Symbol.dispose]();
  expect((await post()).status).toBe(403);
  expect(server.requests).toHaveLength(1);
});

test("a stream in Anthropic's dialect opens with about the request's size, and closes with its count", async () => {
  const { endpoint, post } = await startEndpoint([reply(say("Done"), usage(1234, 3))]);
  const body = { messages: [{ role: "user", content: "word ".repeat(1000) }], stream: true };
  const listed = [{ name: "bash", input_schema: { type: "object" } }];

  const stream = await (await post({ ...body, tools: listed }, endpoint.token, "messages")).text();
  const [opening, closing] = [...stream.matchAll(/"input_tokens":(\d+)/g)].map(([, count]) => Number(count));
  expect([Math.round(opening / 1000), closing]).toEqual([1, 1234]);
});

const WAYS = Object.keys(CLIENTS).flatMap((dialect) => [true, false].map((streams) => ({ dialect, streams })));

test.each(WAYS)("the vendor's client holds a conversation in $dialect, streaming: $streams", async (way) => {
  const { server, endpoint, open } = await startEndpoint([
    reply(think("First"), say("Looking"), bash("ls"), bash("pwd"), usage(7, 3)),
    reply(think("Second"), say("Done")),
    reply(think("Third"), say("Done")),
    say("Bye"),
    fail(401),
  ]);
  const client = CLIENTS[way.dialect](way.streams);

  const first = await client.say(endpoint, "Go");
  expect(first).toMatchObject({ text: "Looking", commands: ["ls", "pwd"], tokens: [7, 3] });
  expect(server.requests[0]).toMatchObject({ system: "Be brief.", tools: ["bash"] });
  expect(await client.answer(endpoint, ["a", "b"])).toMatchObject({ text: "Done", commands: [] });
  await client.say(endpoint, "Again");

  // Thinking and its signature go back to the provider, also from earlier turns and after a restart.
  const restarted = (await open()).endpoint;
  await client.say(restarted, "Enough");
  const sent = server.requests[3].body.messages.flatMap(({ content }) => content);
  const signed = sent.filter(({ signature }) => signature).map(({ thinking }) => thinking);
  expect(signed).toEqual(["First", "Second", "Third"]);
  expect(server.requests[1].toolResults).toEqual(["a", "b"]);

  await expect(client.say(restarted, "More")).rejects.toMatchObject({ status: 400 });
  expect(server.requests).toHaveLength(5);
});

test("each kind of tool in the Responses API reaches the model as a function, and comes back as its own kind", async () => {
  const { server, endpoint } = await startEndpoint([
    reply(
      call("apply_patch", { input: "*** Begin Patch" }),
      call("local_shell", { command: "ls -l" }),
      call("mcp__docs__find", { word: "x" }),
      call("tool_search", { query: "mail" }),
    ),
    say("Done"),
  ]);
  const request = {
    model: "gpt-5",
    input: [{ role: "user", content: "Go" }],
    tools: [
      { type: "custom", name: "apply_patch", format: { type: "grammar", syntax: "lark", definition: "start: patch" } },
      { type: "local_shell" },
      { type: "namespace", name: "mcp__docs__", tools: [{ type: "function", name: "find" }] },
      { type: "tool_search", execution: "client" },
      { type: "web_search" },
    ],
  };

  const { output } = await openAi(endpoint).responses.create(request);
  expect(server.requests[0].tools).toEqual(["apply_patch", "local_shell", "mcp__docs__find", "tool_search"]);
  expect(output).toMatchObject([
    { type: "custom_tool_call", name: "apply_patch", input: "*** Begin Patch" },
    { type: "local_shell_call", action: { type: "exec", command: ["bash", "-c", "ls -l"] } },
    { type: "function_call", namespace: "mcp__docs__", name: "find", arguments: '{"word":"x"}' },
    { type: "tool_search_call", arguments: { query: "mail" } },
  ]);

  const results = [
    { type: "custom_tool_call_output", output: "patched" },
    { type: "function_call_output", output: "listed" },
    { type: "function_call_output", output: [{ type: "input_text", text: "found" }] },
    { type: "tool_search_output", tools: [{ type: "function", name: "send" }] },
  ].map((result, place) => ({ ...result, call_id: output[place].call_id }));
  const foreign = { type: "reasoning", summary: [], encrypted_content: "another vendor's" };
  await openAi(endpoint).responses.create({ ...request, input: [...request.input, foreign, ...output, ...results] });
  expect(server.requests[1].toolResults).toEqual(["patched", "listed", "found", "Loaded: send."]);
  expect(server.requests[1].tools).toContain("send");

  const stateful = openAi(endpoint).responses.create({ ...request, previous_response_id: "resp_1" });
  await expect(stateful).rejects.toThrow("Belay stores no responses");
});

test("tokens are counted and the model is listed without a request to the provider", async () => {
  const { server, endpoint, post } = await startEndpoint([]);
  // A token for each character, where four characters of English make one.
  const text = "文".repeat(800);
  const ask = async (path, body) => (await post({ tools: [], ...body }, endpoint.token, path)).json();

  const counts = [
    (await ask("messages/count_tokens?beta=true", { messages: [{ role: "user", content: text }] })).input_tokens,
    (await ask("responses/input_tokens", { input: text })).input_tokens,
    (await ask("models/any:countTokens", { contents: [{ parts: [{ text }] }] })).totalTokens,
  ];
  for (const count of counts) expect(count).toBeGreaterThan(800);
  expect((await openAi(endpoint).models.list()).data).toMatchObject([{ id: "m1" }]);
  expect(server.requests).toEqual([]);
});
