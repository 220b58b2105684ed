import type {
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { type JsonFile, openJsonFile } from "../../base/config/json-file.ts";
import type { Home } from "../../base/home.ts";

const OWNER_ONLY = 0o600;

export interface SignIn {
  redirectUrl: string;
  client?: StoredOAuthClientInformation;
  discovery?: OAuthDiscoveryState;
  tokens?: StoredOAuthTokens;
}

const CredentialsFile = z.record(z.string(), z.looseObject({ redirectUrl: z.string() }));

/** `mcp-credentials.json`. It goes by address, so that a token never follows a name to another server. */
export class Credentials {
  readonly #file: JsonFile<Record<string, SignIn>>;

  constructor(home: Home) {
    this.#file = openJsonFile(home, home.mcpCredentialsFile, CredentialsFile, OWNER_ONLY);
  }

  read(url: string): SignIn | undefined {
    return this.#file.current()[url];
  }

  save(url: string, value: SignIn | undefined): void {
    if (value || this.read(url)) this.#file.update(() => [{ path: [url], value }]);
  }
}
