import type { AccountInput } from "../../../protocol/models.ts";
import { AccountHeaders } from "../../../protocol/route-config.ts";
import { hideKey } from "../../base/redact.ts";
import { type Account, STORED } from "../accounts.ts";
import type { Route } from "../route.ts";
import { badInput, check, readAddress, type SetupParts } from "./input.ts";

const NAME = /^[\p{L}\p{N}][^/\p{C}]{0,29}$/u;

export async function addAccount(
  { routes, credentials, settings }: SetupParts,
  id: string,
  input: AccountInput,
): Promise<void> {
  const route = await routes.require(id, true);
  const { key, baseUrl: endpoint } = readAddress({ apiKey: input.apiKey, baseUrl: input.endpoint });
  const headers = input.headers && check("headers", AccountHeaders, input.headers);
  const name = input.name?.trim() || undefined;

  if (!key) throw badInput("The key is empty.");
  if (!route.baseUrl && !route.provider)
    throw badInput(`The route "${id}" has no address yet.`, "Add the route first.");
  // The name is never quoted here: it may be a key that went into the wrong field.
  if (name && (!NAME.test(name) || name.includes(key))) {
    throw badInput(
      "An account's name starts with a letter or digit, has at most 30 characters and no slash, and is not its key.",
    );
  }
  if (route.allAccounts.some(({ label, source }) => label === name && source !== STORED)) {
    throw badInput("One of the route's variables has that name.", "Pick another.");
  }

  credentials.update(id, (stored) => {
    const twin = stored.accounts.find((account) => account.key === key && account.name !== name);
    if (twin && !endpoint && !headers) throw badInput(`The route "${id}" has that key already.`);

    const names = stored.accounts.map((account) => account.name);
    const place = name && names.includes(name) ? names.indexOf(name) : names.length;
    const old = stored.accounts[place];
    const account = {
      ...old,
      name: name ?? freeName(names),
      key,
      endpoint: endpoint ?? old?.endpoint,
      headers: headers ?? old?.headers,
    };
    return { ...stored, accounts: stored.accounts.toSpliced(place, 1, account) };
  });
  if (!Object.hasOwn(settings.current().routes, id)) {
    settings.update(({ routes }) => (routes[id] ? [] : [{ path: ["routes", id], value: {} }]));
  }
}

function freeName(taken: string[]): string {
  let name = "default";
  for (let number = 2; taken.includes(name); number++) name = `account-${number}`;
  return name;
}

export async function removeAccount(
  { routes, credentials, settings }: SetupParts,
  id: string,
  label: string,
): Promise<void> {
  const route = await routes.require(id, true);
  const { source, key } = findAccount(route, label);

  if (source === STORED) {
    credentials.update(id, (stored) => ({
      ...stored,
      accounts: stored.accounts.filter(({ name }) => hideKey(name, key) !== label),
      order: stored.order?.filter((other) => other !== label),
    }));
  } else if (route.config.accounts?.length) {
    settings.update(({ routes }) => {
      const others = routes[id]?.accounts?.filter(({ apiKeyEnv }) => apiKeyEnv !== source);
      return [{ path: ["routes", id, "accounts"], value: others }];
    });
  } else {
    throw badInput(`That key comes from the variable ${label}.`, "Unset it, or turn the route off.");
  }
}

export async function orderAccounts({ routes, credentials }: SetupParts, id: string, labels: string[]): Promise<void> {
  const route = await routes.require(id, true);
  const ordered = new Set([...labels.map((label) => findAccount(route, label)), ...route.allAccounts]);
  credentials.update(id, (stored) => ({ ...stored, order: [...ordered].map(({ label }) => label) }));
}

function findAccount({ id, allAccounts }: Route, label: string): Account {
  const account = allAccounts.find((candidate) => candidate.label === label);
  if (account) return account;

  const labels = allAccounts.map((candidate) => candidate.label).join(", ");
  throw badInput(`The route "${id}" has no account of that name.`, labels ? `It has: ${labels}.` : "It has none.");
}
