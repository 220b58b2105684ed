import { z } from "zod";
import { ChannelTokens } from "../../../protocol/channels.ts";
import { EXPECTED } from "../../../protocol/fields.ts";
import { AccountHeaders, BaseUrl } from "../../../protocol/route-config.ts";
import type { Home } from "../home.ts";
import { type JsonFile, openJsonFile } from "./json-file.ts";

const OWNER_ONLY = 0o600;

const StoredAccount = z.looseObject({
  name: z.string().min(1),
  key: z.string(),
  endpoint: BaseUrl.optional(),
  headers: AccountHeaders.optional(),
});

const StoredRoute = z.looseObject({
  accounts: z
    .array(StoredAccount)
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, EXPECTED.distinctNames),
  /** The labels of the accounts to try first, whether they are stored or read from variables. */
  order: z.array(z.string()).optional(),
});
export type StoredRoute = z.infer<typeof StoredRoute>;

const CredentialsFile = z.looseObject({
  routes: z.record(z.string(), StoredRoute).default({}),
  channels: z.record(z.string(), ChannelTokens).default({}),
  search: z.object({ origin: z.string(), key: z.string() }).optional(),
});

/** `credentials.json`: the keys that the person gave to Belay, for routes, channels and web search. */
export class Credentials {
  readonly #file: JsonFile<z.infer<typeof CredentialsFile>>;

  constructor(home: Home) {
    this.#file = openJsonFile(home, home.credentialsFile, CredentialsFile, OWNER_ONLY);
  }

  read(routeId: string): StoredRoute {
    const { routes } = this.#file.current();
    return (Object.hasOwn(routes, routeId) && routes[routeId]) || { accounts: [] };
  }

  /** `change` runs under a lock that other processes respect. */
  update(routeId: string, change: (stored: StoredRoute) => StoredRoute | undefined): void {
    this.#file.update(() => [{ path: ["routes", routeId], value: change(this.read(routeId)) }]);
  }

  channel(name: string): ChannelTokens {
    const { channels } = this.#file.current();
    return (Object.hasOwn(channels, name) && channels[name]) || {};
  }

  setChannel(name: string, value: ChannelTokens | undefined): void {
    if (!value && !Object.hasOwn(this.#file.current().channels, name)) return;
    this.#file.update(() => [{ path: ["channels", name], value }]);
  }

  searchKey(origin: string): string | undefined {
    const { search } = this.#file.current();
    return search?.origin === origin ? search.key : undefined;
  }

  setSearchKey(value: { origin: string; key: string } | undefined): void {
    if (value || this.#file.current().search) this.#file.update(() => [{ path: ["search"], value }]);
  }

  remove(routeId: string): void {
    if (Object.hasOwn(this.#file.current().routes, routeId)) this.update(routeId, () => undefined);
  }
}
