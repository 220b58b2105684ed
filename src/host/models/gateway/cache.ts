import { setTimeout } from "node:timers/promises";
import { type Failure, toFailure } from "../../../protocol/failure.ts";
import type { Account } from "../accounts.ts";
import type { Network } from "../network.ts";
import { fetchCatalogue, type GatewayModel } from "./catalogue.ts";

const FRESH_MS = 5 * 60_000;
const FAILED_MS = 30_000;
const HURRIED_WAIT_MS = 500;
const ACCOUNT_FAILURES = ["AUTH", "QUOTA", "RATE_LIMIT"];

/** With neither field, it is still on its way. */
export interface Catalogue {
  models?: GatewayModel[];
  failure?: Failure;
}

export interface Catalogues {
  /** Never rejects. Only a first fetch is waited for, and in a hurry only briefly: a renewal happens behind the scenes. */
  read(routeId: string, baseUrl: string, accounts: Account[], hurried: boolean): Promise<Catalogue>;
  forget(routeId: string): void;
}

interface Entry {
  /** A change of address or account starts afresh. */
  asked: string;
  catalogue: Catalogue;
  expiresAt: number;
  fetched?: Promise<void>;
  overdue?: Promise<void>;
}

export function openCatalogues(network: Network): Catalogues {
  const entries = new Map<string, Entry>();

  async function renew(entry: Entry, baseUrl: string, accounts: Account[]): Promise<void> {
    entry.expiresAt = Number.POSITIVE_INFINITY;

    let failure: Failure | undefined;
    for (const account of accounts.length > 0 ? accounts : [undefined]) {
      try {
        entry.catalogue = { models: await fetchCatalogue(network, baseUrl, account) };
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

  return {
    async read(routeId, baseUrl, accounts, hurried) {
      const asked = JSON.stringify([baseUrl, accounts]);
      const known = entries.get(routeId);
      const entry: Entry = known?.asked === asked ? known : { asked, catalogue: {}, expiresAt: 0 };
      entries.set(routeId, entry);

      if (Date.now() >= entry.expiresAt) {
        entry.fetched = renew(entry, baseUrl, accounts);
        entry.overdue = setTimeout(HURRIED_WAIT_MS, undefined, { ref: false });
      }
      if (!entry.catalogue.models) await Promise.race(hurried ? [entry.fetched, entry.overdue] : [entry.fetched]);
      return entry.catalogue;
    },
    forget: (routeId) => void entries.delete(routeId),
  };
}
