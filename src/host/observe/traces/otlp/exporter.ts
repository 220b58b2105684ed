import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BelayError } from "../../../../protocol/failure.ts";
import type { Trace } from "../../../../protocol/traces.ts";
import { type Network, openNetwork } from "../../../models/network.ts";
import type { Collector } from "./collector.ts";
import { toGenAiSpans } from "./gen-ai.ts";

const MAX_PENDING = 64;
const SPANS_PER_REQUEST = 512;
const TIMEOUT_MS = 10_000;
const RETRY_DELAYS_MS = [1000, 5000];
const LONGEST_RETRY_AFTER_MS = 60_000;
const CLOSING_GRACE_MS = 1500;
/** As OTLP/HTTP lists them. */
const RETRIABLE = [429, 502, 503, 504];

interface Refusal {
  error: BelayError;
  /** The least wait before another try. Absent: there is no point in one. */
  waitMs?: number;
}

/**
 * Sends finished runs to a collector. Nothing waits for it but `close`, and that not for long. OpenTelemetry's own
 * exporter would send the headers in this process's variables to any collector, also to the one in config.json.
 */
export class Exporter {
  readonly #network: Network;
  readonly #version: string;
  readonly #pending = new Set<Promise<void>>();
  readonly #closing = new AbortController();
  readonly #closed = new AbortController();

  constructor(env: NodeJS.ProcessEnv, version: string) {
    this.#network = openNetwork(env, `Belay/${version}`);
    this.#version = version;
  }

  async send(collector: Collector, readTrace: () => Trace): Promise<void> {
    if (this.#pending.size >= MAX_PENDING) throw failure("OTLP_BACKLOG", "Too many runs wait for the collector.");

    const sending = this.#send(collector, readTrace);
    this.#pending.add(sending);
    await sending.finally(() => this.#pending.delete(sending));
  }

  /** A pause before a retry ends at once, for one last try. */
  async close(): Promise<void> {
    this.#closing.abort();
    const limit = setTimeout(() => this.#closed.abort(), CLOSING_GRACE_MS);
    await Promise.allSettled(this.#pending);
    clearTimeout(limit);
    await this.#network.close();
  }

  async #send(collector: Collector, readTrace: () => Trace): Promise<void> {
    // Whoever waits for the run hears of its end first.
    await setImmediate();
    const version = this.#version;
    const resource = resourceFromAttributes({
      "service.name": "belay",
      "service.version": version,
      ...collector.resource,
    });
    const spans = toGenAiSpans(readTrace(), { resource, instrumentationScope: { name: "belay", version } });

    for (let start = 0; start < spans.length; start += SPANS_PER_REQUEST) {
      const body = JsonTraceSerializer.serializeRequest(spans.slice(start, start + SPANS_PER_REQUEST));
      await this.#deliver(collector, body as RequestInit["body"]);
    }
  }

  async #deliver(collector: Collector, body: RequestInit["body"]): Promise<void> {
    const { signal } = this.#closing;
    for (let retry = 0; ; retry++) {
      const refusal = await this.#post(collector, body);
      if (!refusal) return;

      const { error, waitMs = Number.POSITIVE_INFINITY } = refusal;
      const delayMs = Math.max(RETRY_DELAYS_MS[retry] ?? Number.POSITIVE_INFINITY, waitMs);
      if (delayMs > LONGEST_RETRY_AFTER_MS || (signal.aborted && (retry > 0 || waitMs > 0))) throw error;
      await sleep(delayMs, undefined, { signal }).catch(() => {});
    }
  }

  async #post({ url, headers }: Collector, body: RequestInit["body"]): Promise<Refusal | undefined> {
    const signal = AbortSignal.any([this.#closed.signal, AbortSignal.timeout(TIMEOUT_MS)]);
    try {
      const init = { method: "POST", headers: { ...headers, "content-type": "application/json" }, body, signal };
      const response = await this.#network.fetch(url, init);
      await response.body?.cancel();
      if (response.ok) return undefined;

      const { status } = response;
      const waitMs = RETRIABLE.includes(status) ? Number(response.headers.get("retry-after")) * 1000 || 0 : undefined;
      return { error: failure("OTLP_REFUSED", `The collector answered with HTTP ${status}.`, { status }), waitMs };
    } catch (cause) {
      if (cause instanceof BelayError) throw cause;
      const code = signal.aborted ? "OTLP_TIMEOUT" : "OTLP_UNREACHABLE";
      return { error: failure(code, "The collector did not answer.", { cause }), waitMs: 0 };
    }
  }
}

function failure(
  code: string,
  message: string,
  { status, cause }: { status?: number; cause?: unknown } = {},
): BelayError {
  return new BelayError({ layer: "host", code, message, status }, { cause });
}
