import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { sendAnswer, sendBody } from "./answer.ts";
import { findUnpairedCall, type LoggedRequest, readBody, type WireFormat } from "./requests.ts";
import { type Answer, fail, type Script, type Step, say } from "./script.ts";

export interface ModelServerOptions {
  /** What `GET /v1/models` lists. */
  models?: string[];
  /** What a `GET` of each path answers, read at each request. It comes before `models`. */
  pages?: Record<string, unknown>;
  /** Answers every request that has no tools, such as those for titles and compaction. */
  side?: Step;
}

export interface ModelServer extends AsyncDisposable {
  /** `http://127.0.0.1:PORT` */
  origin: string;
  /** The origin with `/v1`, for a route of either wire format. */
  baseUrl: string;
  /** The requests that had tools, in order. */
  requests: LoggedRequest[];
  /** The requests that had no tools. They use up no steps. */
  sideRequests: LoggedRequest[];
  /** Steps that are waiting. They come before the script's function, if it is one. */
  steps: Step[];
  append(...steps: Step[]): void;
  /** Resolves with the nth request that has tools, counted from 1, once it has arrived. */
  waitForRequest(nth: number): Promise<LoggedRequest>;
  close(): Promise<void>;
}

const FORMATS: Record<string, WireFormat> = { "/v1/chat/completions": "openai", "/v1/messages": "anthropic" };

/** A scripted model on loopback that speaks OpenAI's chat completions and Anthropic's messages. */
export async function startModelServer(script: Script = [], options: ModelServerOptions = {}): Promise<ModelServer> {
  const { models = ["m1", "m2"], side = say("Scripted side reply") } = options;
  const steps = Array.isArray(script) ? [...script] : [];
  const requests: LoggedRequest[] = [];
  const sideRequests: LoggedRequest[] = [];
  const arrivals = new EventEmitter().setMaxListeners(0);
  let calls = 0;

  function chooseStep(request: LoggedRequest): Step {
    const unpaired = findUnpairedCall(request.messages);
    if (unpaired) return refusal(400, unpaired);
    if (request.tools.length === 0) return side;

    const otherwise = Array.isArray(script) ? refusal(400, `The script has no step ${requests.length}.`) : script;
    return steps.shift() ?? otherwise;
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = new URL(incoming.url ?? "/", "http://127.0.0.1").pathname;
    if (options.pages?.[path]) return sendBody(response, 200, options.pages[path]);
    if (path === "/v1/models") {
      return sendBody(response, 200, { object: "list", data: models.map((id) => ({ id, object: "model" })) });
    }
    const format = FORMATS[path];
    if (!format) return sendBody(response, 404, { error: { message: `Nothing is served at ${path}.` } });

    const { headers } = incoming;
    const body = (await json(incoming)) as Record<string, unknown>;
    const key = headers["x-api-key"]?.toString() ?? headers.authorization?.replace(/^Bearer /, "");
    const closed = Promise.withResolvers<void>();
    const request = { format, path, key, body, headers, ...readBody(body), closedEarly: false, closed: closed.promise };

    let wasReset = false;
    response.once("close", () => {
      request.closedEarly = !response.writableEnded && !wasReset;
      closed.resolve();
    });

    (request.tools.length > 0 ? requests : sideRequests).push(request);
    const step = chooseStep(request);
    arrivals.emit("request");

    await sendAnswer(typeof step === "function" ? await step(request) : step, {
      request,
      response,
      nextCallId: () => `call_${++calls}`,
      reset() {
        wasReset = true;
        response.destroy();
      },
    });
  }

  const server = createServer((incoming, response) => {
    serve(incoming, response).catch((error) => {
      if (response.headersSent) response.destroy();
      else sendBody(response, 500, { error: { message: `The script threw: ${error}` } });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  async function close(): Promise<void> {
    const closing = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closing;
  }

  return {
    origin,
    baseUrl: `${origin}/v1`,
    requests,
    sideRequests,
    steps,
    append: (...more) => void steps.push(...more),
    async waitForRequest(nth) {
      while (requests.length < nth) await once(arrivals, "request");
      return requests[nth - 1] as LoggedRequest;
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

function refusal(status: number, message: string): Answer {
  return fail(status, { error: { type: status === 400 ? "invalid_request_error" : "server_error", message } });
}
