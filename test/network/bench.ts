import { connect } from "node:net";
import { onTestFinished } from "vitest";
import { JobTable } from "../../src/host/sandbox/jobs.ts";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { bashTool } from "../../src/host/tools/bash/bash.ts";
import { jobsTool } from "../../src/host/tools/bash/jobs.ts";
import { fetchTool } from "../../src/host/tools/fetch.ts";
import { sumContacts } from "../../src/protocol/hosts.ts";
import { cleanEnvironment, writeFiles } from "../../src/testkit/folders.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { openRun } from "../broker/bench.ts";
import { openPlace } from "../checkpoints/place.ts";
import { listen } from "../models/setup.ts";
import { log } from "../store/home.ts";

export const PASSWORD = "p@ss-of-the-proxy";

/**
 * Stands for the internet behind the person's proxy. It answers a plain request itself, with its address, and leads
 * every tunnel back to itself.
 */
async function openInternet() {
  const seen = [];
  const login = `Basic ${Buffer.from(`me:${PASSWORD}`).toString("base64")}`;
  const { server, origin } = await listen((request, response) => {
    if (!request.url.startsWith("http:")) return response.end(`tunnelled ${request.headers.host}${request.url}`);
    if (request.headers["proxy-authorization"] !== login) return response.writeHead(407).end();

    seen.push(request.url);
    const location = new URL(request.url).searchParams.get("to");
    response.writeHead(location ? 302 : 200, location ? { location } : {}).write(`${request.method} ${request.url} `);
    request.pipe(response);
  });
  server.on("connect", (request, client) => {
    if (request.headers["proxy-authorization"] !== login) return client.end("HTTP/1.1 407 No\r\n\r\n");
    seen.push(request.url);
    client.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    const inner = connect(new URL(origin).port, "127.0.0.1").on("error", () => {});
    client.pipe(inner).pipe(client);
  });
  return { seen, proxy: origin.replace("//", `//me:${encodeURIComponent(PASSWORD)}@`) };
}

/** A run with the real broker, sandbox and proxy. Only the names in `addresses` resolve. */
export async function openConversation({
  env: more = {},
  addresses = {},
  rules = [],
  network = false,
  ...options
} = {}) {
  const place = openPlace();
  const internet = await openInternet();
  const env = { ...cleanEnvironment(place), HTTP_PROXY: internet.proxy, ...more };
  const parsed = rules
    .map((rule) => rule.split(" "))
    .map(([decision, tool, ...match]) => ({ decision, tool, match: match.join(" ") || undefined }));
  writeFiles(place.home, { "config.json": JSON.stringify({ rules: parsed }) });

  const lookups = [];
  async function resolve(name) {
    lookups.push(name);
    return addresses[name] ?? Promise.reject(new Error(`${name} is not known`));
  }
  const sandbox = await openSandbox({ env, log, resolve, idleMs: options.idleMs });
  const jobs = new JobTable(log, () => {});
  const tools = [bashTool(sandbox, jobs), jobsTool(jobs), fetchTool({ env, version: "1", jobs, resolve })];
  const { store, run, waits, batch } = openRun(place, { tools, ...options });
  const id = run.conversationId;
  run.emit({ type: "conversation.changed", extra: { network } });

  onTestFinished(async () => {
    run.end({ outcome: "finished" });
    await jobs.close();
  });

  const call = async (name, args) => (await batch([{ name, args }]).submit(0, args)).content[0].text;
  const question = () => waitFor("a question", () => store.approvals.waiting(id)[0]);
  return {
    ...{ id, place, store, run, jobs, call, lookups, question, seen: internet.seen },
    bash: (command, args = {}) => call("bash", { command, ...args }),
    grant: (host) => store.grants.add({ conversationId: id }, `host ${host}`, host),
    async answer(answer) {
      const approval = await question();
      waits.answer(id, "approval", approval.id, answer);
      return approval.items[0];
    },
    contacts() {
      run.flush();
      return sumContacts(store.events.ofTypes(id, ["hosts.contacted"]).flatMap(({ contacts }) => contacts));
    },
  };
}
