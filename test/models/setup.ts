import dns from "node:dns";
import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished, vi } from "vitest";
import { openLog } from "../../src/host/base/log/log.ts";
import { createModels } from "../../src/host/models/create.ts";
import { startModelServer } from "../../src/testkit/model-server/server.ts";
import { makeHome } from "../config/home.ts";

export const KEY = "sk-test/0123456789abcdef";
export const APIS = ["openai-completions", "anthropic-messages"];

const tool = { name: "bash", description: "Runs a command", parameters: { type: "object", properties: {} } };
export const OPENING = [
  { role: "system", content: "Be brief.", toolsAdded: [tool], timestamp: 0 },
  { role: "user", content: "Hello", timestamp: 0 },
];

/** Models in a home of their own. No name resolves, except `direct.test` to loopback, so nothing leaves the machine. */
export function openModels(config?, variables = {}) {
  const place = makeHome(config);
  const env = { ...place.env, ...variables };
  const models = createModels({ ...place, env, log: openLog(place.home), version: "1.2.3" });

  // Pi and the providers' clients also read this process's own environment.
  for (const name of Object.keys(process.env)) if (!/^(VITEST|TMPDIR|PATH)/.test(name)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  vi.spyOn(dns, "lookup").mockImplementation((name, _, done) => {
    const found = ["direct.test", "localhost", "127.0.0.1"].includes(name);
    process.nextTick(done, found ? null : new Error(`ENOTFOUND ${name}`), [{ address: "127.0.0.1", family: 4 }]);
  });
  onTestFinished(async () => {
    await models.close();
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
  });

  const deltas = [];
  async function ask({ ref, ...request } = {}) {
    return models.request(
      {
        model: await models.resolve(ref),
        messages: OPENING,
        signal: new AbortController().signal,
        once: true,
        ...request,
      },
      { onDelta: (...delta) => deltas.push(delta), onAttempt() {}, onNotice() {} },
    );
  }
  return { ...place, models, ask, deltas };
}

export async function openServer(script?, options?) {
  const server = await startModelServer(script, options);
  onTestFinished(() => server.close());
  return server;
}

/** One route, `local`, to a scripted server. */
export async function openLocal(script, route = {}) {
  const server = await openServer(script);
  const local = { baseUrl: server.baseUrl, accounts: [{ apiKeyEnv: "KEY_A" }], models: [{ id: "m1" }], ...route };
  return { server, ...openModels({ routes: { local } }, { KEY_A: KEY }) };
}

export async function listen(handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return { server, origin: `http://127.0.0.1:${server.address().port}` };
}
