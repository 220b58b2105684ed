/** `double` keeps a measure from turning into an integer whenever it happens to be whole. */
export type Attributes = Record<string, string | number | boolean | { double: number } | undefined>;

export interface ExportedSpan {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  kind: "internal" | "client";
  startedAt: number;
  durationMs: number;
  attributes: Attributes;
  /** The class of its failure. */
  error?: string;
}

const SPAN_KINDS = { internal: 1, client: 3 };
const STATUS_ERROR = 2;

/** An `ExportTraceServiceRequest` in OTLP's JSON: ids in hex, enums as numbers, and 64-bit integers as text. */
export function encodeRequest(resource: Attributes, version: string, spans: ExportedSpan[]): string {
  const scopeSpans = [{ scope: { name: "belay", version }, spans: spans.map(encodeSpan) }];
  return JSON.stringify({ resourceSpans: [{ resource: { attributes: encodeAttributes(resource) }, scopeSpans }] });
}

function encodeSpan({ kind, startedAt, durationMs, attributes, error, ...identity }: ExportedSpan): object {
  return {
    ...identity,
    kind: SPAN_KINDS[kind],
    startTimeUnixNano: `${Math.round(startedAt)}000000`,
    endTimeUnixNano: `${Math.round(startedAt + durationMs)}000000`,
    attributes: encodeAttributes({ ...attributes, "error.type": error }),
    status: error ? { code: STATUS_ERROR } : {},
  };
}

function encodeAttributes(attributes: Attributes): object[] {
  return Object.entries(attributes).flatMap(([key, value]) =>
    value === undefined ? [] : [{ key, value: encodeValue(value) }],
  );
}

function encodeValue(value: NonNullable<Attributes[string]>): object {
  if (typeof value === "object") return { doubleValue: value.double };
  if (typeof value === "number") return { intValue: String(Math.round(value)) };
  return typeof value === "string" ? { stringValue: value } : { boolValue: value };
}
