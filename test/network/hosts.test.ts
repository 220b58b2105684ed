import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readlinkSync } from "node:fs";
import { createServer } from "node:net";
import { dirname } from "node:path";
import { Duplex, PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import { connect as connectTls } from "node:tls";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { attempt } from "../../src/host/sandbox/inspect.ts";
import { RequestFilter } from "../../src/host/sandbox/network/plain-http.ts";
import { pipeIfAllowed } from "../../src/host/sandbox/network/server-name.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { serve } from "../sandbox/place.ts";
import { openConversation, PASSWORD } from "./bench.ts";

const SERVER = `node -e 'http.createServer((_, reply) => reply.end("own")).listen(0, "127.0.0.1", () => console.log("up"))'`;

async function openService(body = "service") {
  const { url, requests } = await serve((_, reply) => reply.end(body));
  return { url, requests, host: new URL(url).host, port: new URL(url).port };
}

/** An older Node, as the machine may have, ignores the proxy. */
const WITH_THIS_NODE = `${dirname(process.execPath)}:${process.env.PATH}`;

test("a new host waits for one answer, however many connections want it, and the timeout stands still", async () => {
  const { bash, question, answer, seen, lookups, contacts, store } = await openConversation({ attended: true });
  const both = bash("curl -s http://a.test/one & curl -sp http://a.test/two; wait", { timeout: 2 });

  await question();
  await delay(2100);
  expect([seen, lookups]).toEqual([[], []]);
  expect(await answer({ choice: "always", for: "folder" })).toMatchObject({ wants: "a.test" });
  expect(await both).toMatch(/^(?=.*GET http:\/\/a.test\/one)(?=.*tunnelled a.test\/two)[^[]*$/);

  expect(await bash("curl -s -d body http://a.test/a/../b --path-as-is")).toBe("POST http://a.test/a/../b body");
  expect(store.grants.list()).toMatchObject([{ key: "host a.test:443", conversationId: null }]);
  const [contact] = contacts();
  expect(contact).toMatchObject({ host: "a.test", connections: 3, refused: 0 });
  expect(Math.min(contact.sentBytes, contact.receivedBytes)).toBeGreaterThan(200);
});

test("once is for one command, a refusal reaches the model, and a question outlasts a program that gives up", async () => {
  const { bash, answer, seen, question } = await openConversation({ attended: true });
  const [twice] = await Promise.all([bash("curl -s a.test; curl -s a.test"), answer({ choice: "once" })]);
  expect(twice).toBe("GET http://a.test/ GET http://a.test/ ");

  const [refused] = await Promise.all([bash("curl -fs a.test"), answer({ choice: "deny", reason: "Not that one" })]);
  expect(refused).toContain("The person refused the connection to a.test and said: Not that one");
  expect(seen).toHaveLength(2);

  const impatient = bash("curl -s -m 0.3 b.test");
  await question();
  await delay(600);
  await answer({ choice: "always" });
  expect(await impatient).toMatch(/Exit code 28.*run it again/s);
});

test("with nobody to ask, a host fails at once and the result names it with its grant", async () => {
  const { bash, seen, lookups, contacts } = await openConversation({ env: { PATH: WITH_THIS_NODE } });
  const text = await bash(`curl -s https://a.test:8443; node -e 'fetch("https://b.test").catch(() => {})'`);

  expect(text).toMatch(/--allow-host a\.test:8443.*--allow-host b\.test,/s);
  expect([seen, lookups]).toEqual([[], []]);
  expect(contacts()).toMatchObject([{ host: "a.test:8443", connections: 0, refused: 1 }, { host: "b.test" }]);
});

test("a refused service of this machine answers with an error that no client retries", async () => {
  const { url, requests } = await openService();
  const { bash } = await openConversation();

  expect(await bash(`curl -s -o /dev/null -w '%{http_code}' ${url}`)).toMatch(/^403\n.*--allow-host/s);
  expect(requests).toEqual([]);
});

test("a denied range of public addresses is not reached by a name", async () => {
  const addresses = { "in.test": ["198.51.100.1", "203.0.113.7"], "out.test": ["198.51.100.1"] };
  const { bash, call } = await openConversation({ network: true, addresses, rules: ["deny host 203.0.113.0/24"] });

  expect(await bash("curl -s out.test")).toMatch(/^GET http:\/\/out.test/);
  expect(await bash("curl -fs in.test")).toContain("deny host 203.0.113.0/24");
  expect(await call("fetch", { url: "http://in.test" })).toContain("deny host 203.0.113.0/24");
});

test("the switch opens public hosts, and this machine only where its address is named", async () => {
  const { url, port, host, requests } = await openService();
  const addresses = { "inward.test": ["127.0.0.1"] };
  const rules = ["deny host bad.test", "allow host inward.test", "allow host *"];
  const { bash, call, grant, lookups } = await openConversation({ network: true, addresses, rules });
  const ways = [
    `curl -s ${url}`,
    `curl -s --noproxy '' http://0x7f.1:${port}`,
    `curl -sp --noproxy '' 'http://[::ffff:127.0.0.1]:${port}'`,
    `curl -s http://inward.test:${port}`,
    `curl -sp http://inward.test:${port}`,
  ];

  expect(await bash("curl -s a.test; curl -fs bad.test")).toMatch(/^GET http:\/\/a.test.*deny host bad.test/s);
  for (const way of ways) expect(await bash(way), way).toMatch(/must be named.*--allow-host/);
  expect(await call("fetch", { url })).toContain("Not run");
  expect(await call("fetch", { url: `http://inward.test:${port}` })).toContain(`--allow-host ${host}`);
  expect(await call("fetch", { url: `http://a.test/?to=http://inward.test:${port}` })).toContain("was not followed");
  expect(requests).toEqual([]);

  grant(`localhost:${port}`);
  lookups.length = 0;
  expect(await bash(`curl -s ${url}; curl -s inward.test:${port}`)).toBe("serviceservice");
  expect(await call("fetch", { url: `http://inward.test:${port}` })).toBe("service");
  // Each connection went to the address that was checked, and not to a second answer.
  expect(lookups).toEqual(["inward.test", "inward.test"]);
});

test("a service of this machine is asked about by its port, and spoken to in any protocol", async () => {
  const content = randomBytes(6 << 20);
  const server = createServer({ allowHalfOpen: true }, (socket) => socket.end(content)).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const { port } = server.address();
  const { bash, answer, place, contacts } = await openConversation({ attended: true });
  writeFiles(place.workspace, { content, "get.sh": `cat < /dev/tcp/127.0.0.1/${port} | (sleep 0.2; cmp - content)` });

  expect(await bash("bash get.sh")).toContain("--allow-host localhost:PORT");
  const [text, item] = await Promise.all([
    bash("bash get.sh", { hosts: [`localhost:${port}`] }),
    answer({ choice: "once" }),
  ]);
  expect([text, item.reasons.map(({ code }) => code)]).toEqual(["[No output]", expect.arrayContaining(["loopback"])]);
  expect(contacts()).toMatchObject([{ host: `localhost:${port}`, receivedBytes: content.length }]);
  expect(await bash("bash get.sh")).toContain("Connection refused");
});

test("plain downloads arrive whole at a slow reader, one after another and beside an upload", async () => {
  const content = randomBytes(6 << 20);
  const { url, requests } = await serve((request, reply) =>
    request.method === "GET" ? reply.end(content) : request.pipe(reply),
  );
  const { bash, place } = await openConversation({ rules: [`allow host ${url}`] });
  writeFiles(place.workspace, { content });

  const curl = "curl -sS --noproxy ''";
  const thrice = `{ ${curl} ${url}/a ${url}/b; ${curl} -T content ${url}/c; } | (sleep 0.2; cmp - <(cat content{,,}))`;
  expect([await bash(thrice), requests]).toEqual(["[No output]", ["/a", "/b", "/c"]]);
});

test("what one command may reach, a job beside it may not, and the job asks on a card of its own", async () => {
  const { bash, call, answer, jobs, id, place } = await openConversation({
    attended: true,
    rules: ["allow network curl"],
  });
  await bash("echo up; until [ -e go ]; do sleep 0.05; done; curl -s job.test", { background: true });
  expect(await bash("curl -s job.test")).toBe("GET http://job.test/ ");

  writeFiles(place.workspace, { go: "" });
  expect(await answer({ choice: "deny" })).toMatchObject({ tool: "connect", wants: "job.test" });
  const [job] = jobs.list(id);
  expect(await call("jobs", { action: "read", id: job.id, wait: "exit" })).toContain(
    "refused the connection to job.test",
  );
});

test.each([
  ["host", () => "once.test", `curl -s -x "$(cat proxy)" once.test`, "GET http://once.test/ "],
  ["service", (host: string) => host, `curl -s "$(cat address)"`, "service"],
])("a %s that a command was allowed once is asked about again for a job beside it", async (_, name, fetch, reply) => {
  const service = await openService();
  const host = name(service.host);
  const { bash, answer, place, seen } = await openConversation({ attended: true });
  writeFiles(place.workspace, { address: host });
  const until = (file: string) => `until [ -e ${file} ]; do sleep 0.02; done`;
  await bash(`echo up; ${until("go")}; ${fetch}; touch over`, { background: true });

  const command = bash(`curl -s ${host}; echo $HTTP_PROXY > proxy; touch go; ${until("over")}; curl -s ${host}`);
  expect(await answer({ choice: "once" })).toMatchObject({ tool: "bash" });
  expect(await answer({ choice: "deny" })).toMatchObject({ tool: "connect" });
  expect(await command).toBe(reply + reply);
  expect([...seen, ...service.requests]).toHaveLength(2);
});

test("a job's server is reached by later commands, fetch and the person, and by no other conversation", async () => {
  const [mine, other] = [await openConversation(), await openConversation()];
  const started = await mine.bash(SERVER, { background: true });
  const [{ id, ports }] = mine.jobs.list(mine.id);

  const [{ port, url }] = ports;
  expect([ports.length, new URL(url).port === String(port)]).toEqual([1, false]);
  expect(started).toContain(url);
  expect(await (await fetch(url)).text()).toBe("own");
  expect(await mine.call("fetch", { url: `http://localhost:${port}/` })).toBe("own");
  expect(await mine.bash(`curl -s localhost:${port}`)).toBe("own");
  expect(await other.bash(`curl -s localhost:${port}`)).toContain("Exit code 7");

  if (process.getuid?.() === 0) {
    const asNobody = promisify(execFile)("curl", ["-sq", "--noproxy", "*", url], { uid: 65534, cwd: "/" });
    await expect(asNobody).rejects.toMatchObject({ code: expect.toBeOneOf([52, 56]), stdout: "" });
  }

  await mine.jobs.stop(mine.id, id);
  await expect(fetch(url)).rejects.toThrow();
});

test("no password of a proxy or a mirror reaches a command, inside the sandbox or outside it", async () => {
  const env = { PIP_INDEX_URL: `http://me:${PASSWORD}@mirror.test/simple?key=${PASSWORD}` };
  const { bash, answer } = await openConversation({ env, network: true, attended: true });
  const look = 'test -n "$http_proxy" && curl -s a.test; env';

  const inside = await bash(`${look}; cat /proc/*/environ /proc/*/cmdline`);
  const [outside] = await Promise.all([bash(look, { outside: true }), answer({ choice: "once" })]);
  for (const text of [inside, outside]) {
    expect(text).toMatch(/^GET http:\/\/a.test.*PIP_INDEX_URL=http:\/\/mirror.test\/simple\n/s);
    expect(text).not.toContain("of-the-proxy");
  }
});

test("a SOCKS proxy of the person's gets its login, and NO_PROXY is heeded", async () => {
  const heard = [];
  const replies = [[5, 2], [1, 0], [5, 0, 0, 1, 0, 0, 0, 0, 0, 0], "HTTP/1.0 200 OK\r\n\r\nsocks"];
  const server = createServer((socket) =>
    socket.on("data", (data) => {
      heard.push(data.toString("latin1"));
      socket[heard.length < replies.length ? "write" : "end"](Buffer.from(replies[heard.length - 1]));
    }),
  ).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");

  const env = { HTTP_PROXY: `socks5h://me:pw@127.0.0.1:${server.address().port}`, NO_PROXY: "x.test, .direct.test" };
  const { bash } = await openConversation({ env, network: true });
  expect(await bash("curl -s a.test; curl -s a.direct.test")).toMatch(
    /^socksBelay could not reach a.direct.test: .*not known/,
  );
  expect(heard.slice(1, 3)).toEqual(["\x01\x02me\x02pw", "\x05\x01\x00\x03\x06a.test\x00\x50"]);
});

test("the network is set up for the first command that may use it, and goes when it is idle", async () => {
  const held = () =>
    readdirSync("/proc/self/fd").filter((fd) => attempt(() => readlinkSync(`/proc/self/fd/${fd}`))?.startsWith("net:"))
      .length;
  const before = held();
  const { bash } = await openConversation({ idleMs: 300, network: true });

  await bash("ls | grep 'a;b' 2>&1; echo $((1 + 2))");
  expect(held()).toBe(before);
  expect([await bash("echo $(curl -s a.test)"), held()]).toEqual(["GET http://a.test/\n", before + 1]);
  await waitFor("the namespace to be let go", () => held() === before);
  expect(await bash("curl -s a.test")).toBe("GET http://a.test/ ");
});

test("a tunnel to an allowed host does not open another site at its address", async () => {
  const { bash, grant, contacts } = await openConversation();
  grant("a.test");
  // The stand-in for the internet speaks no TLS, so a greeting that reaches it fails the handshake in another way.
  const greet = (name) => bash(`curl -sS -x "$HTTP_PROXY" --connect-to ${name}:443:a.test:443 https://${name}`);

  expect(await greet("a.test")).toMatch(/wrong version number/);
  expect(await greet("b.test")).toMatch(/access denied.*--allow-host b\.test/s);
  expect(contacts()).toContainEqual(expect.objectContaining({ host: "b.test", connections: 0, refused: 1 }));
  grant("b.test");
  expect(await greet("b.test")).toMatch(/wrong version number/);
});

test("plain HTTP in a tunnel cannot name another site either", async () => {
  const { bash, grant, contacts } = await openConversation();
  grant("a.test");
  const get = (name) => `-sp -x "$HTTP_PROXY" -H "Host: ${name}" -d body http://a.test/`;

  expect(await bash(`curl ${get("A.test:80")} --next ${get("b.test")}`)).toMatch(
    /^tunnelled A.test:80\/A request in this tunnel names a host that is not allowed.*--allow-host b\.test/s,
  );
  expect(contacts()).toContainEqual(expect.objectContaining({ host: "b.test", connections: 0, refused: 1 }));
  grant("b.test");
  expect(await bash(`curl ${get("b.test")}`)).toBe("tunnelled b.test/");
});

const head = (...fields) => ["POST / HTTP/1.1", "Host: a.test", ...fields, "", ""].join("\r\n");
const OTHER = "GET / HTTP/1.1\r\nhOsT:b.test\r\n\r\n";

test.each([
  ["a body", `${head(`Content-Length: ${OTHER.length}`)}${OTHER}${head()}`, ""],
  ["chunks", `${head("Transfer-Encoding: chunked")}1f;a\r\n${OTHER}\r\n0\r\nA: b\r\n\r\n\r\n`, OTHER],
  ["WebSocket", `${head("Upgrade: websocket")}\x81\x9f${OTHER}`, ""],
  ["an upgrade that the server passed over", head("Upgrade: websocket"), OTHER],
  ["a whole address", "", "GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n"],
  ["the oldest form", "", "GET http://b.test/\r\n"],
  ["two lengths", "", head("Content-Length: 1", "Transfer-Encoding: chunked")],
  ["a folded line", "", head(" b.test")],
  ["PostgreSQL", "\0\0\0\x08\x04\xd2\x16/", ""],
  ["Redis", "*1\r\n$4\r\nPING\r\n", ""],
  ["SSH", "SSH-2.0-OpenSSH_9.2 Debian\r\n\0\0", ""],
  ["a word with no end of line", "ruok", ""],
  ["HTTP/2", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0", ""],
])("a tunnel passes on just what is allowed of %s, whole or in pieces", async (_name, allowed, refused) => {
  const bytes = Buffer.from(allowed + refused, "latin1");
  for (const pieces of [[bytes], [...bytes].map((byte) => Buffer.from([byte]))]) {
    let passed = "";
    const filter = new RequestFilter(async (name) => name === "a.test");
    filter.on("data", (piece) => (passed += piece.toString("latin1")));
    const isRefused = await pipeline(pieces, filter).then(() => false, Boolean);

    // A first line goes ahead as it comes, all but its end.
    expect([isRefused, passed.slice(0, allowed.length)]).toEqual([refused !== "", allowed]);
    expect(passed.slice(allowed.length)).not.toContain("\n");
  }
});

test("a greeting that comes in pieces, and in several records, is still read", async () => {
  const sent = new PassThrough();
  const tls = connectTls({
    socket: Duplex.from({ readable: new PassThrough(), writable: sent }),
    servername: "B.test",
  });
  const [record] = await once(sent, "data");
  tls.on("error", () => {}).destroy();
  const records = [record.subarray(5, 7), record.subarray(7)].map((part) =>
    Buffer.concat([Buffer.from([22, 3, 1, part.length >> 8, part.length & 255]), part]),
  );

  const [client, server, asked] = [new PassThrough(), new PassThrough(), []];
  pipeIfAllowed(client as never, server as never, async (name) => asked.push(name) > 0);
  for (const byte of Buffer.concat(records)) client.write(Buffer.from([byte]));
  client.end();
  expect(await buffer(server)).toEqual(Buffer.concat(records));
  expect(asked).toEqual(["b.test"]);
});
