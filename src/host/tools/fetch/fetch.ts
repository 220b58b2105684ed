import { z } from "zod";
import { openNetwork } from "../../models/network.ts";
import { type Outcome, type Tool, ToolError } from "../tool.ts";

const PAGE_CHARACTERS = 30_000;
const parameters = z.object({ url: z.string().describe("An http or https address.") });

export function fetchTool({
  env,
  version,
}: {
  env: NodeJS.ProcessEnv;
  version: string;
}): Tool<z.infer<typeof parameters>> {
  async function get(url: URL, signal: AbortSignal): Promise<Outcome> {
    const network = openNetwork(env, `Belay/${version}`);
    try {
      const response = await network.fetch(url, { signal });
      return { state: response.ok ? "completed" : "failed", text: (await response.text()).slice(0, PAGE_CHARACTERS) };
    } finally {
      await network.close();
    }
  }

  return {
    name: "fetch",
    category: "exec",
    description: "Gets a web page as text.",
    parameters,
    describe: ({ url }) => url,
    plan(args) {
      const url = URL.parse(args.url);
      if (!url || !/^https?:$/.test(url.protocol)) throw new ToolError("Give an http or https address.");
      return {
        target: url.href,
        needs: [{ kind: "host", host: url.host }],
        prepare: async () => ({ preview: { kind: "url", url: url.href }, run: ({ signal }) => get(url, signal) }),
      };
    },
  };
}
