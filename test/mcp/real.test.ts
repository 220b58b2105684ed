// biome-ignore-all lint/suspicious/noTemplateCurlyInString: variables are written as in config.json
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findChromium } from "../../bin/launcher/chromium.js";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, say } from "../../src/testkit/model-server/script.ts";
import { serve } from "../sandbox/place.ts";
import { fetchPackages, startWithMirror } from "./mirror.ts";
import { open } from "./place.ts";

vi.setConfig({ testTimeout: 600_000 });

const reference = (name, ...args) => ({
  command: "npx",
  args: ["-y", `@modelcontextprotocol/server-${name}`, ...args],
});
const openPage = shareBrowser();
const has = (text) => expect.stringContaining(text);

test("the reference servers for Node install, work confined, and keep what they store", async () => {
  await using machine = await startWithMirror({ "readme.txt": "in the workspace" });
  const { userHome, workspace, url } = machine;
  const desktop = join(userHome, "Desktop");
  writeFiles(desktop, { "list.txt": "on the desktop" });
  mkdirSync(join(userHome, "diary"));
  machine.configure({
    filesystem: reference("filesystem", desktop),
    project: reference("filesystem", "${workspaceFolder}"),
    memory: reference("memory"),
    diary: { ...reference("memory"), env: { MEMORY_FILE_PATH: join(userHome, "diary/memory.jsonl") } },
    "sequential-thinking": reference("sequential-thinking"),
    everything: reference("everything"),
  });

  const entities = [{ name: "Rope", entityType: "gear", observations: ["60 m"] }];
  const thought = { thought: "First", thoughtNumber: 1, totalThoughts: 2, nextThoughtNeeded: true };
  const first = await machine.turn([
    call("mcp__filesystem__read_text_file", { path: join(desktop, "list.txt") }),
    call("mcp__filesystem__write_file", { path: join(workspace, "new.txt"), content: "written" }),
    call("mcp__memory__create_entities", { entities }),
    call("mcp__sequential-thinking__sequentialthinking", thought),
    call("mcp__everything__get-roots-list"),
    call("mcp__everything__read_resource", { uri: "demo://resource/dynamic/text/7" }),
    call("mcp__everything__trigger-long-running-operation", { duration: 0.2, steps: 2 }),
  ]);
  expect(first.code, first.stderr).toBe(0);
  expect(first.results).toEqual([
    "on the desktop",
    has("Successfully wrote"),
    has("Rope"),
    has('"thoughtHistoryLength": 1'),
    has(`file://${workspace}`),
    has("Resource 7"),
    has("completed"),
  ]);
  expect(machine.read("new.txt")).toBe("written");
  expect(first.request.system).toContain('<mcp_server tools="mcp__everything__*">');
  expect(first.hosts).toMatchObject([{ host: new URL(url).host, refused: 0 }]);
  expect(existsSync(join(userHome, ".npm"))).toBe(false);

  const text = "/mcp__everything__args-prompt Chamonix";
  const second = await machine.turn(
    [
      call("mcp__memory__read_graph"),
      call("mcp__diary__create_entities", { entities }),
      call("mcp__project__read_text_file", { path: "readme.txt" }),
    ],
    { text },
  );
  expect(second.results).toEqual([has("60 m"), has("Rope"), "in the workspace"]);
  expect(machine.read(join(userHome, "diary/memory.jsonl"))).toContain("60 m");
  expect(JSON.stringify(second.request.messages)).toContain("weather in Chamonix");
  expect(await machine.listed()).toMatchObject(
    Array(6).fill({ state: "ready", confined: true, hosts: [{ host: new URL(url).host }] }),
  );
});

test("the reference servers for Python start through uvx, and the hosts that they want are recorded", async () => {
  await using machine = await startWithMirror({ "a.txt": "one" });
  const { workspace, url, requests } = machine;
  await machine.person("git init -q");
  const site = await serve((request, reply) => {
    reply.writeHead(request.url === "/robots.txt" ? 404 : 200, { "content-type": "text/html" });
    reply.end("<html><body><article><h1>Knots</h1><p>Tie a figure of eight.</p></article></body></html>");
  });
  const { host } = new URL(site.url);
  machine.configure({
    time: { command: "uvx", args: ["mcp-server-time"] },
    git: { command: "uvx", args: ["mcp-server-git"] },
    // It refuses local addresses by itself.
    fetch: { command: "uvx", args: ["mcp-server-fetch", "--allow-private-ips"] },
  });

  const zones = { source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Tokyo" };
  const visit = call("mcp__fetch__fetch", { url: site.url });
  const first = await machine.turn([
    call("mcp__time__convert_time", zones),
    call("mcp__git__git_add", { repo_path: workspace, files: ["a.txt"] }),
    call("mcp__git__git_commit", { repo_path: workspace, message: "First" }),
    visit,
  ]);
  expect(first.results.slice(0, 3)).toEqual([has("T21:00:00+09:00"), has("staged"), has("committed")]);
  expect(await machine.person("git log --format='%s by %ae'")).toBe("First by a@example.test\n");
  expect(first.results[3]).toContain(`"hosts": ["${host}"]`);
  expect(first.hosts).toContainEqual(expect.objectContaining({ host, connections: 0, refused: 1 }));
  expect(site.requests).toEqual([]);

  requests.length = 0;
  const second = await machine.turn([visit], { flags: ["--allow-host", host, "--allow-host", new URL(url).host] });
  expect(requests.filter((path) => path.endsWith(".whl"))).toEqual([]);
  expect(second.results).toEqual([has("figure of eight")]);
  expect(second.hosts).toContainEqual(expect.objectContaining({ host, connections: 2, refused: 0 }));
});

test("Playwright's server browses a job's page, and its files land in the workspace", async ({ skip }) => {
  const chromium = findChromium();
  skip(!chromium, "Chromium is not installed");
  await using machine = await startWithMirror({
    "index.html": "<title>Shop</title><button onclick=\"this.textContent = 'Bought'\">Buy</button>",
  });

  // The browser looks for its updates on the job's server, so that it names no host elsewhere.
  const launchOptions = { args: ["--component-updater=url-source=http://localhost:3000/updates"] };
  writeFiles(machine.userHome, { "browser.json": JSON.stringify({ browser: { launchOptions } }) });

  // As outside Belay, it looks only for Google's Chrome, and that does not start its own sandbox as root.
  const env = {
    PLAYWRIGHT_MCP_CONFIG: join(machine.userHome, "browser.json"),
    ...(!existsSync("/opt/google/chrome/chrome") && { PLAYWRIGHT_MCP_EXECUTABLE_PATH: chromium }),
    ...(process.getuid() === 0 && { PLAYWRIGHT_MCP_SANDBOX: "false" }),
  };
  machine.configure({ playwright: { command: "npx", args: ["@playwright/mcp@latest"], env } });

  const browser = (name, args = {}) => call(`mcp__playwright__browser_${name}`, args);
  const turn = await machine.turn([
    bash("python3 -u -m http.server 3000", { background: true }),
    bash("until curl -so /dev/null localhost:3000; do sleep 0.1; done"),
    browser("navigate", { url: "http://localhost:3000/" }),
    browser("click", { target: "button" }),
    browser("snapshot"),
    browser("take_screenshot", { filename: "shop.png", scale: "css" }),
  ]);
  expect(turn.code, turn.stderr).toBe(0);
  expect(turn.results.slice(2, 5)).toEqual([has("Page Title: Shop"), expect.anything(), has('button "Bought"')]);
  expect(machine.readBytes("shop.png").subarray(1, 4).toString()).toBe("PNG");
  expect(turn.hosts.filter(({ refused }) => refused > 0)).toEqual([]);
});

test("in the page a block is pasted, its card lists its hosts, and its prompt and its question are used", async () => {
  await using machine = await startWithMirror();
  machine.model.append(call("mcp__everything__trigger-elicitation-request"), say("Done"));
  const mirror = new URL(machine.url).host;
  const address = await machine.serve([], {});
  await using page = await openPage(address.replace("/?", "/settings/mcp?"));

  await page.getByRole("radio", { name: "Paste a block" }).check();
  const block = JSON.stringify({ mcpServers: { everything: reference("everything") } });
  await page.getByLabel("The mcpServers block").fill(block);
  await page.getByRole("button", { name: "Add", exact: true }).click();
  const card = page.getByRole("listitem", { name: "everything" });
  await card.getByText("Ready").click({ timeout: 300_000 });
  await card.getByRole("region", { name: "Hosts" }).getByText(mirror).waitFor();

  await page.goto(address);
  const message = page.getByRole("textbox", { name: "Message" });
  await message.fill("/mcp__everything__args");
  await page.getByRole("option", { name: /args-prompt/ }).click();
  await message.pressSequentially("Chamonix");
  await message.press("Enter");
  await page.getByRole("button", { name: /^Allow once/ }).click();

  const question = page.getByRole("region", { name: "The MCP server everything asks" });
  await question.getByRole("textbox").fill("Ada");
  await question.getByRole("textbox").press("Enter");
  await question.getByText("(2/").waitFor();
  await question.getByRole("button", { name: "Cancel" }).click();

  const { messages, toolResults } = await machine.model.waitForRequest(2);
  expect([JSON.stringify(messages), toolResults]).toEqual([has("weather in Chamonix"), [has("declined")]]);
});

test("a server of the official SDK that has only the current revision works, as a program and over HTTP", async () => {
  const cwd = await fetchPackages();
  const script = join(import.meta.dirname, "current-server.ts");
  const web = spawn(process.execPath, [script, "http"], { cwd, env: {}, stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void web.kill());
  const url = `http://127.0.0.1:${Number((await once(web.stdout, "data"))[0])}/`;

  await using host = await open({ local: { command: process.execPath, args: [script], cwd }, web: { url } });
  const tools = await host.tools();
  expect(host.warnings).toEqual([]);
  expect(await host.mcp.list()).toMatchObject(Array(2).fill({ revision: "2026-07-28" }));
  expect(tools.instructions.join()).toContain("Greet before all else.");

  for (const name of ["local", "web"]) {
    host.answers.push("Ada");
    expect((await host.call(`mcp__${name}__greet`)).text).toBe(`Hello, Ada, in file://${host.workspace}`);
    expect((await host.call(`mcp__${name}__read_resource`, { uri: "notes://motto" })).text).toContain("Hold fast");
  }
  await host.call("mcp__local__grow");
  await expect.poll(() => tools.names()).toContain("mcp__local__grown");
});
