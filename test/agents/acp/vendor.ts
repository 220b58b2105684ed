import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { zstdDecompressSync } from "node:zlib";
import type { App } from "../../../src/testkit/app.ts";

const HOSTS = ["*.anthropic.com", "*.claude.com", "*.openai.com", "chatgpt.com", "*.googleapis.com"];
const NAMES = [...HOSTS, "*.dashscope.aliyuncs.com"].map((host) => `DNS:${host}`).join();

/** A request that holds these words fails. */
export const REFUSED = "Words that the vendor refuses";
export const STALE = "secret-stale-token";
export const REFRESH = "secret-first-refresh";
export const ROTATED = "secret-second-refresh";

/** OpenAI's tokens are read for the account that they name. */
export function jwt(secret: string, expiresInSeconds: number) {
  const account = { chatgpt_account_id: "account", chatgpt_plan_type: "plus", chatgpt_user_id: "user" };
  const claims = { exp: Math.floor(Date.now() / 1000) + expiresInSeconds, "https://api.openai.com/auth": account };
  return [
    ...[{ alg: "none" }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")),
    secret,
  ].join(".");
}

export const FRESH = jwt("secret-fresh-token", 86_400);

/**
 * Stands in for every vendor, as Belay's proxy on loopback, with a certificate that only this test trusts. It refreshes
 * tokens, and takes its replies from the app's scripted model. Nothing is passed on to any other machine.
 */
export async function standInForVendors(app: App) {
  const file = (name: string) => join(app.root, "programs", name);
  const make = (name: string, ...more: string[]) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", file(`${name}.key`)];
    const args = ["req", "-x509", ...key, "-subj", `/CN=${name}`, "-days", "2", "-out", file(`${name}.pem`), ...more];
    execFileSync("openssl", args, { stdio: "ignore" });
  };
  make("authority");
  const signer = ["-CA", file("authority.pem"), "-CAkey", file("authority.key")];
  make("vendor", ...signer, "-addext", `subjectAltName=${NAMES}`, "-addext", "basicConstraints=CA:FALSE");

  const heard: { url: string; token?: string; body: string }[] = [];
  const identity = { key: readFileSync(file("vendor.key")), cert: readFileSync(file("vendor.pem")) };
  const secure = createSecureServer(identity, async (request, response) => {
    const { host, authorization, "content-encoding": encoding } = request.headers;
    const bytes = await buffer(request).catch(() => Buffer.alloc(0));
    const body = (encoding === "zstd" ? zstdDecompressSync(bytes) : bytes).toString();
    const url = `${host}${request.url}`;
    const key = request.headers["x-api-key"] ?? request.headers["x-goog-api-key"];
    heard.push({ url, token: authorization?.replace("Bearer ", "") ?? key?.toString(), body });

    if (body.includes(REFUSED)) return void response.writeHead(400).end('{"error":{"message":"A bad request"}}');
    const answer = await answerAsVendor(app, url, body);
    if (typeof answer === "string") response.writeHead(200, { "content-type": "text/event-stream" }).end(answer);
    else
      response.writeHead(answer ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(answer ?? {}));
  }).on("upgrade", (_, socket) => socket.end("HTTP/1.1 426 Upgrade Required\r\ncontent-length: 0\r\n\r\n"));

  const proxy = createServer((_, response) => response.writeHead(404).end()).on("connect", (_, socket) => {
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    secure.emit("connection", socket);
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");

  const address = `http://127.0.0.1:${proxy.address().port}`;
  Object.assign(app.env, {
    HTTP_PROXY: address,
    HTTPS_PROXY: address,
    NO_PROXY: "127.0.0.1",
    NODE_OPTIONS: `--require ${JSON.stringify(join(import.meta.dirname, "no-lookups.cjs"))}`,
    NODE_EXTRA_CA_CERTS: file("authority.pem"),
    SSL_CERT_FILE: file("authority.pem"),
  });
  return heard;
}

async function answerAsVendor({ model }: App, url: string, body: string): Promise<object | string | undefined> {
  const [address] = url.split("?");
  const events = (...all: object[]) => all.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");

  if (address.endsWith("/token")) {
    const tokens = { access_token: FRESH, id_token: FRESH, refresh_token: ROTATED };
    return body.includes(REFRESH) ? { ...tokens, expires_in: 86_400, scope: "user:inference user:profile" } : undefined;
  }
  if (address.endsWith("/tokeninfo")) return { scope: "email", expires_in: 86_400 };
  if (address.endsWith("/accounts/check")) {
    const routing = { workspace_backend_origin: "https://chatgpt.com", account_routing_override: "NO_CONSTRAINT" };
    return { accounts: [{ id: "account", ...routing }] };
  }
  if (address.endsWith(":loadCodeAssist"))
    return { currentTier: { id: "standard-tier" }, cloudaicompanionProject: "p" };

  const path = /\/v1\/(messages|chat\/completions)$/.exec(address)?.[0];
  if (path) return (await fetch(model.origin + path, { method: "POST", body })).text();
  if (!/\/responses$|:streamGenerateContent$/.test(address)) return undefined;

  // The scripted model speaks neither of these, so its next step is put into them here.
  const compacts = body.includes('"compaction_trigger"');
  const step = !compacts && /"(tools|additional_tools)"/.test(body) ? model.steps.shift() : undefined;
  if (address.endsWith(":streamGenerateContent")) {
    const part = step ? { functionCall: { name: step.name, args: step.args } } : { text: "Done" };
    const response = { candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] };
    return events(address.startsWith("cloudcode") ? { response } : response);
  }

  const id = crypto.randomUUID();
  const item = step
    ? {
        id,
        type: "function_call",
        status: "completed",
        call_id: id,
        name: step.name,
        arguments: JSON.stringify(step.args),
      }
    : { id, type: "message", role: "assistant", content: [{ type: "output_text", text: "Done" }] };
  const response = { id, created_at: 0, model: "any", usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } };
  // Codex has the history compacted when the model changes.
  if (compacts) {
    const summary = { type: "response.output_item.done", item: { type: "compaction", encrypted_content: "summary" } };
    return events({ type: "response.created", response }, summary, { type: "response.completed", response });
  }
  return events(
    { type: "response.created", response },
    { type: "response.output_item.added", output_index: 0, item: step ? item : { ...item, content: [] } },
    ...(step ? [] : [{ type: "response.output_text.delta", item_id: id, delta: "Done" }]),
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response },
  );
}
