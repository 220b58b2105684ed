import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { describeFailure, type Failure, messageOf, toFailure } from "../../../protocol/failure.ts";
import { listen } from "../../base/listen.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Meter } from "../../run/meter.ts";
import { ChatRequest, ChatResponse, refuse, toTranscript } from "./chat-format.ts";

const MAX_BODY_BYTES = 64 * 2 ** 20;
const OVERFLOW = "This model's maximum context length is exceeded.";

/**
 * Gives one conversation's agent its model on loopback, so that it holds no key and gets the route's retries and budget.
 * It speaks OpenAI's chat completions, whatever the route behind it does.
 */
export interface ModelEndpoint {
  /** With `/v1`. */
  readonly baseUrl: string;
  readonly token: string;
  /** Why the run's latest step failed, if it did. It says more than the agent's account of it. */
  readonly failure: Failure | undefined;
  /** Requests are answered only during a run: until the result is disposed of. */
  serve(run: RunHandle, model: ResolvedModel): Disposable;
  /** The arguments that the model gave a call in this run, for an agent that does not tell them. */
  argumentsOf(callId: string): unknown;
  close(): void;
}

interface Serving {
  run: RunHandle;
  model: ResolvedModel;
  /** This run's replies that made calls, by the first one's id. */
  replies: Map<string, AssistantMessage>;
}

export async function openEndpoint(meter: Pick<Meter, "ask">): Promise<ModelEndpoint> {
  const token = randomBytes(32).toString("base64url");
  let serving: Serving | undefined;
  let failure: Failure | undefined;

  async function answer(
    request: ChatRequest,
    response: ServerResponse,
    { run, model, replies }: Serving,
  ): Promise<void> {
    const messages = toTranscript(request, model, (callId) => replies.get(callId));
    const output = new ChatResponse(response, model.choice.useModel, request.stream ?? false);
    // One with no tools is the agent's own errand, such as a title or a summary.
    const purpose = request.tools?.length ? "reply" : "nested";
    const level = run.conversation().extra.thinking ?? "medium";
    const reasoning = purpose === "reply" && model.definition.reasoning && level !== "off" ? level : undefined;

    const reply = await run.track(meter.ask(run, { purpose, model, messages, reasoning }, output)).catch((error) => {
      run.end({ outcome: "failed", failure: toFailure(error) });
      throw error;
    });
    // The agent keeps the reply, so no commit follows that the request's record could share.
    run.orEnd(() => run.flush());
    if (purpose === "reply") failure = reply.failure;

    if (reply.failure?.code === "CONTEXT_WINDOW_EXCEEDED") return output.fail("context_length_exceeded", OVERFLOW);
    if (reply.failure) return output.fail(reply.failure.code, describeFailure(reply.failure));
    if (reply.message.stopReason === "aborted") return output.fail("STOPPED", "The turn has ended.");

    const call = reply.message.content.find((block) => block.type === "toolCall");
    if (call) replies.set(call.id, reply.message);
    output.finish(reply.message);
  }

  async function handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, url, headers } = incoming;
    if (!isSame(headers.authorization ?? "", `Bearer ${token}`)) return refuse(response, 401, "AUTH", "Wrong token.");
    if (method !== "POST" || url !== "/v1/chat/completions") {
      return refuse(response, 404, "NOT_FOUND", "Only POST /v1/chat/completions is served.");
    }
    if (!(Number(headers["content-length"]) <= MAX_BODY_BYTES)) {
      return refuse(response, 413, "TOO_LARGE", `A request needs a Content-Length of at most ${MAX_BODY_BYTES}.`);
    }

    const request = ChatRequest.parse(await json(incoming));
    if (!serving) return refuse(response, 403, "NO_RUN", "The model can be asked only during a turn.");
    await answer(request, response, serving);
  }

  const server = createServer((incoming, response) => {
    handle(incoming, response).catch((error) => {
      if (response.headersSent) response.destroy();
      else refuse(response, 400, "INVALID_REQUEST", messageOf(error));
    });
  });
  const port = await listen(server, "127.0.0.1", {});

  return {
    baseUrl: `http://127.0.0.1:${port}/v1`,
    token,
    get failure() {
      return failure;
    },
    serve(run, model) {
      const mine = { run, model, replies: new Map() };
      serving = mine;
      failure = undefined;
      return {
        [Symbol.dispose]() {
          if (serving === mine) serving = undefined;
        },
      };
    },
    argumentsOf(callId) {
      const blocks = [...(serving?.replies.values() ?? [])].flatMap(({ content }) => content);
      return blocks.filter((block) => block.type === "toolCall").findLast(({ id }) => id === callId)?.arguments;
    },
    close() {
      serving = undefined;
      server.close().closeAllConnections();
    },
  };
}

function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", expected, "buffer"));
}

/** Variables that keep an agent's requests to the endpoint, and their token, away from a proxy. */
export function bypassProxy(env: NodeJS.ProcessEnv): Record<string, string> {
  const direct = [env.NO_PROXY ?? env.no_proxy, "127.0.0.1"].filter(Boolean).join(",");
  return { NO_PROXY: direct, no_proxy: direct };
}
