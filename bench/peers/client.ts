import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";

/** What a client has heard of one conversation. */
export class Turns {
  #text = "";
  #ended = Promise.withResolvers<void>();

  hear(delta: string, offset = this.#text.length): void {
    this.#text += delta.slice(this.#text.length - offset);
  }

  end(): void {
    this.#ended.resolve();
  }

  /** Sends a prompt, and gives the text of the turn that it starts. */
  async take(send: () => unknown): Promise<string> {
    this.#text = "";
    this.#ended = Promise.withResolvers();
    await send();
    await this.#ended.promise;
    return this.#text;
  }
}

/** A GET, or with a body a POST, that must succeed. Not by `fetch`, whose own time would be charged to the product. */
export async function ask<Reply>(url: string, body?: unknown, headers: Record<string, string> = {}): Promise<Reply> {
  const options = { method: body ? "POST" : "GET", headers: { "content-type": "application/json", ...headers } };
  const [response] = await once(request(url, options).end(JSON.stringify(body)), "response");
  const answer = await text(response);
  if (response.statusCode >= 300) throw new Error(`${url} answered ${response.statusCode}: ${answer}`);
  return answer && JSON.parse(answer);
}
