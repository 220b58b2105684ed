import type { Command } from "commander";
import type { RouteSetup } from "../../host/models/setup.ts";
import type { RouteInfo } from "../../protocol/models.ts";
import { type Build, usageError } from "../command.ts";
import { readKey } from "../routes/key.ts";
import { type JsonFlag, printList, withRoutes } from "../routes/shared.ts";
import { printNotice } from "../terminal/output.ts";

interface AddFlags {
  name?: string;
  endpoint?: string;
  header?: string[];
}

export function define(command: Command, build: Build): void {
  command.description("store, list, reorder and remove API keys");

  command
    .command("list", { isDefault: true })
    .description("list each route's accounts in the order in which they are tried; keys are never shown")
    .option("--json", "print one JSON list")
    .action((flags: JsonFlag) => withRoutes(build, (setup) => list(setup, flags)));

  command
    .command("add")
    .description("store a key, typed unseen or piped in")
    .argument("<route>", "a route, or a provider such as anthropic")
    .option("--name <name>", "the account's name; one that exists gets the new key")
    .option("--endpoint <address>", "this account's own address")
    .option("--header <name:value...>", "sent with this account's requests")
    .action((route: string, flags: AddFlags) => withRoutes(build, (setup) => add(setup, route, flags)));

  command
    .command("remove")
    .description("remove an account")
    .argument("<route>", "the route's name")
    .argument("[account]", "may be left out when the route has only one")
    .action((route: string, label?: string) => withRoutes(build, (setup) => remove(setup, route, label)));

  command
    .command("reorder")
    .description("put these accounts first, in this order")
    .argument("<route>", "the route's name")
    .argument("<accounts...>", "their names, as the list shows them")
    .action((route: string, labels: string[]) =>
      withRoutes(build, async (setup) => report("Reordered.", await setup.orderAccounts(route, labels))),
    );
}

async function list(setup: RouteSetup, flags: JsonFlag): Promise<void> {
  const routes = await setup.listRoutes();
  const accounts = routes.flatMap(({ id, accounts }) => accounts.map((account) => ({ route: id, ...account })));

  printList(accounts, flags, "There are no keys. Add one with: belay auth add ROUTE", {
    ROUTE: ({ route }) => route,
    ACCOUNT: ({ label }) => label,
    KEY: ({ kind, hasKey }) => (hasKey ? kind : `${kind}, not set`),
    ENDPOINT: ({ endpoint }) => endpoint,
  });
}

async function add(setup: RouteSetup, routeId: string, { name, endpoint, header }: AddFlags): Promise<void> {
  const headers = header && Object.fromEntries(header.map(readHeader));
  await setup.getRoute(routeId);

  const route = await setup.addAccount(routeId, {
    name,
    endpoint,
    headers,
    apiKey: await readKey(`API key for ${routeId}`),
  });
  report("The key is stored.", route);
  printNotice(`Try it with: belay models test ${routeId}`);
}

function readHeader(text: string): [string, string] {
  const colon = text.indexOf(":");
  if (colon < 1) throw usageError("A header has no name or no colon.", 'Write it as --header "X-Domain: example".');
  return [text.slice(0, colon).trim(), text.slice(colon + 1).trim()];
}

async function remove(setup: RouteSetup, routeId: string, named: string | undefined): Promise<void> {
  const labels = (await setup.getRoute(routeId)).accounts.map(({ label }) => label);
  if (named === undefined && labels.length > 1) throw usageError(`Say which account to remove: ${labels.join(", ")}.`);
  report("Removed.", await setup.removeAccount(routeId, named ?? labels[0] ?? ""));
}

function report(what: string, { id, accounts }: RouteInfo): void {
  printNotice(`${what} Accounts of ${id}: ${accounts.map(({ label }) => label).join(", ") || "none"}.`);
}
