import { z } from "zod";
import { AccountHeaders, BaseUrl } from "../../../protocol/route-config.ts";
import type { Home } from "../home.ts";
import { openJsonFile } from "./json-file.ts";

const OWNER_ONLY = 0o600;

const StoredAccount = z.looseObject({
  name: z.string().min(1),
  key: z.string(),
  endpoint: BaseUrl.optional(),
  headers: AccountHeaders.optional(),
});
export type StoredAccount = z.infer<typeof StoredAccount>;

const StoredRoute = z.looseObject({
  accounts: z
    .array(StoredAccount)
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, "expected each name only once"),
  /** The labels of the accounts to try first, whether they are stored or read from variables. */
  order: z.array(z.string()).optional(),
});
export type StoredRoute = z.infer<typeof StoredRoute>;

const CredentialsFile = z.looseObject({ routes: z.record(z.string(), StoredRoute).default({}) });

/** `credentials.json`: the keys that the person gave to Belay, by route. */
export interface Credentials {
  read(routeId: string): StoredRoute;
  /** `change` runs under a lock that other processes respect. */
  update(routeId: string, change: (stored: StoredRoute) => StoredRoute): void;
  remove(routeId: string): void;
}

export function openCredentials(home: Home): Credentials {
  const file = openJsonFile(home, home.credentialsFile, CredentialsFile, OWNER_ONLY);

  function find(routeId: string): StoredRoute | undefined {
    const { routes } = file.current();
    return Object.hasOwn(routes, routeId) ? routes[routeId] : undefined;
  }

  const read = (routeId: string): StoredRoute => find(routeId) ?? { accounts: [] };

  return {
    read,
    update(routeId, change) {
      file.update(() => [{ path: ["routes", routeId], value: change(read(routeId)) }]);
    },
    remove(routeId) {
      if (find(routeId)) file.update(() => [{ path: ["routes", routeId], value: undefined }]);
    },
  };
}
