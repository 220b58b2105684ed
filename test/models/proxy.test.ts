import { request } from "node:http";
import { expect, test } from "vitest";
import { say } from "../../src/testkit/model-server/script.ts";
import { listen, openModels, openServer } from "./setup.ts";

/** Asks a model at `address`, with a proxy that sends everything to the scripted server and refuses tunnels. */
async function askThrough(address, variables) {
  const server = await openServer([say("Hi")]);
  const seen = [];
  const proxy = await listen((incoming, response) => {
    const { host, pathname } = new URL(incoming.url);
    seen.push(host);
    const onward = request(server.origin + pathname, { method: incoming.method, headers: incoming.headers });
    incoming.pipe(onward).on("response", (answer) => answer.pipe(response.writeHead(200, answer.headers)));
  });
  proxy.server.on("connect", (incoming, socket) => {
    seen.push(`tunnel to ${incoming.url}`);
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });

  const local = { baseUrl: address.replace("PORT", new URL(server.origin).port), models: [{ id: "m1" }] };
  const { failure } = await openModels({ routes: { local } }, variables(proxy.origin)).ask();
  return { seen: [...new Set(seen)], failure };
}

test.each(["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"])("%s is honoured", async (name) => {
  expect(await askThrough("http://model.test", (proxy) => ({ [name]: proxy }))).toEqual({ seen: ["model.test"] });
});

test.each(["HTTPS_PROXY", "https_proxy", "ALL_PROXY"])("%s tunnels HTTPS, with or without a scheme", async (name) => {
  const { seen, failure } = await askThrough("https://model.test", (proxy) => ({ [name]: new URL(proxy).host }));
  expect(seen).toEqual(["tunnel to model.test:443"]);
  expect(failure).toMatchObject({ code: "TRANSPORT", message: expect.stringContaining("403") });
});

test.each(["NO_PROXY", "no_proxy"])("%s is honoured", async (name) => {
  const variables = (proxy) => ({ HTTP_PROXY: proxy, [name]: "other.test, direct.test" });
  expect(await askThrough("http://direct.test:PORT", variables)).toEqual({ seen: [] });
});

test.each(["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])("%s never goes through a proxy", async (host) => {
  const { seen } = await askThrough(`http://${host}:PORT`, (proxy) => ({ HTTP_PROXY: proxy, ALL_PROXY: proxy }));
  expect(seen).toEqual([]);
});

test("a proxy that cannot be used is named, without its password, and not gone around", async () => {
  const { failure } = await askThrough("http://direct.test:PORT", () => ({ HTTP_PROXY: "ftp://me:secret@proxy.test" }));
  expect(failure).toMatchObject({ code: "BAD_PROXY", message: expect.stringMatching(/^HTTP_PROXY (?!.*secret)/) });
});
