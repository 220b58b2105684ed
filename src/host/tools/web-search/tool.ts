import type { z } from "zod";
import { BelayError, describeFailure } from "../../../protocol/failure.ts";
import { proseLine } from "../../../protocol/visible-text.ts";
import { WebQuery } from "../../../protocol/web-search.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { cutOutput } from "../output.ts";
import { type Execution, type Outcome, type Tool, ToolError } from "../tool.ts";
import type { WebSearch } from "./web-search.ts";

export function webSearchTool(search: WebSearch): Tool<z.infer<typeof WebQuery>> {
  return {
    name: "web_search",
    category: "info",
    description: "Search the web. Fetch a result to read it, and cite your sources as links.",
    parameters: WebQuery,
    describe: ({ query }) => proseLine(query),

    isOffered() {
      const status = attempt(() => search.status());
      return Boolean(status?.config && !status.problem);
    },

    plan({ query }, { boundary, hosts }) {
      const { host, run: request } = prepareOrRefuse(search, query);
      const onContact = (sentBytes: number, receivedBytes: number): void =>
        hosts.record([{ host, connections: 1, refused: 0, sentBytes, receivedBytes }]);

      async function run({ id, signal, maxBytes }: Execution): Promise<Outcome> {
        const hits = await request({ signal, onContact }).catch(refuse);
        const entries = hits.map(({ title, url, snippet }, place) =>
          `${place + 1}. ${title}\n${url}\n${snippet}`.trim(),
        );
        const text = entries.join("\n\n") || "Nothing was found. Try other words.";

        const output = await cutOutput(text, { folder: boundary.own.output, id, maxBytes, keep: "head" });
        return { state: "completed", ...output, sources: hits.map(({ title, url }) => ({ title, url })) };
      }

      return {
        target: `${host}: ${proseLine(query)}`,
        needs: [{ kind: "search", host }],
        prepare: async () => ({ preview: { kind: "search", query, place: host }, run }),
      };
    },
  };
}

function prepareOrRefuse(search: WebSearch, query: string): ReturnType<WebSearch["prepare"]> {
  try {
    return search.prepare(query);
  } catch (error) {
    return refuse(error);
  }
}

function refuse(error: unknown): never {
  throw error instanceof BelayError ? new ToolError(describeFailure(error.failure), { cause: error }) : error;
}
