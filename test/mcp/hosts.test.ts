import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ownFolders } from "../../src/host/addons/mcp/boundary.ts";
import { ServerHosts } from "../../src/host/addons/mcp/hosts.ts";
import { startApp } from "../../src/testkit/app.ts";
import { makeFolders } from "../../src/testkit/folders.ts";
import { bash, call, say } from "../../src/testkit/model-server/script.ts";
import { serve } from "../sandbox/place.ts";

const own = { command: process.execPath, args: [join(import.meta.dirname, "server.ts"), "received"], waitSeconds: 60 };
const get = (url) => call("mcp__own__get", { url });

test("a server reaches its conversation's job, asks for a service that a call names, and each contact is recorded", async () => {
  const service = await serve((_request, response) => response.setHeader("connection", "close").end("the service"));
  const { host } = new URL(service.url);
  const job = `node -e 'http.createServer((_, reply) => reply.setHeader("connection", "close").end("the job")).listen(3000, () => console.log("up"))'`;
  await using app = await startApp({
    config: { mcpServers: { own } },
    script: [
      ...[bash(job, { background: true }), bash("until curl -s localhost:3000; do sleep 0.05; done")],
      ...[get("http://localhost:3000/"), get(service.url), say("Done")],
      ...[get("http://localhost:3000/"), get(service.url), say("Done")],
    ],
  });

  async function converse(choice) {
    const conversationId = await app.start("Go", { mode: "yolo" });
    const approval = await app.waitForApproval(conversationId);
    expect(approval.items).toMatchObject([{ tool: "mcp__own__get", wants: host }]);
    await app.answer(approval, choice);
    await app.waitForEnd(conversationId);
    const contacts = await app.api.listHosts({ params: { conversationId } });
    return [app.model.requests.at(-1).toolResults.slice(-2), contacts.find((contact) => contact.host === host)];
  }

  expect(await converse("once")).toMatchObject([["the job", "the service"], { connections: 1, refused: 0 }]);
  // The second conversation shares the server, but neither the job nor the answer.
  expect(await converse("deny")).toMatchObject([
    [expect.stringContaining("ECONNREFUSED"), expect.stringContaining("The person refused")],
    { connections: 0, refused: 1 },
  ]);
  const [{ hosts }] = await app.api.listMcpServers({ query: {} });
  expect([hosts.at(-1), service.requests]).toMatchObject([{ host, connections: 1, refused: 1 }, ["/"]]);
});

test("nobody is asked about a browser's own upkeep, and between calls a server has what its turn has", async () => {
  const parts = { home: {}, settings: { current: () => ({ rules: [] }) }, trust: { denials: () => [] } };
  const server = { hosts: [], args: [], env: {} };
  const hosts = new ServerHosts(server as never, parts as never, { folders: [], readOnly: false });
  const { judge } = hosts.gate({ folders: [] } as never);
  const askers = [];
  const decide = async (_need, asker) => askers.push(asker) && { allowed: true, by: "always" };
  const user = { run: { ending: undefined }, hosts: { decide } };
  hosts.workFor(user as never);

  expect(await judge({ host: "update.googleapis.com" })).toContain("No rule allows it");
  expect(await judge({ host: "shop.invalid" })).toBeUndefined();
  user.run.ending = "completed";
  expect(await judge({ host: "shop.invalid" })).toContain("nobody could be asked");
  expect([askers, hosts.takeRefused()]).toEqual([[undefined], ["shop.invalid"]]);
});

test("a package that starts gets only its registry, and beside a conversation's files only its mirror", async () => {
  const { root } = makeFolders();
  onTestFinished(() => rmSync(root, { recursive: true }));
  const parts = {
    home: { userHome: "/me", root },
    settings: { current: () => ({ rules: [] }) },
    trust: { denials: () => [] },
  };
  const server = { name: "db", command: "npx", args: ["db"], cwd: "/me", installs: true, hosts: [], env: {} };
  const askers = [];
  const decide = async (_need, asker) => askers.push(asker) && { allowed: false, by: "unattended" };

  function start(folders, command = "npx", name = "db") {
    mkdirSync(ownFolders(parts.home as never, { name }).root, { recursive: true });
    const hosts = new ServerHosts({ ...server, command, name } as never, parts as never, { folders, readOnly: false });
    hosts.starting = true;
    hosts.workFor({ run: {}, hosts: { decide } } as never);
    return hosts.gate({ folders } as never).judge;
  }

  expect(await start(["/me/work"])({ host: "mirror.invalid", mirror: true })).toBeUndefined();
  expect(await start(["/me/work"])({ host: "shop.invalid" })).toContain("nobody could be asked");
  expect(askers.map(String)).toEqual(["The MCP server db"]);

  // Each is a new start, as a package that is already fetched would have.
  async function reached(command, name, hosts) {
    const allowed = [];
    for (const host of hosts) if (!(await start([], command, name)({ host: `${host}.invalid` }))) allowed.push(host);
    return allowed;
  }
  expect(await reached("npx", "db", ["shop"])).toEqual([]);
  expect(await reached("npx", "new", ["registry", "shop", "registry"])).toEqual(["registry", "registry"]);
  expect(await reached("uvx", "new", ["index", "files", "shop"])).toEqual(["index", "files"]);
  expect(await start(["/me/work"], "npx", "new")({ host: "registry.invalid" })).toContain("nobody could be asked");
});
