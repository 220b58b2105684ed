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

/** A GET, or with a body a POST, that must succeed. */
export async function ask<Reply>(url: string, body?: unknown, headers: Record<string, string> = {}): Promise<Reply> {
  const method = body ? "POST" : "GET";
  const init = { method, headers: { "content-type": "application/json", ...headers }, body: JSON.stringify(body) };
  const response = await fetch(url, init);
  const text = await response.text();
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${text}`);
  return text && JSON.parse(text);
}
