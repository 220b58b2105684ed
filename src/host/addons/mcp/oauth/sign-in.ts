import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { auth, extractWWWAuthenticateParams } from "@modelcontextprotocol/client";
import { BelayError } from "../../../../protocol/failure.ts";
import { type Network, rootCause } from "../../../models/network.ts";
import type { RemoteServer } from "../resolve.ts";
import { createProvider, fetchForSignIn } from "./provider.ts";
import type { SignIn, Vault } from "./vault.ts";

const PATIENCE_MINUTES = 10;

export interface PendingSignIn {
  /** Where the person signs in. */
  url: string;
  /** Resolves once the tokens are stored. */
  finished: Promise<void>;
  cancel(): void;
}

/** Discovery, registration and PKCE. The browser comes back to a loopback port that is open only for this. */
export async function beginSignIn(server: RemoteServer, vault: Vault, network: Network): Promise<PendingSignIn> {
  const listener = createServer();
  const fail = (reason: string): BelayError =>
    new BelayError({ layer: "tool", code: "MCP_SIGN_IN", message: `Cannot sign in to ${server.name}: ${reason}` });

  try {
    await once(listener.listen(server.oauth.callbackPort ?? 0, "127.0.0.1"), "listening");
    const signIn: SignIn = { redirectUrl: `http://127.0.0.1:${(listener.address() as AddressInfo).port}/callback` };
    const state = randomBytes(32).toString("base64url");

    let url = "";
    const provider = { ...createProvider(server, signIn, ({ href }) => (url = href)), state: () => state };
    const fetchFn = fetchForSignIn(server, network);
    const options = { serverUrl: server.url, fetchFn, ...(await readChallenge(server, fetchFn)) };
    await auth(provider, options);
    if (!/^https?:/.test(url)) throw new Error("its sign-in page is no web address.");

    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const timer = setTimeout(
      () => reject(fail(`it took over ${PATIENCE_MINUTES} minutes.`)),
      PATIENCE_MINUTES * 60_000,
    );

    async function redeem(query: URLSearchParams): Promise<void> {
      const authorizationCode = query.get("code");
      if (!authorizationCode) throw new Error(`it was refused (${query.get("error") ?? "no code"}).`);
      await auth(provider, { ...options, authorizationCode, iss: query.get("iss") ?? undefined });
      vault.save(server.url, signIn);
    }

    let answered = false;
    listener.on("request", (request, response) => {
      const query = URL.parse(request.url ?? "", signIn.redirectUrl)?.searchParams;
      if (answered || query?.get("state") !== state)
        return tell(response, 400, "Belay is not waiting for this sign-in.");

      answered = true;
      redeem(query)
        .then(() => tell(response, 200, "Signed in. You can close this tab and go back to Belay."))
        .then(resolve, (error) =>
          tell(response, 400, "The sign-in failed.").then(() => reject(fail(rootCause(error)))),
        );
    });

    const finished = promise.finally(() => {
      clearTimeout(timer);
      listener.close();
      listener.closeAllConnections();
    });
    return { url, finished, cancel: () => reject(fail("it was cancelled.")) };
  } catch (error) {
    listener.close();
    throw fail(explain(rootCause(error)));
  }
}

/** The SDK quotes the server's whole error page. */
function explain(cause: string): string {
  const [, status] = /Client Registration.*?HTTP (404|405)/.exec(cause) ?? [];
  if (!status) return cause;
  return `it registers no clients (HTTP ${status}). If it takes a sign-in at all, give its "oauth" a "clientId".`;
}

/** A refusal says where the server's OAuth metadata is, and which scope it wants. */
async function readChallenge(
  { url, kind, oauth }: RemoteServer,
  fetch: (url: string, init: RequestInit) => Promise<Response>,
): Promise<{ resourceMetadataUrl?: URL; scope?: string }> {
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" });
  const response = await fetch(url, kind === "sse" ? { headers } : { method: "POST", headers, body });
  await response.body?.cancel();

  const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
  return { resourceMetadataUrl, scope: oauth.scope ?? scope };
}

async function tell(response: ServerResponse, status: number, text: string): Promise<void> {
  if (response.destroyed) return;
  const closed = new Promise((resolve) => response.on("close", resolve));
  response.writeHead(status, { "content-type": "text/plain; charset=utf-8" }).end(text);
  await closed;
}
