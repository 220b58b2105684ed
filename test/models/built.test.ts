import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { fail, say } from "../../src/testkit/model-server/script.ts";
import { KEY } from "./setup.ts";

test("a provider added through the built server answers, and its key stays out of what is shown", async () => {
  const script = [fail(401, { error: { message: `Unknown key ${KEY}` } }), say("Hello")];
  await using app = await startApp({ script, config: null });
  await app.serve();

  expect(await app.api.listProviders()).toContainEqual(expect.objectContaining({ id: "anthropic", name: "Anthropic" }));
  await app.api.saveRoute({ params: { routeId: "anthropic" }, body: { baseUrl: app.model.origin, apiKey: KEY } });
  expect(await app.api.discoverModels({ body: { baseUrl: app.model.origin } })).toEqual([{ id: "m1" }, { id: "m2" }]);

  const refused = JSON.stringify([await app.waitForEnd(await app.start("Hi")), await app.api.getStatus()]);
  expect(refused).toContain("Unknown key [key]");
  expect(refused).not.toContain(KEY);

  expect(await app.run(["Hi"])).toMatchObject({ code: 0, stdout: "Hello\n" });
  expect(app.model.requests[1]).toMatchObject({ key: KEY, format: "anthropic" });
});
