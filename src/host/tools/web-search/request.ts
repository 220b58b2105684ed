import { BelayError } from "../../../protocol/failure.ts";
import { parseJson } from "../../../protocol/json.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { mapText, PhrasedError, say, sentences } from "../../../protocol/phrases/say.ts";
import { proseLine, shorten } from "../../../protocol/visible-text.ts";
import type { SearchHit } from "../../../protocol/web-search.ts";
import { hideKey } from "../../base/redact.ts";
import { openNetwork, rootCause } from "../../models/network.ts";
import { MOST_HITS, type Service } from "./services.ts";

const TIMEOUT_SECONDS = 20;
const MAX_ANSWER_BYTES = 5 * 2 ** 20;
const MAX_URL_CHARS = 2000;
const TITLE_CHARS = 200;
const SNIPPET_CHARS = 600;

export interface Search {
  service: Service;
  address: URL;
  key: string;
  query: string;
  env: NodeJS.ProcessEnv;
  version: string;
  signal?: AbortSignal;
  /** Hears of an exchange with the service, however it ends. */
  onContact?(sentBytes: number, receivedBytes: number): void;
}

/** Follows no redirect, which would carry the key elsewhere. Every failure is a `BelayError`. */
export async function requestHits(search: Search): Promise<SearchHit[]> {
  const { service, address, key } = search;
  const fail = (what: Text): BelayError => {
    const message = say("models.search", { name: service.name, host: address.host, what });
    return new BelayError({
      layer: "tool",
      code: "SEARCH_FAILED",
      message: mapText(message, (words) => hideKey(words, key)),
    });
  };

  const limit = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  const [{ ok, status }, body] = await exchange(search, limit).catch((error) => {
    throw fail(
      limit.aborted
        ? say("models.searchTooSlow", { seconds: TIMEOUT_SECONDS })
        : say("models.searchFailed", { error: rootCause(error) }),
    );
  });
  if (status >= 300 && status < 400) throw fail(say("models.searchRedirects"));
  if (!ok) throw fail(sentences(say("models.searchAnswered", { status }), service.statuses[status]));

  const answer = service.answer.safeParse(parseJson(body)).data;
  if (!answer) throw fail(say("models.notSearchResults"));
  if (answer.results.length === 0 && answer.failed?.length) {
    throw fail(say("models.enginesFailed", { failed: shorten(proseLine(answer.failed.join(", ")), 300) }));
  }

  const { convert } = await import("html-to-text");
  function asText(given: string, length: number): string {
    const start = given.slice(0, 4 * length);
    return shorten(proseLine(service.writesHtml ? convert(start, { wordwrap: false }) : start), length);
  }

  const usable = answer.results.flatMap((result) => {
    const url = URL.parse(result.url);
    return url && /^https?:$/.test(url.protocol) && url.href.length <= MAX_URL_CHARS ? { ...result, url } : [];
  });
  return usable.slice(0, MOST_HITS).map(({ title, url, content, description }) => ({
    title: asText(title, TITLE_CHARS) || url.host,
    url: url.href,
    snippet: asText(content || description, SNIPPET_CHARS),
  }));
}

async function exchange(search: Search, limit: AbortSignal): Promise<[Response, string]> {
  const { parameters = {}, headers, json } = search.service.request(search.query, search.key);
  const url = new URL(search.address);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  const body = json && JSON.stringify(json);

  const network = openNetwork(search.env, `Belay/${search.version}`);
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  try {
    const response = await network.fetch(url, {
      method: body ? "POST" : "GET",
      headers: { accept: "application/json", ...headers },
      body,
      signal: search.signal ? AbortSignal.any([search.signal, limit]) : limit,
    });
    for await (const chunk of response.body ?? []) {
      bytes += chunk.length;
      if (bytes > MAX_ANSWER_BYTES)
        throw new PhrasedError(say("models.searchTooLarge", { limit: MAX_ANSWER_BYTES / 2 ** 20 }));
      chunks.push(chunk);
    }
    return [response, new TextDecoder().decode(Buffer.concat(chunks))];
  } finally {
    search.onContact?.(url.href.length + (body?.length ?? 0), bytes);
    await network.close();
  }
}
