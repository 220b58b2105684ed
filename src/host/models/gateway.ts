import { setTimeout } from "node:timers/promises";
import type { Api, Model } from "@earendil-works/pi-ai";
import { z } from "zod";
import { type Failure, toFailure } from "../../protocol/failure.ts";
import type { FoundModel } from "../../protocol/models.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { RouteConfig } from "../../protocol/route-config.ts";
import type { Account } from "./accounts.ts";
import { DEFAULT_API, detailsOf, unknownModel, withDetails } from "./definitions.ts";
import { fetchListing, Size } from "./discover.ts";
import type { Network } from "./network.ts";

const FRESH_MS = 5 * 60_000;
const FAILED_MS = 30_000;
const HURRIED_WAIT_MS = 500;
const ACCOUNT_FAILURES = ["AUTH", "QUOTA", "RATE_LIMIT"];
const LEVELS = ["minimal", "low", "medium", "high", "xhigh"];

const Text = z.string().trim().min(1).optional().catch(undefined);
const Flag = z.boolean().catch(false);

const Entry = z.object({
  id: z.string().min(1),
  name: Text,
  credits: Text,
  maxAllowedSize: Size,
  maxOutputTokens: Size,
  supportsImages: Flag,
  supportsReasoning: Flag,
  reasoning: z
    .object({ supportedEfforts: z.array(z.string()) })
    .optional()
    .catch(undefined),
});

const Reply = z.object({
  code: z.literal(0),
  // One odd entry must not cost the others.
  data: z.object({ models: z.array(Entry.optional().catch(undefined)) }),
});

interface GatewayModel extends FoundModel {
  /** The levels of thinking that it takes, where the gateway says. */
  efforts?: string[];
}

/** The service's root, from the address as it may have been copied. */
function gatewayRoot(address: string): string {
  return address.replace(/(\/v2(\/chat\/completions)?)?\/*$/, "");
}

export async function fetchCatalogue(
  network: Network,
  routeAddress: string,
  account: Account | undefined,
): Promise<GatewayModel[]> {
  const baseUrl = account?.endpoint ?? routeAddress;
  const peer = { name: say("models.theGateway"), baseUrl, account };
  const auth = { authorization: `Bearer ${account?.key}` };
  const { data } = await fetchListing(network, peer, `${gatewayRoot(baseUrl)}/v3/config`, auth, Reply);

  const models = new Map<string, GatewayModel>();
  for (const entry of data.models) {
    // An entry without both sizes is no chat model.
    if (!entry?.maxAllowedSize || !entry.maxOutputTokens) continue;
    models.set(entry.id, {
      id: entry.id,
      name: entry.name ?? entry.id,
      credits: entry.credits,
      contextWindow: entry.maxAllowedSize,
      maxTokens: entry.maxOutputTokens,
      input: entry.supportsImages ? ["text", "image"] : ["text"],
      reasoning: entry.supportsReasoning,
      efforts: entry.reasoning?.supportedEfforts,
    });
  }
  return [...models.values()];
}

/** With neither field, it is still on its way. */
export interface Catalogue {
  models?: GatewayModel[];
  failure?: Failure;
}

interface Cached {
  /** A change of address or account starts afresh. */
  asked: string;
  catalogue: Catalogue;
  expiresAt: number;
  fetched?: Promise<void>;
  overdue?: Promise<void>;
}

export class Catalogues {
  readonly #network: Network;
  readonly #cached = new Map<string, Cached>();

  constructor(network: Network) {
    this.#network = network;
  }

  /** Never rejects. Only a first fetch is waited for, and in a hurry only briefly: a renewal happens behind the scenes. */
  async read(routeId: string, baseUrl: string, accounts: Account[], hurried: boolean): Promise<Catalogue> {
    const asked = JSON.stringify([baseUrl, accounts]);
    const known = this.#cached.get(routeId);
    const entry: Cached = known?.asked === asked ? known : { asked, catalogue: {}, expiresAt: 0 };
    this.#cached.set(routeId, entry);

    if (Date.now() >= entry.expiresAt) {
      entry.fetched = this.#renew(entry, baseUrl, accounts);
      entry.overdue = setTimeout(HURRIED_WAIT_MS, undefined, { ref: false });
    }
    if (!entry.catalogue.models) await Promise.race(hurried ? [entry.fetched, entry.overdue] : [entry.fetched]);
    return entry.catalogue;
  }

  forget(routeId: string): void {
    this.#cached.delete(routeId);
  }

  async #renew(entry: Cached, baseUrl: string, accounts: Account[]): Promise<void> {
    entry.expiresAt = Number.POSITIVE_INFINITY;

    let failure: Failure | undefined;
    for (const account of accounts.length > 0 ? accounts : [undefined]) {
      try {
        entry.catalogue = { models: await fetchCatalogue(this.#network, baseUrl, account) };
        entry.expiresAt = Date.now() + FRESH_MS;
        return;
      } catch (error) {
        failure = toFailure(error);
        if (!ACCOUNT_FAILURES.includes(failure.code)) break;
      }
    }
    entry.catalogue = { models: entry.catalogue.models, failure };
    entry.expiresAt = Date.now() + FAILED_MS;
  }
}

export function chatAddress(address: string): string {
  return `${gatewayRoot(address)}/v2`;
}

/** The models that the route lists, or else all of the catalogue's. One that the catalogue lacks is taken on trust. */
export function defineGatewayModels(routeId: string, config: RouteConfig, listed: GatewayModel[]): Model<Api>[] {
  const baseUrl = chatAddress(config.baseUrl ?? "");

  function define(id: string): Model<Api> {
    const { credits: _, efforts, ...details } = listed.find((model) => model.id === id) ?? { id };
    const levels = LEVELS.map((level) => [level, efforts?.includes(level) ? level : null]);
    const thinkingLevelMap = efforts?.length ? Object.fromEntries(levels) : undefined;
    return withDetails({ ...unknownModel(routeId, id, DEFAULT_API, baseUrl), baseUrl, thinkingLevelMap }, details);
  }

  return (config.models ?? listed).map(({ id }) => withDetails(define(id), detailsOf(config, id)));
}
