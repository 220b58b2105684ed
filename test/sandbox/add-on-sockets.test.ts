import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { call, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { extension, install, notices, turn } from "../extensions/bench.ts";
import { open } from "../mcp/place.ts";
import { serve } from "./place.ts";

const SERVER = join(import.meta.dirname, "../mcp/server.ts");

test("a server is started again when the person's program begins to listen in its folder, and cannot reach that", async () => {
  await using host = await open({
    plain: { command: process.execPath, args: [SERVER, "~/received"], waitSeconds: 30 },
  });
  const tools = await host.tools();
  const path = join(host.workspace, "late.sock");
  await serve(() => {}, path);

  await waitFor("a second start", () => host.received().match(/"initialize"/g).length === 2);
  // It finds an empty file in its place. To open the socket itself would fail.
  expect((await host.call("mcp__plain__file", { path }, { tools })).text).toBe("[No output]");
});

test("extensions are ended when the person's program begins to listen in their folder, and then cannot reach it", async () => {
  await using app = await startApp({ script: [call("wait"), call("reach"), say("Done")] });
  install(app, {
    "own.ts": extension(`const { connect } = await import("node:net");
      tool("wait", ({ ui }) => ui.notify("up") ?? new Promise(() => {}));
      tool("reach", ({ cwd }) => new Promise((end) => connect(cwd + "/late.sock", () => end("reached")).on("error", end)));`),
  });
  const id = await app.start("Go", { mode: "yolo" });
  await app.waitForSnapshot(id, (snapshot) => notices(snapshot).includes("own: up"));
  await serve(() => {}, join(app.workspace, "late.sock"));

  expect(JSON.stringify((await app.waitForEnd(id)).messages)).toMatch(/listen on \S+late\.sock/);
  await turn(app, id, "Again");
  expect(app.model.requests.at(-1).toolResults.at(-1)).toMatch(/connect E[A-Z]+ \S+late\.sock/);
});
