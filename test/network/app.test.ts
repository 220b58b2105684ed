import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { aionrs, startWithStandIn } from "../agents/subjects.ts";
import { extension, install, notices, turn } from "../extensions/bench.ts";
import { serve } from "../sandbox/place.ts";

test("an install in auto asks only about the person's mirror, once for the folder", async () => {
  await using app = await startApp({ files: { "package.json": "{}" } });
  writeFiles(app.root, { "package/package.json": '{"name":"answer","version":"1.0.0"}' });
  execFileSync("tar", ["czf", "answer.tgz", "package"], { cwd: app.root });
  const { url, requests } = await serve((request, reply) => {
    const versions = { "1.0.0": { name: "answer", version: "1.0.0", dist: { tarball: `${url}/answer.tgz` } } };
    const listing = JSON.stringify({ name: "answer", "dist-tags": { latest: "1.0.0" }, versions });
    reply.end(request.url === "/answer.tgz" ? readFileSync(join(app.root, "answer.tgz")) : listing);
  });
  const { host } = new URL(url);
  writeFiles(app.userHome, { ".npmrc": `registry=${url}\n` });
  // The address is no part of the command, and npm runs only if it cannot fall back on another registry.
  app.model.append(bash("grep -q ^registry= ~/.npmrc && npm install answer --no-audit"), say("Done"));

  const id = await app.start("Install it", { mode: "auto" });
  const approval = await app.waitForApproval(id);
  expect(approval.items).toMatchObject([{ wants: host, reasons: [{}, { code: "loopback" }, { code: "mirror" }] }]);
  expect(requests).toEqual([]);
  await app.api.answerApproval({
    params: { conversationId: id, approvalId: approval.id },
    body: { choice: "always", for: "folder" },
  });
  await app.waitForEnd(id);
  expect(app.exists("node_modules/answer/package.json")).toBe(true);

  app.model.append(bash(`curl -s ${url}/again`), say("Done"));
  expect((await app.run(["--mode", "auto", "Again"])).code).toBe(0);
  expect(requests.at(-1)).toBe("/again");
  const { stdout } = await app.cli(["conversations", "hosts", id, "--json"]);
  expect(JSON.parse(stdout)).toMatchObject([
    { host, refused: 0, receivedBytes: expect.toSatisfy((bytes) => bytes > 300) },
  ]);
});

test("a script is told the flag for a host, and that flag lends it for one run", async () => {
  const { url, requests } = await serve((_, reply) => reply.end("pong"));
  const { host } = new URL(url);
  const steps = [bash(`curl -s ${url}`), say("Done")];
  await using app = await startApp({ script: [...steps, ...steps] });

  const refused = await app.run(["--mode", "yolo", "--network", "Go"]);
  expect([refused.code, refused.stderr, requests]).toEqual([3, expect.stringContaining(`--allow-host ${host}`), []]);
  expect((await app.run(["--mode", "auto", "--allow-host", host, "Go"])).code).toBe(0);
  expect(app.model.requests.at(-1).toolResults).toEqual(["pong"]);
  expect(await app.run(["--allow-host", "a b", "Go"])).toMatchObject({ code: 2, stderr: /HOST:PORT/ });
});

test("another agent reaches its model, and a host only once that is allowed", async () => {
  const { url, requests } = await serve((_, reply) => reply.end("pong"));
  const script = [aionrs.bash(`curl -s ${url}/direct; curl -s --noproxy '' ${url}/asked`), say("Done")];
  await using app = await startWithStandIn({ script });

  const id = await app.start("Go", { agent: "aionrs", mode: "yolo", network: true });
  const approval = await app.waitForApproval(id);
  expect([approval.items[0].wants, requests]).toEqual([new URL(url).host, []]);
  await app.answer(approval, "once");
  await app.waitForEnd(id);

  expect(requests).toEqual(["/asked"]);
  await expect.poll(() => app.api.listHosts({ params: { conversationId: id } })).toMatchObject([{ connections: 1 }]);
});

test("an extension with the network goes through the proxy, and reaches this machine only where that is named", async () => {
  const upstream = await serve((_, reply) => reply.end());
  const [named, other] = [await serve((_, reply) => reply.end("named")), await serve((_, reply) => reply.end())];
  const rules = [
    { tool: "host", match: new URL(named.url).host, decision: "allow" },
    { tool: "host", match: "bad.test", decision: "deny" },
  ];
  const config = { rules, extensions: { web: { network: true } } };
  await using app = await startApp({ script: [say("Hello")], config, env: { HTTP_PROXY: upstream.url } });
  const get = `(url) => fetch(url).then((reply) => reply.text(), () => "failed")`;
  const urls = JSON.stringify([named.url, other.url, "https://bad.test"]);
  install(app, { "web.ts": extension(`command("get", () => Promise.all(${urls}.map(${get})))`) });

  const id = await app.start("Hi");
  await app.waitForEnd(id);
  expect(notices(await turn(app, id, "/get"))).toEqual(["web: named,failed,failed"]);
  expect(other.requests).toEqual([]);
  await expect
    .poll(() => app.api.listHosts({ params: { conversationId: id } }))
    .toContainEqual(expect.objectContaining({ host: "bad.test", refused: 1 }));
});
