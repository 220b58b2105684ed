import { z } from "zod";
import { chat } from "./chat.ts";
import {
  type Dialect,
  type EventStream,
  OVERFLOW_CODE,
  type Problem,
  type Prose,
  promptTokens,
  type ReplyStream,
  type WireReply,
  wireId,
} from "./dialect.ts";
import { CallItem, type CallOutput, ResponsesTool, ResponsesTools } from "./responses-tools.ts";
import { type Block, leftOut, Transcript, textBlocks, urlBlocks } from "./transcript.ts";

const STATELESS = "Belay stores no responses. Send the whole conversation in input, with store set to false.";

const Part = z.object({
  type: z.string(),
  text: z.string().nullish(),
  refusal: z.string().nullish(),
  image_url: z.string().nullish(),
});
const Content = z.union([z.string(), z.array(Part)]).nullish();
const Tools = z.array(ResponsesTool).nullish();

const MessageItem = z.object({ role: z.enum(["system", "developer", "user", "assistant"]), content: Content });
const ResultItem = z.object({ call_id: z.string().nullish(), id: z.string().nullish(), output: Content, tools: Tools });
const Item = z.looseObject({ type: z.string().default("message") });

const ResponsesRequest = z.object({
  instructions: z.string().nullish(),
  input: z.union([z.string(), z.array(Item).min(1)]),
  tools: Tools,
  text: z.object({ format: z.looseObject({ type: z.string() }).nullish() }).nullish(),
  stream: z.boolean().nullish(),
  previous_response_id: z.null(STATELESS).optional(),
});

/** OpenAI's Responses API, without its stored state. */
export const responses: Dialect = {
  overflow: "Your input exceeds the context window of this model.",
  refusal: chat.refusal,

  read(body, _url, model) {
    const { instructions, input, text, ...request } = ResponsesRequest.parse(body);
    const head = { id: wireId("resp_"), object: "response", created_at: Math.floor(Date.now() / 1000), model };
    const transcript = new Transcript();
    const tools = new ResponsesTools(transcript);

    transcript.addInstructions(textBlocks(instructions));
    tools.declare(request.tools ?? []);
    if (typeof input === "string") transcript.addUser(textBlocks(input));
    else for (const item of input) readItem(item, transcript, tools);
    if (text?.format?.type.startsWith("json")) transcript.askForJson(text.format.schema);

    return {
      transcript,
      streams: request.stream ?? false,
      whole(reply) {
        const said = (["thinking", "text"] as const).filter((kind) => reply[kind]);
        const prose = said.map((kind) => PROSE[kind].item(wireId(PROSE[kind].prefix), [PROSE[kind].part(reply[kind])]));
        return { ...head, ...ending(reply), output: [...prose, ...reply.calls.map((call) => tools.toItem(call))] };
      },
      stream: (events) => new ResponseStream(events, head, tools),
    };
  },
};

/** Reasoning items are passed over, since the reply that they belong to is restored whole. */
function readItem(item: z.infer<typeof Item>, transcript: Transcript, tools: ResponsesTools): void {
  switch (item.type) {
    case "message": {
      const { role, content } = MessageItem.parse(item);
      if (role === "assistant") transcript.addReply(toBlocks(content));
      else if (role === "user") transcript.addUser(toBlocks(content));
      else transcript.addInstructions(toBlocks(content));
      break;
    }
    case "function_call":
    case "custom_tool_call":
    case "local_shell_call":
    case "tool_search_call":
      transcript.addReply([tools.toCall(CallItem.parse(item))]);
      break;
    case "function_call_output":
    case "custom_tool_call_output":
    case "local_shell_call_output":
    case "tool_search_output": {
      const { call_id, id, output, tools: found } = ResultItem.parse(item);
      tools.declare(found ?? []);
      const loaded = found && `Loaded: ${found.map(({ name }) => name).join(", ") || "nothing"}.`;
      transcript.addResult(call_id ?? id ?? "", toBlocks(loaded ?? output));
      break;
    }
    case "additional_tools":
      tools.declare(Tools.parse(item.tools) ?? []);
      break;
    case "item_reference":
      throw new Error(STATELESS);
    case "compaction":
      transcript.addUser(leftOut("compaction"));
  }
}

function toBlocks(content: z.infer<typeof Content>): Block[] {
  if (typeof content === "string") return textBlocks(content);

  return (content ?? []).flatMap(({ type, text, refusal, image_url }) => {
    if (image_url) return urlBlocks(image_url);
    return typeof (text ?? refusal) === "string" ? textBlocks(text ?? refusal) : leftOut(type);
  });
}

/** Text and thinking stream in the same steps, under other names. */
const PROSE = {
  text: {
    prefix: "msg_",
    partEvent: "content_part",
    textEvent: "output_text",
    place: { content_index: 0 },
    part: (text: string) => ({ type: "output_text", text, annotations: [] }),
    item(id: string, content: object[]) {
      const status = content.length > 0 ? "completed" : "in_progress";
      return { type: "message", id, role: "assistant", status, content };
    },
  },
  thinking: {
    prefix: "rs_",
    partEvent: "reasoning_summary_part",
    textEvent: "reasoning_summary_text",
    place: { summary_index: 0 },
    part: (text: string) => ({ type: "summary_text", text }),
    item: (id: string, summary: object[]) => ({ type: "reasoning", id, summary }),
  },
};

function ending({ cutShort, usage }: WireReply): { status: string; incomplete_details: object | null; usage: object } {
  return {
    status: cutShort ? "incomplete" : "completed",
    incomplete_details: cutShort ? { reason: "max_output_tokens" } : null,
    usage: {
      input_tokens: promptTokens(usage),
      input_tokens_details: { cached_tokens: usage.cacheRead },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: usage.reasoning ?? 0 },
      total_tokens: promptTokens(usage) + usage.output,
    },
  };
}

class ResponseStream implements ReplyStream {
  readonly #events: EventStream;
  readonly #tools: ResponsesTools;
  readonly #head: object;
  readonly #output: object[] = [];
  #open: { kind: Prose; id: string; text: string } | undefined;
  #sequence = 0;

  constructor(events: EventStream, head: object, tools: ResponsesTools) {
    this.#events = events;
    this.#head = head;
    this.#tools = tools;
    this.#sendResponse("created", { status: "in_progress" });
  }

  add(kind: Prose, delta: string): void {
    const { prefix, partEvent, textEvent, place, part, item } = PROSE[kind];
    if (this.#open?.kind !== kind) this.#closeProse();
    if (!this.#open) {
      this.#open = { kind, id: wireId(prefix), text: "" };
      this.#sendPiece("output_item.added", { item: item(this.#open.id, []) });
      this.#sendPiece(`${partEvent}.added`, { item_id: this.#open.id, ...place, part: part("") });
    }

    this.#open.text += delta;
    this.#sendPiece(`${textEvent}.delta`, { item_id: this.#open.id, ...place, delta });
  }

  finish(reply: WireReply): void {
    this.#closeProse();
    for (const call of reply.calls) this.#sendCall(this.#tools.toItem(call));

    const end = ending(reply);
    this.#sendResponse(end.status, end);
  }

  /** Codex tries again after any code that it does not know. */
  fail({ code, message }: Problem): void {
    const error = { code: code === OVERFLOW_CODE ? code : "invalid_prompt", message };
    this.#sendResponse("failed", { status: "failed", error });
  }

  #closeProse(): void {
    if (!this.#open) return;
    const { kind, id, text } = this.#open;
    const { partEvent, textEvent, place, part, item } = PROSE[kind];

    this.#sendPiece(`${textEvent}.done`, { item_id: id, ...place, text });
    this.#sendPiece(`${partEvent}.done`, { item_id: id, ...place, part: part(text) });
    this.#closeItem(item(id, [part(text)]));
    this.#open = undefined;
  }

  #sendCall(item: CallOutput): void {
    const field = item.type === "function_call" ? "arguments" : item.type === "custom_tool_call" && "input";
    this.#sendPiece("output_item.added", { item: { ...item, status: "in_progress", ...(field && { [field]: "" }) } });
    if (field) {
      this.#sendPiece(`${item.type}_${field}.delta`, { item_id: item.id, delta: item[field] });
      this.#sendPiece(`${item.type}_${field}.done`, { item_id: item.id, [field]: item[field] });
    }
    this.#closeItem(item);
  }

  #closeItem(item: object): void {
    this.#sendPiece("output_item.done", { item });
    this.#output.push(item);
  }

  #sendPiece(name: string, fields: object): void {
    this.#send(name, { output_index: this.#output.length, ...fields });
  }

  #sendResponse(name: string, fields: object): void {
    this.#send(name, { response: { ...this.#head, output: this.#output, ...fields } });
  }

  #send(name: string, fields: object): void {
    const type = `response.${name}`;
    this.#events.send({ type, sequence_number: this.#sequence++, ...fields }, type);
  }
}
