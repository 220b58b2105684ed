import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { describeFailure, type Failure, messageOf, toFailure } from "../../../protocol/failure.ts";
import { listen } from "../../base/listen.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Meter } from "../../run/meter.ts";
import type { Lease } from "./endpoint.ts";
import { ChatRequest, toTranscript } from "./request.ts";
import { ChatResponse, refuse } from "./response.ts";

const MAX_BODY_BYTES = 64 * 2 ** 20;
const OVERFLOW = "This model's maximum context length is exceeded.";

interface Serving {
  scope: RunHandle;
  model: ResolvedModel;
  /** This run's replies that made calls, by the first one's id. */
  replies: Map<string, AssistantMessage>;
}

export async function openLease(meter: Pick<Meter, "ask">): Promise<Lease> {
  const token = randomBytes(32).toString("base64url");
  let serving: Serving | undefined;
  let failure: Failure | undefined;

  async function answer(
    request: ChatRequest,
    response: ServerResponse,
    { scope, model, replies }: Serving,
  ): Promise<void> {
    const messages = toTranscript(request, model, (callId) => replies.get(callId));
    const output = new ChatResponse(response, model.choice.useModel, request.stream ?? false);
    // One with no tools is the agent's own errand, such as a title or a summary.
    const purpose = request.tools?.length ? "reply" : "nested";
    const level = scope.conversation().extra.thinking ?? "medium";
    const reasoning = purpose === "reply" && model.definition.reasoning && level !== "off" ? level : undefined;

    const reply = await scope
      .track(meter.ask(scope, { purpose, model, messages, reasoning }, output))
      .catch((error) => {
        scope.end({ outcome: "failed", failure: toFailure(error) });
        throw error;
      });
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
    serve(scope, model) {
      const mine = { scope, model, replies: new Map() };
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
