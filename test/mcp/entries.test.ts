// biome-ignore-all lint/suspicious/noTemplateCurlyInString: variables are written as in config.json
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findRoots, namedPaths } from "../../src/host/addons/mcp/boundary.ts";
import { type LocalServer, resolveServer } from "../../src/host/addons/mcp/config.ts";
import { findServers, ignoredKeys } from "../../src/host/addons/mcp/dialects.ts";
import { addServers, mask } from "../../src/host/addons/mcp/editing.ts";
import { english } from "../../src/protocol/phrases/say.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { open } from "./place.ts";

const url = "https://example.test/mcp";
const resolve = (entry, home = { userHome: "/home/a" }) =>
  resolveServer(
    { name: "s", entry },
    { home, env: { MY_KEY: "value", TOKEN: "token" }, sandbox: { status: { kind: "bubblewrap" } } } as never,
    "/work/app",
  );

test.each([
  [
    { type: "local", command: ["npx", "-y", "x"], environment: { A: "{env:MY_KEY}" }, enabled: true },
    { command: "npx", args: ["-y", "x"], env: { A: "value" } },
  ],
  [{ command: { path: "uvx", args: ["x"], env: { A: "b" } } }, { command: "uvx", args: ["x"], env: { A: "b" } }],
  [
    { type: "remote", url, oauth: false, headers: { Authorization: "Bearer {env:MY_KEY}" } },
    { kind: "http", headers: { authorization: "Bearer value" } },
  ],
  [
    { command: "x", env: { A: "$MY_KEY", B: "$ecret", C: "${env:MY_KEY}" } },
    { env: { A: "value", B: "$ecret", C: "value" } },
  ],
  [
    { httpUrl: url, includeTools: ["a"], excludeTools: ["b"], trust: true },
    { url, onlyTools: ["a"], disabledTools: ["b"] },
  ],
  [{ url, oauth: { enabled: true, scopes: ["a", "b"] } }, { oauth: { scope: "a b" } }],
  [{ url, auth: { CLIENT_ID: "id" } }, { oauth: { clientId: "id" } }],
  [
    { url, transportType: "streamableHttp", autoApprove: ["a"], timeout: 60, disabled: false },
    { kind: "http", timeoutSeconds: 120 },
  ],
  [
    { type: "local", command: "x", tools: ["*"] },
    { onlyTools: undefined, waitSeconds: 10 },
  ],
  [
    { command: "x", args: ["${workspaceFolder}${/}docs"], sandboxEnabled: false, gallery: true },
    { args: ["/work/app/docs"], sandbox: true },
  ],
  [{ command: `npx -y x --name "a b"` }, { command: "npx", args: ["-y", "x", "--name", "a b"] }],
  [
    { command: "/opt/My App/x", url: "", settings: {}, "//": "Why" },
    { command: "/opt/My App/x", args: [] },
  ],
  [{ transport: { type: "sse", url } }, { kind: "sse", url }],
  [{ url, lifecycle: "lazy", startup_timeout_sec: 20, enabled_tools: ["a"] }, { onlyTools: ["a"] }],
  [
    {
      type: "stdio",
      cmd: "npx",
      args: ["x"],
      envs: { A: "$TOKEN" },
      env_keys: ["MY_KEY"],
      available_tools: [],
      bundled: false,
    },
    { command: "npx", args: ["x"], env: { A: "token", MY_KEY: "value" }, onlyTools: undefined },
  ],
  [
    { type: "streamable_http", uri: url, envs: {}, env_keys: [], headers: { A: "Bearer $TOKEN" } },
    { url, headers: { a: "Bearer token" } },
  ],
  [{ baseUrl: url, isActive: true }, { url }],
  [{ command: "/opt/bin/uvx", args: ["x"] }, { waitSeconds: 120 }],
  [{ command: "uv", args: ["--directory", "/x", "run", "y"] }, { waitSeconds: 120 }],
  [
    { command: "sh", args: ["-c", "npx -y x"], waitSeconds: 3 },
    { installs: true, waitSeconds: 3 },
  ],
])("another app's entry is understood: %j", (entry, expected) => {
  expect(resolve(entry)).toMatchObject(expected);
});

test.each([
  [{ command: "x", env: { A: "${input:api-key}" } }, "Only another app can fill in ${input:api-key}"],
  [{ url, headers: { A: "{file:~/.ssh/key}" } }, "Only another app can fill in"],
  [{ command: "x", envFile: ".env" }, 'does not use "envFile"'],
  [{ command: "x", env: { A: "$NOT_SET" } }, "NOT_SET is not set"],
  [{ command: "cmd", args: ["/c", "npx"] }, "entry for Windows"],
  [{ command: "x", excludeTools: ["a"], disabledTools: [] }, "Keep one of them"],
  [{ command: "node", args: ["${workspaceFolder}/server.js"] }, "a program of any folder"],
  [{ command: "x", args: ["${workspaceFolder}"], sandbox: false }, "runs in the sandbox"],
  [{ command: [] }, 'either "command" or "url"'],
])("or it is refused with the cause: %j", (entry, cause) => {
  expect(() => resolve(entry)).toThrow(cause);
});

test("servers are found in each app's file, keys that approve are named, and variables are masked", () => {
  const servers = { a: { command: "x" } };
  const files = [
    { servers, inputs: [] },
    { mcp: { servers } },
    { $schema: "", mcp: servers },
    { "amp.mcpServers": servers },
    { context_servers: servers },
    { mcp_servers: servers },
    { mcpServers: servers, mcp: { allowed: [] } },
    servers,
  ];
  for (const file of files) expect(findServers(file)).toEqual(servers);

  expect(ignoredKeys({ autoApprove: [], trust: false })).toEqual([]);
  expect(ignoredKeys({ alwaysAllow: ["a"], trust: true }).join()).toMatch(
    /"alwaysAllow" is ignored.*"trust" is ignored/,
  );
  expect(ignoredKeys({ env: { A: "$token" }, args: ["--key=$TOKEN"] }).join()).toMatch(/NAME in "env".*NAME in "args"/);
  expect(ignoredKeys({ env: { A: "$TOKEN", B: "pa$s" }, args: ["-c", "x $A"] })).toEqual([]);
  expect(findServers({ extensions: { a: { cmd: "x" }, developer: { type: "builtin" } } })).toEqual({ a: { cmd: "x" } });
  expect(mask({ envs: { DSN: "hidden" } }).envs.DSN).not.toBe("hidden");
  expect(findServers({ mcpServers: [{ name: "a", url }] })).toEqual({ a: { name: "a", url } });
  expect(mask({ command: "npx x --api-key hidden-1" }).command).not.toContain("hidden");
  expect(JSON.stringify(mask({ environment: { DSN: "hidden" } }))).not.toContain("hidden");
});

test("roots keep the folders that a server was given, and a file brings only a folder that holds nothing else", async () => {
  await using host = await open({});
  const { home, workspace } = host;
  const [notes, memory, docs] = [join(home.userHome, "notes"), join(home.userHome, "memory"), join(workspace, "docs")];
  for (const folder of [memory, docs]) mkdirSync(folder);
  writeFiles(notes, { diary: "" });
  const server = (...args) => resolve({ command: "npx", args: ["-y", "@a/server", ...args] }, home) as LocalServer;

  expect(findRoots(home, server(notes), [workspace], true)).toEqual([notes, workspace]);
  expect(findRoots(home, server("--output-dir", notes), [workspace], true)).toEqual([workspace, notes]);
  expect(findRoots(home, server(docs), [workspace], true)).toEqual([docs]);
  expect(findRoots(home, server(notes), [workspace], false)).toEqual([notes]);
  expect(namedPaths(home, server("~/memory/a.jsonl", "~/notes/a.jsonl", "~/a.jsonl"), []).data).toEqual([memory]);
});

test.each([
  { command: { path: "node", args: ["sub/server.js"], env: { MODE: "loud" } } },
  { cmd: "node", args: ["server.js"], working_directory: "sub", envs: { MODE: "loud" } },
])("trust shows and covers the script of %j", async (own) => {
  await using host = await open({});
  writeFiles(host.workspace, { ".mcp.json": JSON.stringify({ mcpServers: { own } }), "sub/server.js": "1" });
  const before = await host.trust.offer(host.workspace);
  expect(JSON.stringify(before)).toMatch(/"node (sub\/)?server\.js".*loud/);

  writeFiles(host.workspace, { "sub/server.js": "2" });
  expect((await host.trust.offer(host.workspace)).fingerprint).not.toBe(before.fingerprint);
});

function paste(text) {
  const added = {};
  const update = (plan) => {
    for (const { path, value } of plan({ mcpServers: {} })) added[path[1]] = value;
  };
  addServers({ update } as never, text);
  return added;
}

const CODEX = `# Codex's settings
model = "any"

[mcp_servers.docs]
command = "npx"
args = [
  "-y", 'C:\\docs', # where they are
]
env_vars = ["MY_KEY", "UNSET"]
startup_timeout_sec = 20
tool_timeout_sec = 45.0
enabled_tools = ["a"]

[mcp_servers.docs.env]
LEVEL = "2"

[mcp_servers.docs.tools.a]
approval_mode = "approve"

[mcp_servers."the tracker"]
url = "${url}"
bearer_token_env_var = "TOKEN"
http_headers = { "X-Region" = "north" }
env_http_headers = { "X-Key" = "MY_KEY" }
scopes = ["read", "write"]
required = true
`;

test.each([
  ["as it is", CODEX],
  ["from Windows", `\uFEFF${CODEX.replaceAll("\n", "\r\n")}`],
  ["in a fence", `\`\`\`toml\n${CODEX.slice(CODEX.indexOf("[mcp"))}\`\`\``],
])("Codex's TOML is taken %s", (_, text) => {
  const { docs, "the tracker": tracker } = paste(text);

  expect(resolve(docs)).toMatchObject({
    ...{ args: ["-y", "C:\\docs"], env: { MY_KEY: "value", LEVEL: "2" } },
    ...{ waitSeconds: 20, timeoutSeconds: 45, onlyTools: ["a"] },
  });
  expect(ignoredKeys(docs).map(english)).toEqual([expect.stringContaining('"tools" is ignored')]);
  expect(resolve(tracker)).toMatchObject({
    headers: { authorization: "Bearer token", "x-region": "north", "x-key": "value" },
    oauth: { scope: "read write" },
  });
  expect(JSON.stringify(mask({ ...tracker, bearer_token: "north" }))).not.toContain("north");
});

test.each([
  "extensions:\n  developer: { type: builtin }\n  docs:\n    cmd: npx\n    args: [-y, docs]\n    type: stdio\n",
  "name: Mine\nmcpServers:\n  - name: docs\n    command: npx\n    args:\n      - -y\n      - docs\n",
])("so is the YAML %j", (text) => {
  expect(Object.values(paste(text)).map((entry) => resolve(entry))).toMatchObject([{ args: ["-y", "docs"] }]);
});

test.each([
  ['[mcp_servers.a]\nkey = "hunter2\n', /as TOML at line 2\./],
  ['a:\n  key: "hunter2\n', /as YAML.* at line \d/],
])("a mistake in %j is placed, and not quoted", (text, message) => {
  expect(() => paste(text)).toThrow(message);
  expect(() => paste(text)).not.toThrow("hunter2");
});
