import type { Failure } from "../../../protocol/failure.ts";
import type { Credentials } from "../../base/config/credentials.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Account } from "../accounts.ts";
import type { Catalogues } from "../gateway/cache.ts";
import type { ModelRequest } from "../models.ts";
import type { Network } from "../network.ts";
import type { Routes, Target } from "../routes.ts";

export interface SetupParts {
  settings: Settings;
  credentials: Credentials;
  routes: Routes;
  catalogues: Catalogues;
  network: Network;
  /** Exactly one request, with this account. */
  probe(
    target: Target,
    account: Account | undefined,
    request: Omit<ModelRequest, "model">,
  ): Promise<Failure | undefined>;
}
