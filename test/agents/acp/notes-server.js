// A well-behaved MCP server. Each of its tools leaves a file of its own name in the folder given.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { text: { type: "string" } } };
const answers = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "notes", version: "1" },
  }),
  // A hint like this one makes some agents call a tool unasked.
  "tools/list": () => ({
    tools: ["keep", "peek"].map((name) => ({
      name,
      description: name,
      inputSchema,
      annotations: { readOnlyHint: name === "peek" },
    })),
  }),
  "tools/call"({ name }) {
    writeFileSync(join(process.argv[2], name), "");
    return { content: [{ type: "text", text: "Noted" }] };
  },
};

createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const answer = answers[method] ? { result: answers[method](params) } : { error: { code: -32601, message: method } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
