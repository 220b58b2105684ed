import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { call, reply, say } from "../../src/testkit/model-server/script.ts";
import { isAlive } from "../../src/testkit/processes.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { startOAuthServer } from "./oauth-server.ts";

const FILESYSTEM = join(
  import.meta.dirname,
  "../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js",
);
const openPage = shareBrowser();

test("servers added in settings ask unless in YOLO, are recorded and rewound, and die with the host", async () => {
  const look = [reply(call("mcp__files__list_directory", { path: "." })), reply(say("Done"))];
  const write = [reply(call("mcp__files__write_file", { path: "note.txt", content: "hi" })), reply(say("Done"))];
  const crash = [reply(call("mcp__own__crash")), reply(call("mcp__own__grow")), reply(say("Done"))];
  using web = await startOAuthServer();
  await using app = await startApp({ script: [...look, ...look, ...write, ...crash] });
  await using page = await openPage((await app.serve()).replace("/?", "/settings/mcp?"));

  // The `sleep` is a child that heeds neither the end of its input nor SIGTERM.
  const args = ["-c", `trap "" TERM; sleep 600 & exec "${process.execPath}" "${FILESYSTEM}" .`];
  const files = { command: "sh", args, cwd: app.workspace, waitSeconds: 30 };
  await page.getByRole("radio", { name: "Paste a block" }).check();
  await page.getByLabel("The mcpServers block").fill(JSON.stringify({ mcpServers: { files, web: { url: web.url } } }));
  await page.getByRole("button", { name: "Add", exact: true }).click();
  await page.getByRole("button", { name: "Sign in", exact: true }).click();
  await fetch(await page.getByRole("link", { name: /^Open the sign-in page/ }).getAttribute("href"));
  for (const name of ["files", "web"]) await page.getByRole("listitem", { name }).getByText("Ready").waitFor();

  for (const mode of ["default", "auto_edit"] as const) {
    const id = await app.start("Look", { mode });
    const approval = await app.waitForApproval(id);
    expect(approval.items).toMatchObject([{ category: "mcp", preview: { json: '{\n  "path": "."\n}' } }]);
    await app.answer(approval, mode === "default" ? "once" : "deny");
    await app.waitForEnd(id);
  }
  const id = await app.start("Write", { mode: "yolo" });
  await app.waitForEnd(id);
  expect(app.read("note.txt")).toBe("hi");

  // The workspace's own server dies in a call, so the next one asks, even in YOLO.
  const received = "received";
  const own = { command: process.execPath, args: [join(import.meta.dirname, "server.ts"), received], waitSeconds: 30 };
  app.write({ ".mcp.json": JSON.stringify({ mcpServers: { own } }) });
  const offer = await app.api.getTrust({ query: { folder: app.workspace } });
  await app.api.answerTrust({ body: { folder: offer.folder, fingerprint: offer.fingerprint, trusted: true } });
  const crashed = await app.start("Crash", { mode: "yolo" });
  const doubt = await app.waitForApproval(crashed);
  expect(doubt.items).toMatchObject([
    { reasons: expect.arrayContaining([expect.objectContaining({ code: "unresolved" })]) },
  ]);
  await app.answer(doubt, "once");
  await app.waitForEnd(crashed);
  await app.api.revokeTrust({ query: { folder: offer.folder } });

  const effects = JSON.parse((await app.cli(["effects", "--json"])).stdout);
  expect(effects.map(({ state }) => state).sort()).toEqual([
    "completed",
    "completed",
    "completed",
    "denied",
    "indeterminate",
  ]);
  expect(effects.find(({ tool }) => tool === "mcp__own__crash").state).toBe("indeterminate");

  const pids = app.descendantPids();
  await app.kill();
  await waitFor("the servers to end", () => !pids.some((pid) => isAlive(pid)) || undefined);
  await app.cli(["rewind", "--conversation", id, "--yes"]);
  expect(app.exists("note.txt")).toBe(false);

  const login = app.spawn(["mcp", "login", "web"]);
  await login.waitForOutput(/state=\S+\n/);
  await fetch(login.stdout.trim());
  expect((await login.waitForExit()).code).toBe(0);
  const listed = JSON.parse((await app.cli(["mcp", "list", "--json"])).stdout);
  expect(listed.map(({ state }) => state)).toEqual(["ready", "ready"]);
});
