import { expect, test } from "vitest";
import { gate, reply, say } from "../../src/testkit/model-server/script.ts";
import { openServer } from "./setup.ts";

const tools = [{ name: "bash" }];
const post = (server, body, path = "/chat/completions") =>
  fetch(server.baseUrl + path, { method: "POST", body: JSON.stringify({ messages: [], ...body }) });

test("a request without tools uses no step, and running out of steps is an error", async () => {
  const server = await openServer([say("One")]);

  expect(await (await post(server, {})).text()).not.toContain("One");
  expect(await (await post(server, { tools })).text()).toContain("One");
  expect((await post(server, { tools })).status).toBe(400);
  expect([server.requests.length, server.sideRequests.length]).toEqual([2, 1]);
});

test.each([
  ["/chat/completions", { role: "assistant", tool_calls: [{ id: "a", function: { name: "x", arguments: "{}" } }] }],
  ["/chat/completions", { role: "tool", tool_call_id: "a", content: "" }],
  ["/messages", { role: "assistant", content: [{ type: "tool_use", id: "a" }] }],
  ["/messages", { role: "user", content: [{ type: "tool_result", tool_use_id: "a" }] }],
])("%s refuses an unpaired %j", async (path, message) => {
  const server = await openServer([say("One")]);
  const messages = [message, { role: "user", content: "Go on" }];
  expect((await post(server, { tools, messages }, path)).status).toBe(400);
});

test("a gate holds the stream until it is released", async () => {
  const held = gate();
  const server = await openServer();
  server.append(reply(say("Before"), held, say("After")));

  const response = await post(server, { tools });
  await held.reached;
  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    if (!text.includes("Before")) expect(chunk).not.toContain("After");
    text += chunk;
    if (text.includes("Before")) held.release();
  }

  expect(text).toContain("After");
});
