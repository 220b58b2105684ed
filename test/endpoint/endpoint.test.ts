import { expect, onTestFinished, test, vi } from "vitest";
import { ModelEndpoint } from "../../src/host/agents/external/endpoint.ts";
import { openLog } from "../../src/host/base/log/log.ts";
import { RunHandle } from "../../src/host/run/handle.ts";
import { Meter } from "../../src/host/run/meter.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import { bash, cut, fail, reply, say, think, usage } from "../../src/testkit/model-server/script.ts";
import { KEY, openLocal } from "../models/setup.ts";

const tools = [{ type: "function", function: { name: "bash", parameters: { type: "object", properties: {} } } }];
const opening = [
  { role: "system", content: "Be brief." },
  { role: "user", content: [{ type: "text", text: "Go" }] },
];

async function startEndpoint(script) {
  const route = { api: "anthropic-messages", models: [{ id: "m1", reasoning: true }] };
  const { home, settings, models, server } = await openLocal(script, route);
  // Listening looks up its address too, which the stand-in for DNS would refuse.
  vi.restoreAllMocks();
  const store = new Store(openDatabase(home), openLog(home));
  const model = await models.resolve();
  const origin = { conversationId: crypto.randomUUID(), runId: crypto.randomUUID(), turn: 1 };
  store.append(origin, { type: "conversation.created", name: "", agent: "other", extra: { model: model.choice } });

  const endpoint = await ModelEndpoint.open(new Meter(store, models, settings));
  onTestFinished(() => {
    endpoint.close();
    store.close();
  });

  const scope = new RunHandle(store, origin, "reply");
  const post = (body, token = endpoint.token) =>
    fetch(`${endpoint.baseUrl}/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify({ model: "any", messages: opening, tools, ...body }),
    });
  return { server, endpoint, scope, post, run: endpoint.serve(scope, model) };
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
