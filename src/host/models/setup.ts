import type { z } from "zod";
import { BelayError } from "../../protocol/failure.ts";
import type { RouteAddress, RouteInput } from "../../protocol/models.ts";
import { ApiName, BaseUrl, ModelConfig, type RouteConfig, RouteId } from "../../protocol/route-config.ts";
import type { Credentials } from "../config/credentials.ts";
import { explainIssues } from "../config/mistakes.ts";
import type { Settings } from "../config/settings.ts";
import { findKeyFault } from "./accounts.ts";
import { DEFAULT_API } from "./definitions.ts";
import { discoverModels, type ServerAddress } from "./discover.ts";
import { isLoopback, type Network } from "./network.ts";
import { HOSTED, SERVERS } from "./providers.ts";
import type { Routes } from "./routes.ts";

export interface Setup {
  settings: Settings;
  credentials: Credentials;
  routes: Routes;
  network: Network;
}

/** Checks what the person typed into a form, and tidies it. */
export function readAddress(input: RouteAddress): Partial<ServerAddress> {
  const key = input.apiKey?.trim() || undefined;
  const fault = key && findKeyFault(key);
  if (fault) throw badInput(`The key ${fault}.`, "Copy it again from the provider.");

  const typed = input.baseUrl?.trim();
  return {
    key,
    api: input.api ? check("api", ApiName, input.api) : undefined,
    baseUrl: typed ? check("baseUrl", BaseUrl, withScheme(typed)) : undefined,
  };
}

export async function askForModels(network: Network, address: Partial<ServerAddress>): Promise<ModelConfig[]> {
  const { api = DEFAULT_API, baseUrl, key } = address;
  if (!baseUrl) throw badInput("The server's address is missing.", "It looks like http://127.0.0.1:11434/v1.");
  return discoverModels(network, { api, baseUrl, key });
}

/** Changes only what the input names. Nothing is written until all of it has been checked. */
export async function saveRoute(setup: Setup, id: string, input: RouteInput): Promise<void> {
  check("route", RouteId, id);
  if (id in Object.prototype) throw badInput(`A route cannot be called ${id}.`, "Pick another name.");

  const { key, api, baseUrl } = readAddress(input);
  const before = await setup.routes.get(id);
  if (!baseUrl && !before.baseUrl) throw badInput(`The route "${id}" needs the server's address.`);
  if (before.problem?.code === "NO_KEY" && !key && !baseUrl) throw badInput(`${before.name} needs a key.`);

  const movesAway = baseUrl && new URL(baseUrl).origin !== URL.parse(before.baseUrl)?.origin;
  if (movesAway && before.baseUrl && !key && setup.credentials.accounts(id).length > 0) {
    throw badInput(`The route "${id}" has a key for another address.`, "Enter the key again, or use another name.");
  }

  let models = input.models?.map((name): ModelConfig => ({ id: check("model", ModelConfig.shape.id, name.trim()) }));
  if (!models?.length && !HOSTED.has(id)) {
    models = await askForModels(setup.network, {
      api: api ?? before.config.api ?? SERVERS.find((server) => server.id === id)?.api,
      baseUrl: baseUrl ?? before.baseUrl,
      key: key ?? before.accounts[0]?.key,
    });
    if (models.length === 0) throw badInput("The server has no models.", "Download or load one, then try again.");
  }

  // The key goes first: by itself it makes no route, so a crash between the two files leaves nothing half working.
  if (key) setup.credentials.saveKey(id, key);
  setup.settings.update(({ routes }) => {
    const existing: RouteConfig | undefined = routes[id];
    const keepDetails = (model: ModelConfig): ModelConfig => ({
      ...model,
      ...existing?.models?.find((known) => known.id === model.id),
    });
    const isUsualAddress = HOSTED.has(id) && baseUrl === before.baseUrl;
    const fields = {
      api,
      baseUrl: isUsualAddress ? undefined : baseUrl,
      models: models?.length ? models.map(keepDetails) : undefined,
    };
    if (!existing) return [{ path: ["routes", id], value: fields }];

    return Object.entries(fields)
      .filter(([name, value]) => value && JSON.stringify(value) !== JSON.stringify(existing[name as keyof RouteConfig]))
      .map(([name, value]) => ({ path: ["routes", id, name], value }));
  });
}

/** Only for this machine is plain HTTP a safe guess. */
function withScheme(address: string): string {
  const guess = URL.parse(`http://${address}`);
  return !address.includes("://") && guess && isLoopback(guess) ? `http://${address}` : address;
}

function check<Value>(name: string, schema: z.ZodType<Value>, value: unknown): Value {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;

  const issues = result.error.issues.map((issue) => ({ ...issue, path: [name] }));
  const { message, hint } = explainIssues(schema, issues);
  throw badInput(`${message}.`, hint);
}

function badInput(message: string, hint?: string): BelayError {
  return new BelayError({ layer: "usage", code: "BAD_REQUEST", message, hint });
}
