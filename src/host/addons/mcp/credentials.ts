import type {
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { openJsonFile } from "../../base/config/json-file.ts";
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
export interface Credentials {
  read(url: string): SignIn | undefined;
  save(url: string, signIn: SignIn | undefined): void;
}

export function openCredentials(home: Home): Credentials {
  const file = openJsonFile(home, home.mcpCredentialsFile, CredentialsFile, OWNER_ONLY);

  return {
    read: (url) => file.current()[url],
    save(url, value) {
      if (value || file.current()[url]) file.update(() => [{ path: [url], value }]);
    },
  };
}
