import type { TraceConfig } from "../../../protocol/config.ts";
import { BelayError } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";

const TRACES_PATH = "/v1/traces";

export interface Collector {
  url: string;
  headers: Record<string, string>;
  resource: Record<string, string>;
}

/** config.json goes before OpenTelemetry's own variables. Their headers are sent only to the address that they give. */
export function findCollector(readConfig: () => TraceConfig, env: NodeJS.ProcessEnv): Collector | undefined {
  const read = (name: string): string => env[name]?.trim() ?? "";
  const exporters = (read("OTEL_TRACES_EXPORTER") || "otlp").toLowerCase().split(/\s*,\s*/);
  if (read("OTEL_SDK_DISABLED").toLowerCase() === "true" || !exporters.includes("otlp")) return undefined;

  /** `name=value,…`, with percent-encoded values. A mistake never quotes it, since it may hold a key. */
  function readPairs(variable: string): Record<string, string> {
    const pairs = read(variable).split(",");
    const entries = pairs.filter((pair) => pair.trim()).map((pair) => /^\s*([\w.-]+)\s*=(.*)$/.exec(pair));
    try {
      return Object.fromEntries(
        entries.map((entry) => [(entry as string[])[1], decodeURIComponent(entry?.[2] ?? "").trim()]),
      );
    } catch {
      throw misconfigured("OTLP_BAD_PAIRS", say("diagnostics.notPairs", { variable }));
    }
  }

  function describe(url: string, headers: Collector["headers"]): Collector {
    const name = read("OTEL_SERVICE_NAME");
    const resource = { ...readPairs("OTEL_RESOURCE_ATTRIBUTES"), ...(name && { "service.name": name }) };
    return { url, headers, resource };
  }

  const { otlp } = readConfig();
  if (otlp) {
    const { endpoint, headersEnv } = otlp;
    if (headersEnv && !read(headersEnv))
      throw misconfigured("OTLP_NO_HEADERS", say("agents.unset", { name: headersEnv }));
    return describe(toUrl(endpoint, true), headersEnv ? readPairs(headersEnv) : {});
  }

  const nameOf = (setting: string): string =>
    `OTEL_EXPORTER_OTLP_${read(`OTEL_EXPORTER_OTLP_TRACES_${setting}`) ? "TRACES_" : ""}${setting}`;
  const endpoint = nameOf("ENDPOINT");
  if (!read(endpoint)) return undefined;
  if (read(nameOf("PROTOCOL")) === "grpc") throw misconfigured("OTLP_GRPC_UNSUPPORTED", say("diagnostics.httpOnly"));
  return describe(toUrl(read(endpoint), !endpoint.includes("TRACES")), readPairs(nameOf("HEADERS")));
}

function toUrl(endpoint: string, isBase: boolean): string {
  const url = URL.parse(endpoint);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    const message = say("diagnostics.collectorAddress");
    throw misconfigured("OTLP_BAD_ENDPOINT", message);
  }

  const path = url.pathname.replace(/\/+$/, "");
  if (isBase) url.pathname = path.endsWith(TRACES_PATH) ? path : path + TRACES_PATH;
  return url.href;
}

function misconfigured(code: string, message: Text): BelayError {
  return new BelayError({ layer: "config", code, message });
}
