import { randomBytes } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { join } from "node:path";
import type { AssistantMessage, Message, ToolCall } from "@earendil-works/pi-ai";
import { z } from "zod";
import { describeFailure, type Failure, messageOf, toFailure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { conversationFolders, type Home } from "../../base/home.ts";
import { listen } from "../../base/listen.ts";
import { isSameToken } from "../../base/tokens.ts";
import { keepView } from "../../base/view.ts";
import type { ResolvedModel } from "../../models/models.ts";
import { estimateMessage } from "../../models/token-estimate.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Meter, ReplyOutput } from "../../run/meter.ts";
import { anthropic } from "./wire/anthropic.ts";
import { chat } from "./wire/chat.ts";
import {
  type Dialect,
  EventStream,
  type Exchange,
  OVERFLOW_CODE,
  type Problem,
  type Prose,
  type ReplyStream,
} from "./wire/dialect.ts";
import { gemini } from "./wire/gemini.ts";
import { BEGINS_AGAIN, Originals } from "./wire/originals.ts";
import { responses } from "./wire/responses.ts";

const MAX_BODY_BYTES = 64 * 2 ** 20;
const SERVED = "Belay serves chat/completions, responses, messages, generateContent, their token counts, and models.";

/** Only the end of a path counts, since some clients add a version to the address and some do not. */
const PATHS: { path: RegExp; dialect: Dialect; countField?: string }[] = [
  { path: /\/chat\/completions$/, dialect: chat },
  { path: /\/responses$/, dialect: responses },
  { path: /\/responses\/input_tokens$/, dialect: responses, countField: "input_tokens" },
  { path: /\/messages$/, dialect: anthropic },
  { path: /\/messages\/count_tokens$/, dialect: anthropic, countField: "input_tokens" },
  { path: /:(generateContent|streamGenerateContent)$/, dialect: gemini },
  { path: /:countTokens$/, dialect: gemini, countField: "totalTokens" },
];

interface EndpointParts {
  meter: Meter;
  home: Home;
  conversationId: ConversationId;
}

type Serving = { run: RunHandle; model: ResolvedModel };

/**
 * Gives one conversation's agent its model on loopback, so that it holds no key and gets the route's retries and budget.
 * It speaks the agent's dialect, whatever the route behind it does.
 */
export class ModelEndpoint {
  readonly token = randomBytes(32).toString("base64url");
  /** With no path, as the clients of Anthropic and Google want it. */
  origin = "";
  /** With `/v1`, as OpenAI's want it. */
  baseUrl = "";
  /** Why the run's latest step failed, if it did. It says more than the agent's account of it. */
  failure: Failure | undefined;
  /** Why the latest request failed, if it was an errand of the agent's own. */
  errandFailure: Failure | undefined;
  /** An idle connection stays open: aionrs fails its turn if one closes just as it sends a request. */
  readonly #server = createServer(
    { keepAliveTimeout: 0 },
    keepView((request: IncomingMessage, response: ServerResponse) => void this.#answer(request, response)),
  );
  readonly #meter: Meter;
  readonly #originals: Originals;
  readonly #withheld: string[];
  #serving: Serving | undefined;

  private constructor(meter: Meter, originals: Originals, withheld: string[]) {
    this.#withheld = withheld;
    this.#meter = meter;
    this.#originals = originals;
  }

  /** The model is not told of the agent's tools that are `withheld`. */
  static async open({ meter, home, conversationId }: EndpointParts, withheld: string[] = []): Promise<ModelEndpoint> {
    const originals = await Originals.load(join(conversationFolders(home, conversationId).root, "replies.jsonl"));
    const endpoint = new ModelEndpoint(meter, originals, withheld);
    endpoint.origin = `http://127.0.0.1:${await listen(endpoint.#server, "127.0.0.1", {})}`;
    endpoint.baseUrl = `${endpoint.origin}/v1`;
    return endpoint;
  }

  /** Requests are answered only during a run: until the result is disposed of. */
  serve(run: RunHandle, model: ResolvedModel): Disposable {
    const mine = { run, model };
    this.#serving = mine;
    this.failure = undefined;
    this.errandFailure = undefined;
    return {
      [Symbol.dispose]: () => {
        if (this.#serving === mine) this.#serving = undefined;
      },
    };
  }

  /** The arguments that the model gave a call, for an agent that does not tell them. */
  argumentsOf(callId: string): unknown {
    return this.#originals.findCall(callId)?.arguments;
  }

  close(): void {
    this.#serving = undefined;
    this.#server.close().closeAllConnections();
  }

  async #answer(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = URL.parse(incoming.url ?? "", this.origin) ?? new URL(this.origin);
    const served = PATHS.find(({ path }) => path.test(url.pathname));
    const refuse = (status: number, code: string, message: string): void => {
      sendJson(response, status, (served?.dialect ?? chat).refusal({ status, code, message }));
    };

    try {
      if (!this.#hasToken(incoming, url)) return refuse(401, "AUTH", "Wrong token.");
      // After this status, Codex goes on without a WebSocket.
      if (incoming.headers.upgrade === "websocket") return refuse(426, "NOT_SUPPORTED", "Ask over plain HTTP.");

      const listing = incoming.method === "GET" && listModels(url, this.#serving?.model);
      if (listing) return sendJson(response, 200, listing);
      if (incoming.method !== "POST" || !served) return refuse(404, "NOT_FOUND", SERVED);

      const body = await readBody(incoming);
      if (body === undefined) return refuse(413, "TOO_LARGE", `A request may have at most ${MAX_BODY_BYTES} bytes.`);
      if (!this.#serving) return refuse(403, "NO_RUN", "The model can be asked only during a turn.");

      const { model } = this.#serving;
      const { dialect, countField } = served;
      const exchange = dialect.read(JSON.parse(body), url, model.choice.useModel);
      for (const name of this.#withheld) exchange.transcript.removeTool(name);
      const estimate = (): number => countTokens(exchange.transcript.toMessages(model.definition));
      if (countField) sendJson(response, 200, { [countField]: estimate() });
      else await this.#ask(this.#serving, new AgentReply(response, dialect, exchange, estimate));
    } catch (error) {
      if (response.headersSent) response.destroy();
      else refuse(400, "INVALID_REQUEST", error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error));
    }
  }

  #hasToken({ headers }: IncomingMessage, url: URL): boolean {
    const bearer = headers.authorization?.replace(/^Bearer /i, "");
    const given = [bearer, headers["x-api-key"], headers["x-goog-api-key"], url.searchParams.get("key")];
    return given.some((token) => typeof token === "string" && isSameToken(token, this.token));
  }

  async #ask({ run, model }: Serving, output: AgentReply): Promise<void> {
    const { transcript } = output.exchange;
    const messages = this.#originals.restore(transcript.toMessages(model.definition));
    // One with no tools is the agent's own errand, such as a title or a summary.
    const purpose = transcript.hasTools ? "reply" : "nested";
    const level = run.conversation().extra.thinking ?? "medium";
    const reasoning = purpose === "reply" && model.definition.reasoning && level !== "off" ? level : undefined;
    const endRun = (error: unknown): never => {
      run.end({ outcome: "failed", failure: toFailure(error) });
      throw error;
    };

    const asking = this.#meter.ask(run, { purpose, model, messages, reasoning }, output);
    const { message, failure } = await run.track(asking).catch(endRun);
    // The agent keeps the reply, so no commit follows that the request's record could share.
    run.orEnd(() => run.flush());
    if (purpose === "reply") this.failure = failure;
    this.errandFailure = purpose === "nested" ? failure : undefined;

    if (failure?.code === "CONTEXT_WINDOW_EXCEEDED") output.fail(OVERFLOW_CODE, output.dialect.overflow);
    else if (failure) output.fail(failure.code, describeFailure(failure));
    else if (message.stopReason === "aborted") output.fail("STOPPED", "The turn has ended.");
    else output.finish(message, await run.track(this.#originals.keep(message)).catch(endRun));
  }
}

/** Variables that keep an agent's requests to the endpoint, and their token, away from a proxy. */
export function bypassProxy(env: NodeJS.ProcessEnv): Record<string, string> {
  const direct = [env.NO_PROXY ?? env.no_proxy, "127.0.0.1"].filter(Boolean).join(",");
  return { NO_PROXY: direct, no_proxy: direct };
}

/** One reply on its way to the agent. Its stream begins with its first words, so an early failure has a status. */
class AgentReply implements ReplyOutput {
  readonly dialect: Dialect;
  readonly exchange: Exchange;
  readonly #response: ServerResponse;
  readonly #estimatePrompt: () => number;
  #stream: ReplyStream | undefined;
  #textSent = false;

  constructor(response: ServerResponse, dialect: Dialect, exchange: Exchange, estimatePrompt: () => number) {
    this.#response = response;
    this.#estimatePrompt = estimatePrompt;
    this.dialect = dialect;
    this.exchange = exchange;
  }

  onDelta(kind: Prose, _block: number, text: string): void {
    if (!this.exchange.streams || !text) return;
    this.#textSent ||= kind === "text";
    this.#begin().add(kind, text);
  }

  restart(): void {
    if (this.#textSent) this.#begin().add("text", BEGINS_AGAIN);
    this.#textSent = false;
  }

  finish({ content, stopReason, usage }: AssistantMessage, calls: ToolCall[]): void {
    const text = content.map((block) => (block.type === "text" ? block.text : "")).join("");
    const thinking = content.map((block) => (block.type === "thinking" ? block.thinking : "")).join("");
    const reply = { text, thinking, calls, cutShort: stopReason === "length", usage };

    if (this.exchange.streams) {
      if (!this.#textSent) this.onDelta("text", 0, text);
      this.#begin().finish(reply);
      this.#response.end();
    } else {
      sendJson(this.#response, 200, this.exchange.whole(reply));
    }
  }

  /** Belay has made its retries, so the status is one that no client tries again. */
  fail(code: string, message: string): void {
    const problem: Problem = { status: 400, code, message };
    if (this.#stream) {
      this.#stream.fail(problem);
      this.#response.end();
    } else {
      sendJson(this.#response, problem.status, this.dialect.refusal(problem));
    }
  }

  #begin(): ReplyStream {
    this.#stream ??= this.exchange.stream(new EventStream(this.#response), this.#estimatePrompt);
    return this.#stream;
  }
}

/** The conversation's model is the only one, in a form that the clients of each vendor can read. */
function listModels({ pathname }: URL, model: ResolvedModel | undefined): object | undefined {
  const [asked, one] = /\/models(\/.+)?$/.exec(pathname) ?? [];
  if (!asked) return undefined;

  const data = (model ? [model] : []).map(({ choice: { id: route, useModel: id }, definition }) => ({
    ...{ id, object: "model", created: 0, owned_by: route },
    ...{ type: "model", display_name: id, created_at: new Date(0).toISOString() },
    ...{ name: `models/${id}`, inputTokenLimit: definition.contextWindow, outputTokenLimit: definition.maxTokens },
  }));
  // Codex reads `models` too, as descriptions of its own kind, and goes by its built-in ones if there are none.
  const models = pathname.includes("/v1beta/") ? data : [];
  return one ? data[0] : { object: "list", data, has_more: false, models };
}

function countTokens(messages: Message[]): number {
  return messages.reduce((sum, message) => sum + estimateMessage(message), 0);
}

/** Nothing if it is too large. The rest is still read, so that the sender gets to hear why. */
async function readBody(incoming: IncomingMessage): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of incoming) {
    bytes += chunk.length;
    if (bytes <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  return bytes <= MAX_BODY_BYTES ? Buffer.concat(chunks).toString() : undefined;
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}
