import {
  type AuthProvider,
  auth,
  extractWWWAuthenticateParams,
  type FetchLike,
  type OAuthClientProvider,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import type { Network } from "../../../models/network.ts";
import { placeOf } from "../../../sandbox/boundary/hosts.ts";
import type { RemoteServer } from "../resolve.ts";
import type { SignIn, Vault } from "./vault.ts";

const REQUEST_TIMEOUT_MS = 30_000;

/** Reads and changes `signIn` in place. Whoever runs the flow stores it afterwards. */
export function createProvider(
  { oauth }: RemoteServer,
  signIn: SignIn,
  visit: (url: URL) => void,
): OAuthClientProvider {
  const { clientId, clientSecret, scope } = oauth;
  let verifier = "";

  return {
    redirectUrl: signIn.redirectUrl,
    clientMetadata: {
      client_name: "Belay",
      redirect_uris: [signIn.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: clientSecret ? undefined : "none",
      scope,
    },
    // The SDK's warnings would go to the terminal, and can quote what a token endpoint said.
    sdkLogger: {},
    clientInformation: () =>
      signIn.client ?? (clientId ? { client_id: clientId, client_secret: clientSecret } : undefined),
    saveClientInformation(client) {
      signIn.client = client;
    },
    discoveryState: () => signIn.discovery,
    saveDiscoveryState(discovery) {
      signIn.discovery = discovery;
    },
    tokens: () => signIn.tokens,
    saveTokens(tokens) {
      signIn.tokens = tokens;
    },
    codeVerifier: () => verifier,
    saveCodeVerifier(value) {
      verifier = value;
    },
    redirectToAuthorization: visit,
  };
}

/** For the addresses that a server names. They get none of its headers. */
export function fetchForSignIn(server: RemoteServer, network: Network): FetchLike {
  const isPublic = (url: string | URL): boolean => placeOf(new URL(url).host) === "public";

  return async (url, init) => {
    if (isPublic(server.url) && !isPublic(url))
      throw new Error("A public server's sign-in leads to a private address.");
    return network.fetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  };
}

/** Sends the stored token, and renews it when it is refused. It never begins a sign-in: a person does. */
export function storedTokens(server: RemoteServer, vault: Vault, network: Network): AuthProvider {
  let sent: string | undefined;
  let renewing: Promise<void> | undefined;

  async function renew(response: Response): Promise<void> {
    const signIn = structuredClone(vault.read(server.url));
    const renewedElsewhere = signIn?.tokens && signIn.tokens.access_token !== sent;
    if (renewedElsewhere) return;
    if (!signIn?.tokens?.refresh_token) throw new UnauthorizedError();

    const { resourceMetadataUrl } = extractWWWAuthenticateParams(response);
    const options = { serverUrl: server.url, resourceMetadataUrl, fetchFn: fetchForSignIn(server, network) };
    const provider = createProvider(server, signIn, () => {});
    const result = await auth(provider, options).catch(() => "REFUSED");

    if (result === "AUTHORIZED") vault.save(server.url, signIn);
    else if (vault.read(server.url)?.tokens?.access_token === sent) throw new UnauthorizedError();
  }

  return {
    async token() {
      sent = vault.read(server.url)?.tokens?.access_token;
      return sent;
    },
    // A refresh token may be good for one use only.
    onUnauthorized({ response }) {
      renewing ??= renew(response).finally(() => {
        renewing = undefined;
      });
      return renewing;
    },
  };
}
