import { request } from "node:http";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { WebSocket } from "ws";
import { checkSource } from "../../src/host/server/access.ts";
import { endpoints } from "../../src/protocol/api.ts";
import { type App, startApp } from "../../src/testkit/app.ts";

let app: App;
let bearer: Record<string, string>;

beforeAll(async () => {
  app = await startApp();
  await app.serve();
  bearer = { authorization: `Bearer ${app.address.token}` };
});
afterAll(() => app.close());

// Every request goes to this test's own server. Only the headers name other hosts.
function httpStatus(path, headers, method = "GET", body = undefined) {
  return new Promise((resolve, reject) => {
    request(`${app.address.origin}${path}`, { method, headers }, (response) => resolve(response.resume().statusCode))
      .on("error", reject)
      .end(body);
  });
}

function socketStatus(query, headers = {}) {
  return new Promise((resolve) => {
    const socket = new WebSocket(`${app.address.origin}/api/socket${query}`, { headers });
    socket.on("error", (error) => resolve(Number(error.message.match(/\d{3}/))));
    socket.on("open", () => {
      socket.terminate();
      resolve(101);
    });
  });
}

test("every endpoint refuses a missing or wrong token", async () => {
  for (const { method, path } of [...Object.values(endpoints), { method: "GET", path: "/api/openapi.json" }]) {
    expect(await httpStatus(path, {}, method), path).toBe(401);
    expect(await httpStatus(path, { authorization: "Bearer wrong" }, method), path).toBe(401);
  }
  expect(await httpStatus(`/api/status?token=${app.address.token}`, {})).toBe(401);
  expect(await httpStatus("/%61pi/status", {})).toBe(401);
  expect(await httpStatus("/api/status", bearer)).toBe(200);
});

test("the socket refuses a missing or wrong token", async () => {
  expect(await socketStatus("")).toBe(401);
  expect(await socketStatus("?token=")).toBe(401);
  expect(await socketStatus(`?token=${app.address.token}x`)).toBe(401);
  expect(await socketStatus(`?token=${app.address.token}`, { origin: app.address.origin })).toBe(101);
});

test.each([
  { origin: "https://other.example" },
  { origin: "null" },
  { origin: "http://127.0.0.1:1" },
  { host: "other.example" },
  { host: "other.example", origin: "http://other.example" },
  { host: "127.0.0.1.other.example" },
  { host: "other.example", "x-forwarded-host": "127.0.0.1" },
])("%o is refused even with the token, and nothing happens", async (headers) => {
  expect(await httpStatus("/api/conversations", { ...bearer, ...headers }, "POST", "{}")).toBe(403);
  expect(await httpStatus("/", headers)).toBe(403);
  expect(await socketStatus(`?token=${app.address.token}`, headers)).toBe(403);
  expect(await app.api.listConversations()).toEqual([]);
});

test("a tunnel from another local port is let in", async () => {
  expect(await httpStatus("/api/status", { ...bearer, host: "localhost:9", origin: "http://localhost:9" })).toBe(200);
});

describe("beyond loopback", () => {
  const refusal = (access, host, origin) => checkSource({ token: "", ...access }, host, origin)?.code;

  test("every interface answers to addresses, and not to foreign names", () => {
    const all = { address: "0.0.0.0" };
    expect(refusal(all, "192.0.2.7:80", "http://192.0.2.7")).toBeUndefined();
    expect(refusal(all, "other.example", "http://other.example")).toBe("FOREIGN_HOST");
    expect(refusal(all, "192.0.2.7", "http://192.0.2.8")).toBe("FOREIGN_ORIGIN");
    expect(refusal({ address: "127.0.0.1" }, "192.0.2.7", undefined)).toBe("FOREIGN_HOST");
  });

  test("a proxy works whether or not it keeps the Host header", () => {
    const proxied = { address: "127.0.0.1", publicUrl: new URL("https://belay.example") };
    expect(refusal(proxied, "belay.example", "https://belay.example")).toBeUndefined();
    expect(refusal(proxied, "127.0.0.1:4000", "https://belay.example")).toBeUndefined();
    expect(refusal(proxied, "belay.example", "https://other.example")).toBe("FOREIGN_ORIGIN");
    expect(refusal(proxied, "belay.example", "http://belay.example")).toBe("FOREIGN_ORIGIN");
  });
});
