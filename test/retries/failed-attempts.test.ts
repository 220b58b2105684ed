import { expect, test } from "vitest";
import { fail, raw, say } from "../../src/testkit/model-server/script.ts";
import { openRoute, spent } from "./setup.ts";

test.each([401, 404])("a fallback model that answers %i does not stand in the way of the next", async (status) => {
  const { ask, server } = await openRoute(
    [spent, fail(status), say("Hi")],
    {},
    { fallbackModels: ["other/spare", "local/m2"] },
  );
  const { failure, notices } = await ask();

  expect([failure, ...server.requests.map(({ model }) => model)]).toEqual([undefined, "m1", "spare", "m2"]);
  expect(notices.at(-1)).toMatch(/other.spare .* local.m2 takes over/);
});

test("the input that a server reports for an empty reply is counted", async () => {
  const choices = [{ index: 0, delta: { content: "" }, finish_reason: "stop" }];
  const { ask } = await openRoute([raw({ choices, usage: { prompt_tokens: 9000, completion_tokens: 0 } }), say("Hi")]);

  expect((await ask()).attempts[0]).toMatchObject({ outcome: "EMPTY_RESPONSE", input: 9000, output: 0 });
});
