import { onTestFinished } from "vitest";
import { english } from "../../src/protocol/phrases/say.ts";
import { startGateway } from "../../src/testkit/gateway.ts";
import { fail } from "../../src/testkit/model-server/script.ts";
import { OPENING, openModels, openServer } from "../models/setup.ts";

export const QUICK = { firstDelayMs: 1, longestDelayMs: 4 };
export const KEYS = { KEY_A: "key-a", KEY_B: "key-b", KEY_C: "key-c" };
export const ACCOUNTS = Object.keys(KEYS).map((apiKeyEnv) => ({ apiKeyEnv }));

export const spent = fail(
  429,
  { error: { message: "Your five-hour usage quota is exceeded" } },
  { "x-request-id": "req-q" },
);
export const limited = (after?) =>
  fail(429, { error: { message: "Slow down" } }, after ? { "retry-after": after } : {});

async function openGateway(server) {
  const gateway = await startGateway(server);
  onTestFinished(() => gateway[Symbol.asyncDispose]());
  return gateway.route.baseUrl;
}

/** The route `local`, with short waits, and the route `other` at the same server. */
export async function openRoute(script, route = {}, config = {}) {
  const server = await openServer(script);
  const models = [{ id: "m1" }, { id: "m2" }];
  const baseUrl = route.preset ? await openGateway(server) : server.baseUrl;
  const local = { baseUrl, accounts: ACCOUNTS.slice(0, 1), models, retry: QUICK, ...route };
  const other = { api: route.api, baseUrl: server.baseUrl, models: [{ id: "spare" }], retry: QUICK };
  const opened = openModels({ routes: { local, other }, ...config }, KEYS);

  /** The reply, and all that the listener heard. `stopAt` names the call at which Stop is pressed. */
  async function ask({ ref = "local/m1", stopAt, ...request } = {}) {
    const stop = new AbortController();
    const heard = { deltas: [], attempts: [], retries: [], fallbacks: [], notices: [] };
    const hear = (name) => (value) => {
      heard[name].push(value);
      if (name === stopAt) stop.abort();
    };
    const reply = await opened.models.request(
      { model: await opened.models.resolve(ref), messages: OPENING, signal: stop.signal, ...request },
      {
        onDelta: (...delta) => hear("deltas")(delta),
        onAttempt: hear("attempts"),
        onRetry: hear("retries"),
        onFallback: hear("fallbacks"),
        onNotice: (text) => hear("notices")(english(text)),
      },
    );
    return { ...reply, ...heard };
  }

  return { server, ask, models: opened.models, keys: () => server.requests.map(({ key }) => key?.at(-1)).join("") };
}
