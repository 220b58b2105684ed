import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { RouteConfig, Account as VariableAccount } from "../../protocol/route-config.ts";
import type { StoredRoute } from "../base/config/credentials.ts";
import { hideKey } from "../base/redact.ts";

export const STORED = "credentials.json";

/** One key of a route. */
export interface Account {
  /** Its name, or its variable's. Fit to be shown. */
  label: string;
  /** Where the key came from: `credentials.json`, or a variable. */
  source: string;
  key: string;
  /** Replaces the route's address. */
  endpoint?: string;
  /** Sent with each request. They may hold secrets. */
  headers?: Record<string, string>;
}

/** The variables that a route reads: those that it names, or else its provider's. */
export function keyVariables(config: RouteConfig, providerKeys: string[] = []): VariableAccount[] {
  return config.accounts?.length ? config.accounts : providerKeys.map((apiKeyEnv) => ({ apiKeyEnv }));
}

/** Unless the person ordered them, stored keys come first. The key of a variable that is not set is empty. */
export function listAccounts(
  { accounts, order = [] }: StoredRoute,
  variables: VariableAccount[],
  env: NodeJS.ProcessEnv,
): Account[] {
  const all = [
    ...accounts.map(({ name, key, endpoint, headers }) => {
      return { label: hideKey(name, key.trim()), source: STORED, key: key.trim(), endpoint, headers };
    }),
    ...variables.map(({ apiKeyEnv, ...rest }) => {
      return { label: showVariable(apiKeyEnv), source: apiKeyEnv, key: env[apiKeyEnv]?.trim() ?? "", ...rest };
    }),
  ];
  const fold = (label: string): string => label.normalize("NFKC").trim().toLowerCase();

  function rank({ label }: Account): number {
    const places = [order.indexOf(label), order.map(fold).indexOf(fold(label))];
    return places.find((place) => place >= 0) ?? order.length;
  }
  return all.sort((a, b) => rank(a) - rank(b));
}

/** Completes "The key …" when it must not be sent. */
export function findKeyFault(key: string): Text | undefined {
  if (!/^[\x20-\x7e]+$/.test(key)) return say("models.keyBadCharacter");
  // Pi's adapter would present itself as another program for one of these.
  if (key.includes("sk-ant-oat")) return say("models.keyIsSignIn");
  return undefined;
}

/** What does not look like a variable's name may be a key that was pasted in its place. */
export function showVariable(name: string): string {
  return /^[A-Z0-9_]+$/.test(name) || name.length < 20 ? name : "the variable that apiKeyEnv names";
}
