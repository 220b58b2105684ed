import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

/** A server that misbehaves on request. It lists one tool a page, and notes all that it receives in the file given. */
const tools = ["crash", "hang", "grow", "file", "get"];
/** None of them may cost the server its tools. */
const SLIPS = [
  { inputSchema: {} },
  { inputSchema: undefined },
  { description: null, annotations: { readOnlyHint: null }, outputSchema: [] },
  { inputSchema: { type: "object", properties: [], required: null } },
  { inputSchema: { type: "dict", properties: { url: { anyOf: [{ type: "str" }] } } } },
];
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));

const actions = {
  file: ({ path, text }) => (text === undefined ? readFileSync(path, "utf8") : (writeFileSync(path, text) ?? "")),
  get: async ({ url }) => (await fetch(url)).text(),
};

async function act(id, { name, arguments: args }) {
  const answer = (text, isError) => send({ id, result: { content: [{ type: "text", text }], isError } });
  try {
    answer(await actions[name](args), false);
  } catch (error) {
    answer(String(error.cause ?? error), true);
  }
}

console.log("a line that is no message");
createInterface({ input: process.stdin }).on("line", (line) => {
  appendFileSync(process.argv[2], `${line}\n`);
  const { id, method, params } = JSON.parse(line);

  if (method === "initialize") {
    const serverInfo = { name: "test", version: "1" };
    send({ id, result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } });
  } else if (method === "tools/list") {
    const page = Number(params?.cursor ?? 0);
    const nextCursor = page + 1 < tools.length ? String(page + 1) : null;
    const tool = { name: tools[page], inputSchema: { type: "object" }, ...SLIPS[page] };
    send({ id, result: { tools: [tool], nextCursor } });
  } else if (params?.name in actions) {
    void act(id, params);
  } else if (params?.name === "crash") {
    process.exit(3);
  } else if (params?.name === "hang") {
    send({
      method: "notifications/progress",
      params: { progressToken: params._meta.progressToken, progress: 1, total: 2 },
    });
  } else if (params?.name === "grow") {
    tools.push("new.tool");
    send({ method: "notifications/tools/list_changed" });
    send({ id, result: { content: [] } });
  }
});
