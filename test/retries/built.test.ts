import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { startGateway } from "../../src/testkit/gateway.ts";
import { bash, call, cut, fail, finish, reply, say } from "../../src/testkit/model-server/script.ts";
import { startModelServer } from "../../src/testkit/model-server/server.ts";
import { APIS } from "../models/setup.ts";
import { ACCOUNTS, KEYS, QUICK, spent } from "./setup.ts";

const append = (word) => bash(`echo ${word} >> log`);
const eventsIn = (stdout) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test.each(APIS)(
  "over %s, a turn outlives faults, a spent key and a dead route, and runs each whole call once",
  async (api) => {
    await using app = await startApp({
      env: KEYS,
      config: ({ baseUrl }) => ({
        routes: {
          local: { api, baseUrl, accounts: ACCOUNTS.slice(0, 2), models: [{ id: "m1" }, { id: "m2" }], retry: QUICK },
        },
        fallbackModels: ["local/m2"],
      }),
      script: [
        fail(503),
        reply(say("Half"), append("cut"), cut()),
        append("once"),
        spent,
        call("bash", '{"command":"echo unparsable >> log'),
        reply(append("truncated"), finish("length")),
        spent,
        say("Done"),
      ],
    });
    const { code, stdout, stderr } = await app.run(["Go", "--mode", "yolo"]);

    expect([code, stdout, app.read("log")]).toEqual([0, "Done\n", "once\n"]);
    expect(stderr).toMatch(/KEY_A has spent its quota.*KEY_B.*fallback model local.m2/s);
    expect(app.model.requests.map(({ key, model }) => key.at(-1) + model.at(-1)).join(" ")).toBe(
      "a1 a1 a1 a1 b1 b1 b1 a2",
    );
    expect(JSON.stringify(app.model.requests.at(-1).body)).not.toContain("Half");
  },
);

test("the gateway's passing 400 is retried under its own policy, and a lasting one ends with the request id", async () => {
  const bad = fail(400, { msg: "Invalid request parameters" }, { "x-request-id": "req-9" });
  await using model = await startModelServer([bad, append("once"), bad, bad, bad]);
  await using gateway = await startGateway(model);
  await using app = await startApp({ config: { routes: { gateway: gateway.route } } });
  const { code, stdout, stderr } = await app.run(["Go", "--mode", "yolo", "--json"]);
  const retries = eventsIn(stdout).filter(({ type }) => type === "llm/retry");

  expect([code, app.read("log"), model.requests.length]).toEqual([1, "once\n", 5]);
  expect(retries.map(({ retry }) => retry)).toEqual([1, 1, 2]);
  expect(retries[0].policyKey).toMatch(/^\["normal",2,.*INVALID_REQUEST.*,500,10000,0.1]$/);
  expect(stderr).toMatch(/Gave up after 2 retries.*req-9/);
});
