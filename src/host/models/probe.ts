import type { Message, Tool } from "@earendil-works/pi-ai";
import type { z } from "zod";
import { BelayError, type Failure } from "../../protocol/failure.ts";
import type { ConnectionTest, FoundModel, ModelSearch, RouteAddress } from "../../protocol/models.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import { ApiName, BaseUrl, type RouteConfig } from "../../protocol/route-config.ts";
import type { Attempt } from "../../protocol/usage.ts";
import { atField, invalidInput } from "../base/config/invalid-input.ts";
import { isLoopback } from "../sandbox/boundary/hosts.ts";
import { type Account, findKeyFault } from "./accounts.ts";
import { Cooldowns } from "./cooldowns.ts";
import type { ModelParts } from "./create.ts";
import { DEFAULT_API, withDetails } from "./definitions.ts";
import { inspectServer } from "./discover.ts";
import { fetchCatalogue } from "./gateway.ts";
import { UNHEARD } from "./models.ts";
import { describeCost } from "./prices.ts";
import { loadProvider, SERVERS } from "./providers.ts";
import { Requester } from "./requester.ts";
import { describeTarget } from "./routes.ts";

export type TypedAddress = Pick<RouteConfig, "api" | "baseUrl" | "preset"> & { key?: string };

/** Checks what the person typed into a form, and tidies it. */
export function readAddress(input: RouteAddress): TypedAddress {
  const key = input.apiKey?.trim() || undefined;
  const fault = key && findKeyFault(key);
  if (fault) throw atField("apiKey", badInput(say("models.badKey", { fault }), say("models.copyKeyAgain")));

  const typed = input.baseUrl?.trim();
  return {
    key,
    preset: input.preset,
    api: input.api ? check("api", ApiName, input.api) : undefined,
    baseUrl: typed ? check("baseUrl", BaseUrl, withScheme(typed)) : undefined,
  };
}

export function isElsewhere(address: string | undefined, known: string): boolean {
  return address !== undefined && new URL(address).origin !== URL.parse(known)?.origin;
}

/** Only for this machine is plain HTTP a safe guess. */
function withScheme(address: string): string {
  const guess = URL.parse(`http://${address}`);
  return !address.includes("://") && guess && isLoopback(guess) ? `http://${address}` : address;
}

export function check<Value>(name: string, schema: z.ZodType<Value>, value: unknown): Value {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;

  throw invalidInput(result.error.issues.map((issue) => ({ ...issue, path: [name] })));
}

export function badInput(message: Text, hint?: Text): BelayError {
  return new BelayError({ layer: "usage", code: "BAD_REQUEST", message, hint });
}

const TEST_SECONDS = 30;
/** A server with no graphics card can take this long to read the tools. */
const SERVER_TEST_SECONDS = 300;
const TEST_TOKENS = 16;

/** A hosted provider's catalogue, or what a server or gateway lists now. */
export async function findModels({ routes, network }: ModelParts, search: ModelSearch): Promise<FoundModel[]> {
  const typed = readAddress(search);
  const route = search.routeId === undefined ? undefined : await routes.get(search.routeId);
  const baseUrl = typed.baseUrl ?? route?.baseUrl;
  if (route?.provider && !typed.preset) return listCatalogue(route.id);
  if (!baseUrl) throw badInput(say("models.noAddress"), say("models.addressExample"));

  // A saved key goes only where it was meant for.
  const saved = isElsewhere(typed.baseUrl, route?.baseUrl ?? "") ? undefined : route?.accounts[0];
  const account = typed.key ? { label: "the form", source: "the form", key: typed.key } : saved;

  if (typed.preset ?? route?.config.preset) {
    return (await fetchCatalogue(network, baseUrl, account)).map(({ efforts: _, ...model }) => model);
  }
  const api = typed.api ?? route?.config.api ?? SERVERS.find(({ id }) => id === route?.id)?.api ?? DEFAULT_API;
  return (await inspectServer(network, { api, baseUrl: account?.endpoint ?? baseUrl, account })).models;
}

async function listCatalogue(providerId: string): Promise<FoundModel[]> {
  return (await loadProvider(providerId)).getModels().map((model) => {
    const { id, name, contextWindow, input, reasoning, cost } = model;
    return {
      id,
      name,
      contextWindow,
      input,
      reasoning,
      ...(cost.input > 0 && describeCost(withDetails(model, { id }))),
    };
  });
}

/** The tools that a run would offer a model with this window. */
export type ToolsFor = (contextWindow: number) => Tool[];

/**
 * Asks the model for a word with each account. Listing models would prove less, as many servers do that for any key. So
 * would a request without the tools, which are what a server is most likely to refuse.
 */
export async function testRoute(
  parts: ModelParts,
  id: string,
  modelId: string | undefined,
  toolsFor: ToolsFor,
): Promise<ConnectionTest[]> {
  parts.catalogues.forget(id);
  const route = await parts.routes.require(id, false);
  if (route.problem && !modelId) throw new BelayError(route.problem);

  parts.windows.forget(route);
  const target = await parts.windows.learn(await parts.routes.find(`${id}/${modelId ?? route.models[0]?.id}`));
  const toolsAdded = toolsFor(target.model.contextWindow);
  const seconds = route.isServer ? SERVER_TEST_SECONDS : TEST_SECONDS;

  async function test(account: Account | undefined): Promise<ConnectionTest> {
    const startedAt = Date.now();
    const signal = AbortSignal.timeout(seconds * 1000);
    const messages: Message[] = [
      { role: "system", content: "This is a test of the connection.", toolsAdded, timestamp: startedAt },
      { role: "user", content: "Reply with the word OK.", timestamp: startedAt },
    ];

    // It sees only that account and no cooldown, so that a resting account can be tested too.
    const alone = { ...target, route: { ...target.route, accounts: account ? [account] : [] } };
    const requester = new Requester({ ...parts, cooldowns: new Cooldowns() }, async () => alone);
    const request = { model: describeTarget(alone), messages, maxTokens: TEST_TOKENS, signal, once: true };
    const attempts: Attempt[] = [];
    const { failure } = await requester.request(request, { ...UNHEARD, onAttempt: (made) => attempts.push(made) });
    for (const attempt of attempts) parts.onTest?.(attempt);
    if (!failure && !signal.aborted) parts.cooldowns.clear(id, account);

    const message = say("models.testTooSlow", { name: route.name, seconds });
    const late: Failure = worded({ layer: "provider", code: "TIMEOUT", message });
    return {
      account: account?.label,
      model: target.model.id,
      durationMs: Date.now() - startedAt,
      failure: signal.aborted ? late : failure,
    };
  }

  return Promise.all(route.accounts.length > 0 ? route.accounts.map(test) : [test(undefined)]);
}
