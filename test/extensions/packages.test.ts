import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test, vi } from "vitest";
import { findOnPath } from "../../src/host/sandbox/programs.ts";
import { type AppOptions, startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { call, read, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { serve } from "../sandbox/place.ts";
import { skillFile } from "../trust/place.ts";
import { extension, notices, open, turn } from "./bench.ts";
import { startMirror } from "./mirror.ts";

vi.setConfig({ testTimeout: 600_000 });

const PACKAGES = [
  "pi-web-access@0.48.0",
  "pi-subagents@0.88.1",
  "@aliou/pi-processes@0.12.0",
  "pi-markdown-preview@0.16.0",
  "pi-mcp-adapter@2.36.0",
  "pi-prompt-template-model@0.12.2",
];

/** The built product, for a person whose npm uses a mirror on loopback. */
async function startPerson(options: AppOptions = {}) {
  const registry = await startMirror("pi-packages", PACKAGES);
  const app = await startApp({ ...options, env: { PATH: process.env.PATH, ...options.env } });
  writeFiles(app.userHome, { ".npmrc": `registry=${registry}\nupdate-notifier=false\n` });

  function extensions(...args: string[]) {
    const command = app.spawn(["extensions", ...args]);
    return waitFor(
      () => command.text,
      () => command.result,
      300_000,
    );
  }

  return Object.assign(app, {
    extensions,
    piFolder: join(app.home, "addons/extensions/home/.pi/agent"),
    lastResult: () => app.model.requests.at(-1).toolResults.at(-1),
    async add(name: string) {
      const { code, stdout, stderr } = await extensions("add", name);
      expect(code, stdout + stderr).toBe(0);
      return stdout;
    },
  });
}

async function talk(app, id, text) {
  const ended = await turn(app, id, text);
  expect(ended.conversation.state.lastOutcome, notices(ended).join("\n")).toBe("finished");
  return ended;
}

test("pi-web-access searches and reads a page, on the hosts that rules allow", async () => {
  const article = `<html><title>Tides</title><body><article><h1>Tides</h1>${"<p>High water is at six, and the ferry leaves soon after.</p>".repeat(20)}</article></body></html>`;
  const site = await serve(({ url, headers }, reply) => {
    const results = [{ title: "Tide tables", url: `http://${headers.host}/tides`, content: "When the water is high" }];
    reply.setHeader("content-type", url.startsWith("/search") ? "application/json" : "text/html");
    reply.end(url.startsWith("/search") ? JSON.stringify({ results }) : article);
  });
  const other = await serve((_request, reply) => reply.end(article));
  const rules = [
    { tool: "host", match: new URL(site.url).host, decision: "allow" },
    { tool: "host", match: new URL(other.url).host, decision: "deny" },
  ];
  await using app = await startPerson({ config: { rules } });
  expect(await app.add("pi-web-access")).toContain("web_search");
  const settings = { provider: "searxng", searxngBaseUrl: site.url, ssrf: { allowRanges: ["127.0.0.1/32"] } };
  writeFiles(app.piFolder, { "web-search.json": JSON.stringify(settings) });

  const id = await open(app);
  app.model.append(call("web_search", { query: "tides" }), say("Found"));
  await talk(app, id, "Search");
  expect(app.lastResult()).toContain("Tide tables");

  app.model.append(call("fetch_content", { url: `${site.url}/tides` }), say("Read"));
  await talk(app, id, "Read it");
  expect(app.lastResult()).toContain("High water is at six");

  app.model.append(call("fetch_content", { url: other.url }), say("No"));
  await talk(app, id, "And the other");
  expect(other.requests).toEqual([]);
});

test("pi-subagents has a child read the workspace and report", async () => {
  await using app = await startPerson({ files: { "notes.txt": "The port is 4711" } });
  expect(await app.add("npm:pi-subagents")).toContain("subagent");

  app.model.append(
    call("subagent", { agent: "scout", task: "Find the port" }),
    read("notes.txt"),
    (request) => say(`Scout says: ${request.toolResults.at(-1)}`),
    say("Done"),
  );
  await talk(app, await open(app), "Delegate");
  expect(app.lastResult()).toContain("Scout says: The port is 4711");
});

test("pi-processes starts a program that lasts between turns, and cannot write the workspace", async () => {
  await using app = await startPerson({ files: { "notes.txt": "ready" } });
  expect(await app.add("@aliou/pi-processes")).toContain("skills: pi-processes");

  const id = await open(app);
  const command = "cat notes.txt; touch made; echo over; sleep 600";
  app.model.append(call("process", { action: "start", name: "server", command }), say("Started"));
  await talk(app, id, "Start it");
  const [process] = /proc_\w+/.exec(app.lastResult());

  await expect
    .poll(async () => {
      app.model.append(call("process", { action: "output", id: process }), say("Seen"));
      await talk(app, id, "Look");
      return app.lastResult();
    })
    .toMatch(/ready.*over.*Read-only file system/s);
  expect(app.exists("made")).toBe(false);

  app.model.append(read(/(?<=stdout=)\S+/.exec(app.lastResult())[0]), say("Read"));
  await talk(app, id, "Read its log");
  expect(app.lastResult()).toContain("readyover");

  app.model.append(read(/(?<=<location>)[^<]+/.exec(app.model.requests[0].system)[0]), say("Read"));
  await talk(app, id, "Read its skill");
  expect(app.lastResult()).toContain("name: pi-processes");

  app.model.append(call("process", { action: "stop", id: process }), say("Stopped"));
  await talk(app, id, "Stop it");
  expect(app.lastResult()).toMatch(/stopped|terminated/i);
});

test.skipIf(!findOnPath("pandoc", process.env))("pi-markdown-preview exports a file, given pandoc", async () => {
  await using app = await startPerson({ files: { "report.md": "# Tides\n\nHigh at **six**." } });
  await app.add("pi-markdown-preview");

  app.model.append(call("preview_export", { format: "html", source: "file", path: "report.md" }), say("Done"));
  await talk(app, await open(app), "Export");
  const [path] = /\/\S+\.html/.exec(app.lastResult());
  expect(readFileSync(path, "utf8")).toContain("<strong>six</strong>");

  const exporting = call("preview_export", {
    format: "html",
    source: "file",
    path: "report.md",
    outputPath: "out.html",
  });
  app.model.append(exporting, say("Failed"), exporting, say("Done"));
  const id = await open(app);
  expect(notices(await talk(app, id, "Export it here")).join()).toContain("Grant it more");
  await app.api.configureExtension({ body: { key: "pi-markdown-preview", config: { write: ["."] } as never } });
  await talk(app, id, "Again");
  expect(app.read("out.html")).toContain("<strong>six</strong>");
});

test("pi-mcp-adapter calls the tool of a folder's server, once the folder is trusted", async () => {
  const server = resolve("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
  await using app = await startPerson({
    config: { extensions: { "pi-mcp-adapter": { read: [resolve("node_modules")] } } },
  });
  await app.add("pi-mcp-adapter");
  app.write({ ".mcp.json": JSON.stringify({ mcpServers: { all: { command: "node", args: [server] } } }) });

  async function echo() {
    app.model.append(
      call("mcp", { connect: "all" }),
      call("mcp", { tool: "all_echo", args: { message: "hi" } }),
      say("Done"),
    );
    await talk(app, await open(app), "Echo");
    return app.lastResult();
  }
  expect(await echo()).toContain("not found");

  const offer = await app.api.getTrust({ query: { folder: app.workspace } });
  await app.api.answerTrust({ body: { folder: offer.folder, fingerprint: offer.fingerprint, trusted: true } });
  expect(await echo()).toContain("Echo: hi");
});

test("pi-prompt-template-model runs a template on its model with its skill, and changes back", async () => {
  await using app = await startPerson();
  await app.add("pi-prompt-template-model");
  writeFiles(app.home, {
    "prompts/deep.md": "---\ndescription: Think\nmodel: m2\nskill: tidy\n---\nThink about $@",
    "skills/tidy/SKILL.md": skillFile("tidy", "Sort by colour."),
  });

  const id = await open(app);
  app.model.append(say("Thought"), say("Hello"));
  await talk(app, id, "/deep socks");
  await talk(app, id, "Hi");
  expect(app.model.requests.map(({ model }) => model)).toEqual(["m2", "m1"]);
  expect(JSON.stringify(app.model.requests[0].body)).toMatch(
    /Sort by colour.*Think about socks|Think about socks.*Sort by colour/,
  );
});

test("the five that need no program load together, and none loses a name", async () => {
  await using app = await startPerson({ script: [say("Hello")] });
  for (const spec of PACKAGES.filter((spec) => !spec.includes("markdown"))) await app.add(spec);

  await talk(app, await open(app), "Hi");
  expect(app.model.requests[0].tools).toEqual(expect.arrayContaining(["process", "mcp", "subagent", "web_search"]));
  expect(app.model.requests[0].system).toContain("<name>pi-processes</name>");
  expect((await app.api.listExtensions()).conflicts).toEqual([]);
});

test("a package's install script is confined, and one that fails or cannot work says why", async () => {
  await using app = await startPerson();
  const manifest = (name, more) => JSON.stringify({ name, devDependencies: { gone: "workspace:*" }, ...more });
  const postinstall = `echo built > made; echo x > ${app.workspace}/escaped; cat ${app.home}/config.json > seen; true`;
  app.write({
    "a/package.json": manifest("a", { dependencies: { minimatch: "*" }, scripts: { postinstall, prepare: "exit 1" } }),
    "a/index.ts": `import { minimatch } from "minimatch"; ${extension('tool("m" + minimatch("a.md", "*.md"), () => 1)')}`,
    "b/package.json": manifest("b", { dependencies: { "not-there": "1" } }),
    "b/index.ts": "",
    "c/package.json": manifest("c", { peerDependencies: { "@earendil-works/pi-coding-agent": "^99" } }),
    "c/index.ts": extension(""),
    "footer.ts": extension('pi.on("session_start", (_event, ctx) => ctx.ui.setFooter(() => {}))'),
    "reader.ts": extension('tool("read", () => 1); tool("other", () => 1)'),
  });

  expect(await app.add("./a")).toContain("tools: mtrue");
  const installed = (name) => readFileSync(join(app.home, "extensions/a", name), "utf8");
  expect([installed("made"), installed("seen"), app.exists("escaped")]).toEqual(["built\n", "", false]);
  expect(installed("package.json")).toBe(app.read("a/package.json"));

  expect(await app.extensions("add", "./b")).toMatchObject({ code: 2, stderr: expect.stringContaining("not-there") });
  expect(await app.extensions("add", "no-such-package")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("404"),
  });
  expect(await app.extensions("add", "./c")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/broken.*needs Pi \^99/s),
  });
  expect(await app.extensions("add", "./a")).toMatchObject({ code: 2, stderr: expect.stringContaining("--replace") });

  expect(await app.add("footer.ts")).toMatch(/works in part.*shows none of that/s);
  expect(await app.add("reader.ts")).toMatch(/works in part.*Belay wins/s);

  for (const name of ["c", "footer", "reader.ts"]) await app.extensions("remove", name);
  expect(JSON.parse((await app.extensions("--json")).stdout).extensions).toMatchObject([{ name: "a", state: "on" }]);
  expect(existsSync(join(app.home, "extensions/b"))).toBe(false);
});
