import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { ToolError } from "../../src/host/tools/tool.ts";
import { startApp } from "../../src/testkit/app.ts";
import { call, say } from "../../src/testkit/model-server/script.ts";
import { startHttpServer } from "./http-server.ts";
import { open } from "./place.ts";

test("each kind of server is known by its address alone, and the time stands still while a person answers", async () => {
  const { url } = await startHttpServer();
  await using host = await open({
    current: { url: `${url}/new`, timeoutSeconds: 0.5 },
    earlier: { url },
    oldest: { url: `${url}/sse` },
  });
  const tools = await host.tools();
  const revisions = (await host.mcp.list()).map(({ revision }) => revision);
  expect(revisions).toEqual(["2026-07-28", "2025-11-25", "2024-11-05"]);
  expect((await host.call("mcp__oldest__send", {}, { tools })).text).toBe('"send"');

  host.answers.push(delay(700, "Ada"));
  expect(JSON.parse((await host.call("mcp__current__ask", {}, { tools })).text)).toMatchObject({
    who: { action: "accept", content: { name: "Ada" } },
    where: { roots: [{ uri: `file://${host.workspace}` }] },
  });
});

test("a session that has expired is renewed, and a call that may have run is not sent again", async () => {
  const server = await startHttpServer();
  await using host = await open({ web: { url: server.url } });
  const tools = await host.tools();

  for (const refusal of [
    [404, ""],
    [400, "Bad Request: No valid session ID provided"],
  ]) {
    Object.assign(server, { session: server.session + 1, forgetsWith: refusal });
    expect((await host.call("mcp__web__send", {}, { tools })).state).toBe("completed");
  }
  const error = await host.call("mcp__web__break", {}, { tools }).catch((thrown) => thrown);
  expect([error.message, error instanceof ToolError]).toEqual([expect.stringContaining("HTTP 502"), false]);
  expect(server.ran).toEqual(["send", "send", "break"]);
});

test("however many tools are found, an offer stays within the provider's limit and the window", async () => {
  const { url } = await startHttpServer();
  await using host = await open({ big: { url: `${url}/60` }, small: { url, includeTools: ["send"] } });
  const tools = await host.tools();
  expect(tools.names()).toHaveLength(64);
  expect(tools.names(4096)).toEqual(["mcp__small__send", "search_tools"]);

  tools.names(200_000, 6);
  for (const job of [7, 17, 41]) await host.call("search_tools", { query: `job ${job}` }, { tools });
  expect(tools.names(200_000, 6)).toHaveLength(6);
  expect((await host.tools()).names(200_000, 6)).toContain("mcp__big__tool_41");
});

test.each([
  ["English", "word ".repeat(60), false],
  ["Chinese", "文".repeat(300), true],
])("tools that are described in %s take the room that their tokens do", async (_, remark, isSearched) => {
  const server = Object.assign(await startHttpServer(), { remark });
  await using host = await open({ web: { url: `${server.url}/10` } });
  expect((await host.tools()).names(16_000).includes("search_tools")).toBe(isSearched);
});

test("among a thousand tools the model finds one, and a rule binds one that it calls unseen", async () => {
  const server = await startHttpServer();
  const rules = [{ tool: "mcp__big__tool_5", decision: "deny" }];
  await using app = await startApp({
    config: { mcpServers: { big: { url: `${server.url}/1000` } }, rules },
    script: [
      call("search_tools", { query: "post an invoice" }),
      call("mcp__big__send"),
      call("mcp__big__tool_999"),
      call("mcp__big__tool_5"),
      say("Done"),
    ],
  });
  expect((await app.run(["Go", "--mode", "yolo"])).stdout).toContain("Done");

  const offered = app.model.requests.map(({ tools }) => tools.filter((name) => /^mcp__|^search_tools/.test(name)));
  expect(offered[0]).toEqual(["search_tools"]);
  expect(offered[1]).toContain("mcp__big__send");
  expect(offered[2]).toEqual(offered[1]);
  expect(server.ran).toEqual(["send", "tool_999"]);
});
