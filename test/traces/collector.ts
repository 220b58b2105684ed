import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

interface ReceivedSpan {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  kind: number;
  status: { code?: number };
  attributes: Record<string, object>;
}

export interface TestCollector extends Disposable {
  origin: string;
  requests: { url?: string; headers: IncomingHttpHeaders; body: string }[];
  /** Of the latest request. */
  spans(): ReceivedSpan[];
}

/** Answers with these statuses in turn, and then with 200. It also stands in for an HTTP proxy. */
export async function startCollector(answers: (number | "hang")[] = []): Promise<TestCollector> {
  const requests: TestCollector["requests"] = [];
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await text(request) });
    const answer = answers.shift() ?? 200;
    if (answer !== "hang") response.writeHead(answer).end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    spans() {
      type Sent = Omit<ReceivedSpan, "attributes"> & { attributes: { key: string; value: object }[] };
      const spans: Sent[] = JSON.parse(requests.at(-1)?.body ?? "").resourceSpans[0].scopeSpans[0].spans;
      return spans.map((span) => ({
        ...span,
        attributes: Object.fromEntries(span.attributes.map(({ key, value }) => [key, value])),
      }));
    },
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}
