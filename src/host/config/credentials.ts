import { z } from "zod";
import { AccountHeaders, BaseUrl } from "../../protocol/route-config.ts";
import type { Home } from "../home/home.ts";
import { openJsonFile } from "./json-file.ts";

const OWNER_ONLY = 0o600;

const StoredAccount = z.looseObject({
  name: z.string(),
  key: z.string(),
  endpoint: BaseUrl.optional(),
  headers: AccountHeaders.optional(),
});
export type StoredAccount = z.infer<typeof StoredAccount>;

const CredentialsFile = z.looseObject({
  routes: z.record(z.string(), z.looseObject({ accounts: z.array(StoredAccount) })).default({}),
});

/** `credentials.json`: the keys that the person gave to Belay, by route. */
export interface Credentials {
  accounts(routeId: string): StoredAccount[];
  /** Replaces the key of the route's first account, or adds that account. */
  saveKey(routeId: string, key: string): void;
}

export function openCredentials(home: Home): Credentials {
  const file = openJsonFile(home, home.credentialsFile, CredentialsFile, OWNER_ONLY);

  return {
    accounts: (routeId) => file.current().routes[routeId]?.accounts ?? [],
    saveKey(routeId, key) {
      file.update(({ routes }) => {
        const [first = { name: "default" }, ...others] = routes[routeId]?.accounts ?? [];
        return [{ path: ["routes", routeId, "accounts"], value: [{ ...first, key }, ...others] }];
      });
    },
  };
}
