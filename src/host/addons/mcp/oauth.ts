import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { AuthProvider, FetchLike, OAuthClientProvider } from "@modelcontextprotocol/client";
import { auth, extractWWWAuthenticateParams, UnauthorizedError } from "@modelcontextprotocol/client";
import { BelayError } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { type Network, rootCause } from "../../models/network.ts";
import { placeOf } from "../../sandbox/boundary/hosts.ts";
import type { RemoteServer } from "./config.ts";
import type { SignIn } from "./credentials.ts";
import type { SessionParts } from "./session.ts";

const SIGN_IN_MINUTES = 10;
const REQUEST_TIMEOUT_MS = 30_000;

type Challenge = { resourceMetadataUrl?: URL; scope?: string };

/** Reads and changes `signIn` in place. Whoever runs the flow stores it afterwards. */
function createProvider({ oauth }: RemoteServer, signIn: SignIn, visit: (url: URL) => void): OAuthClientProvider {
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
function fetchForSignIn(server: RemoteServer, network: Network): FetchLike {
  const isPublic = (url: string | URL): boolean => placeOf(new URL(url).host) === "public";

  return async (url, init) => {
    if (isPublic(server.url) && !isPublic(url)) throw new PhrasedError(say("mcp.privateSignIn"));
    return network.fetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  };
}

/** Sends the stored token, and renews it when it is refused. It never begins a sign-in: a person does. */
export function storedTokens(server: RemoteServer, { credentials, network }: SessionParts): AuthProvider {
  let sent: string | undefined;
  let renewing: Promise<void> | undefined;

  async function renew(response: Response): Promise<void> {
    const signIn = structuredClone(credentials.read(server.url));
    const renewedElsewhere = signIn?.tokens && signIn.tokens.access_token !== sent;
    if (renewedElsewhere) return;
    if (!signIn?.tokens?.refresh_token) throw new UnauthorizedError();

    const { resourceMetadataUrl } = extractWWWAuthenticateParams(response);
    const options = { serverUrl: server.url, resourceMetadataUrl, fetchFn: fetchForSignIn(server, network) };
    const provider = createProvider(server, signIn, () => {});
    const result = await auth(provider, options).catch(() => "REFUSED");

    if (result === "AUTHORIZED") credentials.save(server.url, signIn);
    else if (credentials.read(server.url)?.tokens?.access_token === sent) throw new UnauthorizedError();
  }

  return {
    async token() {
      sent = credentials.read(server.url)?.tokens?.access_token;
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

export interface PendingSignIn {
  /** Where the person signs in. */
  url: string;
  /** Resolves once the tokens are stored. */
  finished: Promise<void>;
  cancel(): void;
}

/** Discovery, registration and PKCE. The browser comes back to a loopback port that is open only for this. */
export async function beginSignIn(server: RemoteServer, parts: SessionParts): Promise<PendingSignIn> {
  const listener = createServer();
  const fail = (reason: Text): BelayError =>
    new BelayError({
      layer: "tool",
      code: "MCP_SIGN_IN",
      message: say("mcp.cannotSignIn", { name: server.name, reason }),
    });

  try {
    await once(listener.listen(server.oauth.callbackPort ?? 0, "127.0.0.1"), "listening");
    const signIn: SignIn = { redirectUrl: `http://127.0.0.1:${(listener.address() as AddressInfo).port}/callback` };
    const state = randomBytes(32).toString("base64url");

    let url = "";
    const provider = { ...createProvider(server, signIn, ({ href }) => (url = href)), state: () => state };
    const fetchFn = fetchForSignIn(server, parts.network);
    const options = { serverUrl: server.url, fetchFn, ...(await readChallenge(server, fetchFn)) };
    await auth(provider, options);
    if (!/^https?:/.test(url)) throw new PhrasedError(say("mcp.badSignInPage"));

    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const timer = setTimeout(
      () => reject(fail(say("mcp.signInTooSlow", { minutes: SIGN_IN_MINUTES }))),
      SIGN_IN_MINUTES * 60_000,
    );

    async function redeem(query: URLSearchParams): Promise<void> {
      const authorizationCode = query.get("code");
      if (!authorizationCode)
        throw new PhrasedError(say("mcp.signInRefused", { error: query.get("error") ?? say("mcp.noCode") }));
      await auth(provider, { ...options, authorizationCode, iss: query.get("iss") ?? undefined });
      parts.credentials.save(server.url, signIn);
    }

    let answered = false;
    listener.on("request", (request, response) => {
      const query = URL.parse(request.url ?? "", signIn.redirectUrl)?.searchParams;
      if (answered || query?.get("state") !== state) return tell(response, 400, say("mcp.notWaitingForSignIn"));

      answered = true;
      redeem(query)
        .then(() => tell(response, 200, say("mcp.signedIn")))
        .then(resolve, (error) =>
          tell(response, 400, say("mcp.signInFailedTab")).then(() => reject(fail(rootCause(error)))),
        );
    });

    const finished = promise.finally(() => {
      clearTimeout(timer);
      listener.close();
      listener.closeAllConnections();
    });
    return { url, finished, cancel: () => reject(fail(say("mcp.signInCancelled"))) };
  } catch (error) {
    listener.close();
    throw fail(explain(rootCause(error)));
  }
}

/** The SDK quotes the server's whole error page. */
function explain(cause: string): Text {
  const [, status] = /Client Registration.*?HTTP (404|405)/.exec(cause) ?? [];
  if (!status) return cause;
  return say("mcp.noRegistration", { status });
}

/** A refusal says where the server's OAuth metadata is, and which scope it wants. */
async function readChallenge({ url, kind, oauth }: RemoteServer, fetch: FetchLike): Promise<Challenge> {
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" });
  const response = await fetch(url, kind === "sse" ? { headers } : { method: "POST", headers, body });
  await response.body?.cancel();

  const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
  return { resourceMetadataUrl, scope: oauth.scope ?? scope };
}

/** This tab is not the page, so it goes by the browser's language. */
async function tell(response: ServerResponse, status: number, text: Text): Promise<void> {
  const { speak } = await import("../../../protocol/phrases/chinese.ts");
  const language = /^zh/i.test(response.req.headers["accept-language"] ?? "") ? "zh-CN" : "en";
  if (response.destroyed) return;
  const closed = new Promise((resolve) => response.on("close", resolve));
  response.writeHead(status, { "content-type": "text/plain; charset=utf-8" }).end(speak(text, language));
  await closed;
}
