import { randomBytes } from "node:crypto";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import { z } from "zod";
import { parseJson } from "../../../protocol/json.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { ask, bearer, joinLines, refusalOf, type Transport, type TransportParts } from "./transport.ts";

const RANDOM_TOPIC = /^belay-[\da-f]{32}$/;
/** A phone's push service carries 4,000 bytes of JSON, buttons included. */
const TEXT_BYTES = 2600;
const MAX_BUTTONS = 3;
/** The server sends a sign of life every 45 seconds by default. */
const SILENCE_MS = 150_000;

const Said = z
  .object({ id: z.string(), error: z.string(), event: z.string(), message: z.string(), sequence_id: z.string() })
  .partial()
  .catch({});

/** A server's address gets a topic that nobody can guess. Any other stays as it is. */
export function withTopic(url: string): string {
  return new URL(url).pathname === "/" ? new URL(`belay-${randomBytes(16).toString("hex")}`, url).href : url;
}

/**
 * ntfy does not say who posted. So a button posts its id to a second topic, and is shown only on a topic that strangers
 * cannot read.
 */
export function openNtfy({ config, tokens, network }: TransportParts): Transport {
  const address = (config.url ?? "").replace(/\/$/, "");
  const topic = address.slice(address.lastIndexOf("/") + 1);
  const answers = `${address}-answers`;
  const headers = bearer(tokens.token);

  /** Asked anew each time, and with no token, as a stranger would. */
  async function isPrivate(signal: AbortSignal): Promise<boolean> {
    if (RANDOM_TOPIC.test(topic)) return true;
    if (!tokens.token) return false;

    const answer = await ask(network, `${address}/auth`, { signal });
    if (answer.status === 429 || answer.status >= 500) throw refusalOf(answer);
    return answer.status === 401 || answer.status === 403;
  }

  const transport: Transport = {
    fits: (text) => Buffer.byteLength(JSON.stringify(text)) <= TEXT_BYTES,
    takesAnswers: isPrivate,

    async findSent(id, signal) {
      const answer = await ask(network, `${address}/json?poll=1&since=all`, { headers, signal });
      if (answer.status !== 200) throw refusalOf(answer);
      return answer.text.split("\n").some((line) => Said.parse(parseJson(line)).sequence_id === id) ? {} : undefined;
    },

    async send({ id, kind, notice: { title, name, text, brief = text }, buttons }, signal) {
      const isWhole = await isPrivate(signal);
      const shown = isWhole && buttons.length <= MAX_BUTTONS ? buttons : [];
      const asks = ["approval", "question", "unknown"].includes(kind);

      const json = JSON.stringify({
        topic,
        // A repeat takes the place of the first.
        sequence_id: id,
        title,
        message: joinLines(name, isWhole ? text : brief, asks && shown.length === 0 && "Answer it in Belay.") || title,
        priority: asks ? 4 : kind === "reply" ? 2 : 3,
        actions: shown.map(({ id: body, label }) => ({ action: "http", label, url: answers, body, clear: true })),
      });
      const answer = await ask(network, new URL(".", address), { json, headers, signal });
      const { id: taken, error } = Said.parse(answer.body);
      if (answer.status !== 200) throw refusalOf(answer, error);
      if (!taken) throw refusalOf(answer, say("away.notNtfy"), "setup");
      return undefined;
    },
  };
  if (!RANDOM_TOPIC.test(topic) && !tokens.token) return transport;

  transport.listen = async ({ signal, onConnected, receive }) => {
    const silence = new AbortController();
    using timer = setTimeout(() => silence.abort(), SILENCE_MS);

    // All that the server still has, since a button is taken once however often it comes.
    const init = { headers, signal: AbortSignal.any([signal, silence.signal]) };
    const response = await network.fetch(`${answers}/json?since=all`, init);
    if (response.status !== 200) throw refusalOf(response, Said.parse(parseJson(await response.text())).error);

    const input = Readable.fromWeb(response.body as ReadableStream).on("error", () => {});
    try {
      for await (const line of createInterface({ input })) {
        timer.refresh();
        const { event, message } = Said.parse(parseJson(line));
        if (event === "open") onConnected();
        if (event === "message" && message) receive({ key: message, button: message });
      }
    } finally {
      input.destroy();
    }
  };
  return transport;
}
