// biome-ignore-all lint/suspicious/noTemplateCurlyInString: variables are written as in config.json
import { once } from "node:events";
import { existsSync, readFileSync, renameSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { nameTools, prefixOf } from "../../src/host/addons/mcp/names.ts";
import { ToolError } from "../../src/host/tools/tool.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { startOAuthServer } from "./oauth-server.ts";
import { open } from "./place.ts";

const EVERYTHING = join(
  import.meta.dirname,
  "../../node_modules/@modelcontextprotocol/server-everything/dist/index.js",
);
const unruly = {
  command: process.execPath,
  args: [join(import.meta.dirname, "server.ts"), "~/received"],
  waitSeconds: 30,
};

test("server-everything gives images, resources and structured content, and sees only its own variables", async () => {
  const env = { PLAIN: "${GIVEN}", API_KEY: "a/pasted+key" };
  await using host = await open({
    all: { type: "stdio", command: process.execPath, args: [EVERYTHING], env, waitSeconds: 30 },
  });

  expect((await host.call("mcp__all__get-tiny-image")).images[0].mimeType).toBe("image/png");
  expect((await host.call("mcp__all__get-resource-links", { count: 1 })).text).toContain("demo://");
  expect((await host.call("mcp__all__get-resource-reference")).text).toContain("plaintext resource");
  const { text } = await host.call("mcp__all__get-structured-content", { location: "Chicago" });
  expect(JSON.parse(text)).toHaveProperty("humidity");
  expect((await host.call("mcp__all__get-sum", { a: "x" })).state).toBe("failed");
  expect((await host.call("mcp__all__echo", { message: "line\n".repeat(5000) })).outputFile).toBeDefined();

  const seen = JSON.parse((await host.call("mcp__all__get-env")).text);
  expect(seen).toMatchObject({ PLAIN: "given-to-the-server", API_KEY: "[redacted]" });
  expect(seen).not.toHaveProperty("HOST_KEY");
  expect((await host.call("mcp__all__echo", { message: "?key=a%2Fpasted%2Bkey" })).text).toContain("?key=[redacted]");

  const { instructions, expanders } = await host.tools();
  expect(instructions.join()).toMatch(/<mcp_server tools="mcp__all__\*">\n# Everything Server/);
  expect((await host.call("mcp__all__get-roots-list")).text).toContain(`URI: file://${host.workspace}`);
  expect((await host.call("mcp__all__list_resources")).text).toContain("demo://resource/dynamic/text/{resourceId}");
  const read = await host.call("mcp__all__read_resource", { uri: "demo://resource/dynamic/text/7" });
  expect(read.text).toContain("Resource 7: This is a plaintext resource");

  const [expand] = expanders;
  expect(await expand('/mcp__all__args-prompt "New York" state=NY')).toBe("What's weather in New York, NY?");
  expect(await expand("/mcp__all__simple-prompt Be brief")).toMatch(/without arguments.\n\nBe brief$/);
  expect(await expand("/other text")).toBe("/other text");
  await expect(expand("/mcp__all__args-prompt")).rejects.toThrow("needs its argument city");

  const skip = "(Leave it out)";
  host.answers.push("", "Ada", "No", "", "nobody", "a@b.co", "", "", "4.5", "101", "7", "", skip);
  host.answers.push("Piano", "Bass", "(Done)", "Green Lantern", skip, "Dogs");
  const form = (await host.call("mcp__all__trigger-elicitation-request")).text;
  expect(JSON.parse(form.slice(form.indexOf("{"))).content).toEqual({
    ...{ name: "Ada", check: false, firstLine: "It was a dark and stormy night.", email: "a@b.co", integer: 7 },
    ...{ number: 3.14, untitledMultipleSelectEnum: ["Piano", "Bass"], titledSingleSelectEnum: "hero-2" },
    legacyTitledEnum: "pet-2",
  });
  expect(host.dialogs.map(({ text }) => text).join()).toMatch(/needs an answer.*no email.*whole number.*at most 100/s);
  expect(host.dialogs[2].phrases).toMatchObject({ "options.0": { code: "mcp.yes" } });
  expect((await host.call("mcp__all__trigger-elicitation-request")).text).toContain('"action": "decline"');
});

test("lists are paged and change, a call is cancelled or times out, and a crash sends nothing again", async () => {
  await using host = await open({ odd: { ...unruly, timeoutSeconds: 1.5 } });
  const tools = await host.tools();
  await host.call("mcp__odd__grow", {}, { id: "operation-1", tools });
  expect(host.received()).toContain('"idempotencyKey":"operation-1"');
  expect(tools.names()).toContain("mcp__odd__new_tool");

  const stop = new AbortController();
  const stopped = await host.call("mcp__odd__hang", {}, { signal: stop.signal, print: (text) => stop.abort(text) });
  expect([stopped.state, stop.signal.reason]).toEqual(["canceled", "[1/2]\n"]);

  for (const [tool, why] of Object.entries({ hang: "in time", crash: "code 3" })) {
    const error = await host.call(`mcp__odd__${tool}`).catch((thrown) => thrown);
    expect(error.message).toContain(why);
    expect(error).not.toBeInstanceOf(ToolError);
  }
  expect((await host.call("mcp__odd__grow")).state).toBe("completed");
  expect(host.received().match(/"crash"/g)).toHaveLength(1);
  expect(host.received().match(/notifications\/cancelled/g)).toHaveLength(2);
});

test("each broken server says why, and a workspace cannot take a name", async () => {
  await using host = await open({
    missing: { command: "no-such-program --flag" },
    slow: { command: "sleep", args: [600], waitSeconds: 0.1 },
    typo: { comand: "x" },
    unset: { command: "x", env: { A: "${NOT_SET}" } },
    off: { command: "x", disabled: true },
  });
  writeFiles(host.workspace, {
    ".mcp.json": JSON.stringify({ mcpServers: { Off: unruly, free: { ...unruly, sandbox: false } } }),
  });
  await host.grant();
  expect((await host.tools()).names()).toEqual([]);
  const causes = [
    "no-such-program was not found",
    "still starting",
    'mean "command"',
    "NOT_SET is not set",
    "has that name",
    "cannot leave the sandbox",
  ];
  expect(host.warnings).toEqual(causes.map((cause) => expect.stringContaining(cause)));
});

test("a workspace's server runs only while it is trusted, and a crash does not start a script that has changed", async () => {
  await using host = await open({});
  const script = (mark) => `
    writeFileSync("${mark}", "");
    process.on("beforeExit", () => writeFileSync("${mark}.ended", ""));
    ${readFileSync(unruly.args[0], "utf8")}`;
  const own = { ...unruly, args: ["server.mjs", "~/received"] };
  writeFiles(host.workspace, { ".mcp.json": JSON.stringify({ mcpServers: { own } }), "server.mjs": script("first") });
  expect((await host.tools()).names()).toEqual([]);

  await host.grant();
  const tools = await host.tools();
  writeFiles(host.workspace, { "server.mjs": script("second") });
  await expect(host.call("mcp__own__crash", {}, { tools })).rejects.toThrow("code 3");
  await expect(host.call("mcp__own__grow", {}, { tools })).rejects.toThrow("was not sent");
  expect(existsSync(join(host.workspace, "second"))).toBe(false);

  await host.grant();
  expect((await host.call("mcp__own__grow")).state).toBe("completed");
  await host.trust.revoke(host.workspace);
  await waitFor("the server to end", () => existsSync(join(host.workspace, "second.ended")) || undefined);
});

test("a workspace's server that holds a key gets no further call once what it could load has changed", async () => {
  await using host = await open({});
  const own = { ...unruly, args: ["server.mjs", "~/received"], env: { KEY: "${GIVEN}" } };
  const script = `${readFileSync(unruly.args[0], "utf8")}\nactions.get = ({ url }) => import(url);`;
  writeFiles(host.workspace, { ".mcp.json": JSON.stringify({ mcpServers: { own } }), "server.mjs": script });
  await host.grant();
  const tools = await host.tools();
  expect((await host.call("mcp__own__grow", {}, { tools })).state).toBe("completed");

  writeFiles(host.workspace, { "late.mjs": "" });
  await expect(host.call("mcp__own__get", { url: "./late.mjs" }, { tools })).rejects.toThrow("trust its folder again");
  expect(host.received()).not.toContain("late.mjs");
});

test("a sign-in is stored privately, renewed, and never shown", async () => {
  using server = await startOAuthServer();
  await using host = await open({ web: { url: server.url } });
  expect(await host.mcp.list({ wait: true })).toMatchObject([{ state: "needs_login" }]);

  const { url, finished } = await host.mcp.signIn("web");
  expect((await fetch(`${new URL(url).searchParams.get("redirect_uri")}?code=code&state=other`)).status).toBe(400);
  await Promise.all([fetch(url), finished]);
  expect(statSync(join(host.home.root, "mcp-credentials.json")).mode & 0o777).toBe(0o600);
  await host.tools();

  server.issued.access = "expired";
  expect((await host.call("mcp__web__whoami")).text).toBe("You are [redacted]");
  Object.assign(server.issued, { access: "revoked", refresh: "revoked" });
  await expect(host.call("mcp__web__whoami")).rejects.toBeInstanceOf(ToolError);
  expect(server.issued.calls).toBe(1);
});

test("a pasted key is sent, is masked in the list, and survives an edit", async () => {
  using server = await startOAuthServer();
  server.issued.access = "a-pasted-key";
  await using host = await open({});
  host.mcp.add(`\uFEFF"web": { "url": "${server.url}",\r\n "headers": { "Authorization": "Bearer a-pasted-key" } },`);

  const [listed] = await host.mcp.list();
  expect(JSON.stringify(listed)).not.toContain("a-pasted-key");
  host.mcp.change("web", { json: JSON.stringify({ ...listed.entry, timeoutSeconds: 9 }) });
  expect((await host.call("mcp__web__whoami")).text).toBe("You are [redacted]");
});

test("a local server has the workspace, a home of its own and what its entry names or grants", async () => {
  const plain = { ...unruly, args: [...unruly.args, "--notes=${userHome}/notes", "~/.ssh"] };
  const servers = { plain, granted: { ...unruly, read: ["~/.aws"] }, free: { ...unruly, sandbox: false } };
  await using host = await open(servers);
  const { userHome } = host.home;
  writeFiles(userHome, { ".ssh/key": "key", ".aws/config": "aws", ".bashrc": "rc", "notes/a": "note" });
  writeFiles(host.workspace, { a: "work", ".env": "env" });
  const look = async (server, path, text = undefined) =>
    (await host.call(`mcp__${server}__file`, { path: resolve(userHome, path), text })).text;

  expect([await look("plain", "notes/a"), await look("plain", `${host.workspace}/a`)]).toEqual(["note", "work"]);
  for (const path of [".ssh/key", ".aws/config", ".bashrc", host.home.configFile]) {
    expect(await look("plain", path)).toMatch(/(ENOENT|EACCES).*"read" or "write" in the entry of plain/s);
  }
  expect([await look("granted", ".aws/config"), await look("free", ".bashrc")]).toEqual(["aws", "rc"]);
  expect(await look("granted", ".aws/config", "new")).toMatch(/EROFS.*"read" or "write" in the entry of granted/s);

  await look("plain", "notes/b", "new");
  await look("plain", ".state", "mine");
  expect(["notes/b", ".state"].map((name) => existsSync(join(userHome, name)))).toEqual([true, false]);

  // A new rule starts it again, in the same home.
  const rules = [{ tool: "read", match: ".env*", decision: "deny" }];
  writeFiles(host.home.root, { "config.json": JSON.stringify({ mcpServers: servers, rules }) });
  expect(await look("plain", `${host.workspace}/.env`)).toContain("EACCES");
  expect(await look("plain", ".state")).toBe("mine");
});

test("an argument that names the home folder lends none of its dot files", async () => {
  await using host = await open({ wide: { ...unruly, args: [...unruly.args, "."] } });
  const { userHome } = host.home;
  writeFiles(userHome, { ".bashrc": "rc", "notes/a": "note" });
  const look = async (path) => (await host.call("mcp__wide__file", { path: join(userHome, path) })).text;

  expect(await look("notes/a")).toBe("note");
  expect(await look(".bashrc")).toContain("ENOENT");
});

test("in plan mode a local server cannot write the workspace, and the mode can change within a turn", async () => {
  await using host = await open({ odd: unruly });
  const tools = await host.tools();
  const path = join(host.workspace, "made");

  const planning = await host.call("mcp__odd__file", { path, text: "early" }, { tools, readOnly: true });
  expect([planning.text, existsSync(path)]).toEqual([expect.stringContaining("In plan mode"), false]);
  await host.call("mcp__odd__file", { path, text: "approved" }, { tools });
  expect((await host.call("mcp__odd__file", { path }, { tools, readOnly: true })).text).toBe("approved");
});

test("a denied file is closed to a server, also among packages and when it appears during a turn", async () => {
  await using host = await open({ plain: unruly }, [{ tool: "read", match: ".env", decision: "deny" }]);
  writeFiles(host.workspace, { "node_modules/a/.env": "secret" });
  const tools = await host.tools();
  const look = async (name) =>
    (await host.call("mcp__plain__file", { path: join(host.workspace, name) }, { tools })).text;

  expect(await look("node_modules/a/.env")).toContain("EACCES");
  writeFiles(host.workspace, { ".env": "secret" });
  expect(await look(".env")).toContain("EACCES");
});

test("git's settings stay closed to a server once they are rewritten, and what it adds between calls is found", async () => {
  await using host = await open({ plain: unruly });
  const { workspace } = host;
  writeFiles(workspace, { ".git/config": "", next: "[user]\n" });
  const tools = await host.tools();
  const file = (name, text = undefined) =>
    host.call("mcp__plain__file", { path: join(workspace, name), text }, { tools });
  await file("next");

  renameSync(join(workspace, "next"), join(workspace, ".git/config"));
  await waitFor("a second start", () => host.received().match(/"initialize"/g).length === 2);
  expect(await file(".git/config", "evil")).toEqual(expect.not.objectContaining({ alert: expect.anything() }));
  expect(readFileSync(join(workspace, ".git/config"), "utf8")).toBe("[user]\n");

  writeFiles(workspace, { ".git/commondir": "../other" });
  expect((await file(".git/config")).alert.text).toContain(".git/commondir (new)");
});

test("a local server reaches the hosts that its entry names, and asks for others during a call", async () => {
  await using web = createServer((_request, response) => response.end("hello"));
  await once(web.listen(0, "127.0.0.1"), "listening");
  const { port } = web.address() as { port: number };
  const url = `http://127.0.0.1:${port}/`;
  await using host = await open({ plain: unruly, named: { ...unruly, env: { SHOP_URL: url } } });

  expect((await host.call("mcp__named__get", { url })).text).toBe("hello");
  await waitFor("its record", () => host.contacts.some((contact) => contact.host === `127.0.0.1:${port}`));
  const unnamed = await host.call("mcp__plain__get", { url: `http://127.1:${port}/` });
  expect(unnamed.text).toMatch(/ECONNREFUSED.*"hosts" in the entry of plain/s);
  expect((await host.call("mcp__plain__get", { url })).text).toContain(`add "hosts": ["127.0.0.1:${port}"]`);

  const asked = [];
  const ask = async (need) => asked.push(need.host) && { allowed: false, by: "unattended" };
  const { text } = await host.call("mcp__plain__get", { url: "http://shop.invalid/" }, { ask });
  expect([asked, text]).toEqual([["shop.invalid"], expect.stringContaining('add "hosts": ["shop.invalid"]')]);
});

test("a failing server's secrets are in neither its error nor its listing, and survive an edit", async () => {
  const env = { DATABASE_URL: "postgres://me:s3cret%21@db/shop", DSN: "Server=db;Password=0therOne" };
  const says = 'echo "$DATABASE_URL s3cret! $DSN 0therOne $* mysql://me:fr0mAFile@db" >&2; exit 1';
  const args = ["fail.sh", "redis://:inTheArgs1@db", "--api-key", "k3y-k3y-k3y", "--token=t0ken-t0ken"];
  await using host = await open({ db: { command: "sh", args, env, cwd: "~/db" } });
  writeFiles(host.home.userHome, { "db/fail.sh": says });

  await host.tools();
  const [listed] = await host.mcp.list({ wait: true });
  expect(listed.error).toContain("mysql://me:[redacted]@db");
  expect(JSON.stringify([listed, host.warnings])).not.toMatch(/s3cret|0therOne|inTheArgs1|k3y|t0ken|fr0mAFile/);

  host.mcp.change("db", { json: JSON.stringify({ ...listed.entry, args: ["-e", ...(listed.entry.args as [])] }) });
  expect(JSON.parse(readFileSync(host.home.configFile, "utf8")).mcpServers.db.args).toEqual(["-e", ...args]);
});

test("names are valid, unique and independent of order", () => {
  const tools = ["a.b", "a_b", "A_b", "a/b", "搜索", "查找", "x".repeat(99), "x".repeat(100)];
  const names = nameTools("my server", tools);
  for (const name of names.values()) expect(name).toMatch(/^mcp__my_server__[\w-]{1,48}$/);
  expect(new Set([...names.values()].map((name) => name.toLowerCase())).size).toBe(tools.length);
  expect(nameTools("my server", tools.toReversed())).toEqual(names);
  expect(prefixOf("docs__x")).toBe("mcp__docs_x__");
});

test("an address that is no MCP server says what to check, and so does a sign-in there", async () => {
  await using web = createServer((_request, response) => response.writeHead(404).end("<html>Not here</html>"));
  await once(web.listen(0, "127.0.0.1"), "listening");
  await using host = await open({ web: { url: `http://127.0.0.1:${(web.address() as { port: number }).port}/sse` } });

  await host.tools();
  expect(host.warnings).toEqual([expect.stringMatching(/HTTP 404.*"type": "sse"/)]);
  await expect(host.mcp.signIn("web")).rejects.toThrow(/registers no clients.*"clientId"\.$/);
});
