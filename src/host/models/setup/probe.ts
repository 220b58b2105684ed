import type { Message, Tool } from "@earendil-works/pi-ai";
import { BelayError, type Failure } from "../../../protocol/failure.ts";
import type { ConnectionTest, FoundModel, ModelSearch } from "../../../protocol/models.ts";
import type { Account } from "../accounts.ts";
import { DEFAULT_API } from "../definitions.ts";
import { inspectServer } from "../discover.ts";
import { fetchCatalogue } from "../gateway.ts";
import { loadProvider, SERVERS } from "../providers.ts";
import { badInput, isElsewhere, readAddress, type SetupParts } from "./input.ts";

const TEST_SECONDS = 30;
/** A server with no graphics card can take this long to read the tools. */
const SERVER_TEST_SECONDS = 300;
const TEST_TOKENS = 16;

/** A hosted provider's catalogue, or what a server or gateway lists now. */
export async function findModels({ routes, network }: SetupParts, search: ModelSearch): Promise<FoundModel[]> {
  const typed = readAddress(search);
  const route = search.routeId === undefined ? undefined : await routes.get(search.routeId);
  const baseUrl = typed.baseUrl ?? route?.baseUrl;
  if (route?.provider && !typed.preset) return listCatalogue(route.id);
  if (!baseUrl) throw badInput("The server's address is missing.", "It looks like http://127.0.0.1:11434/v1.");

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
  return (await loadProvider(providerId)).getModels().map(({ id, name, contextWindow, input, reasoning, cost }) => {
    const isKnown = cost.input > 0 && cost.output >= 0;
    return {
      id,
      name,
      contextWindow,
      input,
      reasoning,
      cost: isKnown ? { input: cost.input, output: cost.output } : undefined,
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
  parts: SetupParts,
  id: string,
  modelId: string | undefined,
  toolsFor: ToolsFor,
): Promise<ConnectionTest[]> {
  parts.catalogues.forget(id);
  const route = await parts.routes.require(id);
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
    const failure = await parts.probe(target, account, { messages, maxTokens: TEST_TOKENS, signal, once: true });

    const message = `${route.name} did not answer within ${seconds} seconds.`;
    const late: Failure = { layer: "provider", code: "TIMEOUT", message };
    return {
      account: account?.label,
      model: target.model.id,
      durationMs: Date.now() - startedAt,
      failure: signal.aborted ? late : failure,
    };
  }

  return Promise.all(route.accounts.length > 0 ? route.accounts.map(test) : [test(undefined)]);
}
