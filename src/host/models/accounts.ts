import type { RouteConfig } from "../../protocol/route-config.ts";
import type { StoredAccount } from "../config/credentials.ts";

/** One key of a route. */
export interface Account {
  /** Where the key came from, fit to be shown. */
  source: string;
  key: string;
}

/** The variables that a route reads: those that it names, or else its provider's. */
export function keyVariables(config: RouteConfig, providerKeys: string[] = []): string[] {
  const configured = (config.accounts ?? []).flatMap((account) => account.apiKeyEnv ?? []);
  return configured.length > 0 ? configured : providerKeys;
}

/** Stored keys come first: they are what the person last typed into Belay. */
export function findAccounts(stored: StoredAccount[], variables: string[], env: NodeJS.ProcessEnv): Account[] {
  const accounts = [
    ...stored.map(({ key }) => ({ source: "credentials.json", key: key.trim() })),
    ...variables.map((variable) => ({ source: variable, key: env[variable]?.trim() ?? "" })),
  ];
  return accounts.filter(({ key }) => key !== "");
}

/** Completes "The key …" when it must not be sent. */
export function findKeyFault(key: string): string | undefined {
  if (!/^[\x20-\x7e]+$/.test(key)) return "has a line break or a character that no key has";
  // Pi's adapter would present itself as another program for one of these.
  if (key.includes("sk-ant-oat")) return "is a subscription's sign-in token, not an API key";
  return undefined;
}

/** What does not look like a variable's name may be a key that was pasted in its place. */
export function showVariable(name: string): string {
  return /^[A-Z0-9_]+$/.test(name) || name.length < 20 ? name : "the variable that apiKeyEnv names";
}

const SHORTEST_SECRET = 4;

export function hideKey(text: string, key: string | undefined): string {
  if (!key || key.length < SHORTEST_SECRET) return text;
  const spellings = [key, encodeURIComponent(key), JSON.stringify(key).slice(1, -1), key.replaceAll("/", "\\/")];
  return spellings.reduce((hidden, spelling) => hidden.replaceAll(spelling, "[key]"), text);
}
