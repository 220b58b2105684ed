/** Some servers and proxies ignore `stream`, and answer with one JSON body. Pi's adapters read only events. */

import { ReadableStream } from "node:stream/web";
import { isObject, parseJson } from "../../../protocol/json.ts";

type Fields = Record<string, unknown>;

/** A `fetch` that gives such a reply as the events that would have made it up. */
export function alwaysStreaming(send: typeof fetch): typeof fetch {
  return async (url, init) => {
    const response = await send(url, init);
    const { ok, body, headers } = response;
    if (!ok || !body || /event-?stream/.test(headers.get("content-type") ?? "")) return response;
    return new Response(ReadableStream.from(asEvents(body)) as BodyInit, response);
  };
}

/** Anything else passes as it is: a stream under the wrong type, an error, a web page. */
async function* asEvents(body: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const decoder = new TextDecoder();
  const held: Uint8Array[] = [];
  let first: string | undefined;

  for await (const piece of body) {
    first ??= decoder.decode(piece, { stream: true }).trimStart()[0];
    held.push(piece);
    if (first && !"{[".includes(first)) yield* held.splice(0);
  }

  const whole = Buffer.concat(held);
  const events = objectsIn(parseJson(new TextDecoder().decode(whole))).flatMap(eventsOf);
  if (events.length === 0 && whole.length > 0) yield whole;
  for (const event of events) {
    const name = event.type ? `event: ${event.type}\n` : "";
    yield Buffer.from(`${name}data: ${JSON.stringify(event)}\n\n`);
  }
}

function objectsIn(value: unknown): Fields[] {
  return [value].flat().filter(isObject);
}

function eventsOf(reply: Fields): Fields[] {
  if (reply.error) return [];
  if (reply.candidates) return [reply];
  if (reply.type === "message") return anthropicEvents(reply);
  return Array.isArray(reply.output) ? responsesEvents(reply) : chatEvents(reply);
}

function chatEvents(reply: Fields): Fields[] {
  const [{ message, ...choice } = {}] = objectsIn(reply.choices);
  if (!isObject(message)) return [];

  const calls = objectsIn(message.tool_calls).map((call, index) => ({ ...call, index }));
  const delta = { ...message, tool_calls: calls.length > 0 ? calls : undefined };
  return [{ ...reply, choices: [{ ...choice, delta, finish_reason: choice.finish_reason || "stop" }] }];
}

function responsesEvents(response: Fields): Fields[] {
  const items = objectsIn(response.output).map((item, output_index) => {
    return { type: "response.output_item.done", output_index, item };
  });
  return [
    { type: "response.created", response },
    ...items,
    { type: `response.${response.status ?? "completed"}`, response },
  ];
}

function anthropicEvents({ content, ...message }: Fields): Fields[] {
  const blocks = objectsIn(content).flatMap((block, index) => {
    const { text, thinking, signature, input } = block;
    const deltas = objectsIn([
      text && { type: "text_delta", text },
      thinking && { type: "thinking_delta", thinking },
      signature && { type: "signature_delta", signature },
      input && { type: "input_json_delta", partial_json: JSON.stringify(input) },
    ]);
    const empty = { ...block, text: "", thinking: "", signature: "", input: {} };
    return [
      { type: "content_block_start", index, content_block: empty },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ];
  });

  const usage = message.usage ?? {};
  return [
    { type: "message_start", message: { ...message, content: [], usage } },
    ...blocks,
    { type: "message_delta", delta: message, usage },
    { type: "message_stop" },
  ];
}
