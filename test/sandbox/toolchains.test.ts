import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KEY, makePlace, serve } from "./place.ts";

test("a toolchain under the home folder runs", async () => {
  const { bash, write } = await makePlace();
  write("home/tools/bin/greet", '#!/bin/sh\ncat "$(dirname "$0")/../share/greeting"', 0o755);
  write("home/tools/share/greeting", "hello");
  expect((await bash("greet")).text).toBe("hello");
});

test("npm installs from the person's mirror once network is granted, without their token, and tests run", async () => {
  const { bash, write, outside, root, own } = await makePlace();
  write("package/package.json", '{"name":"answer","version":"1.0.0"}');
  write("package/index.js", "module.exports = 42;");
  outside("tar czf answer.tgz package");

  const logins: unknown[] = [];
  const { url } = await serve((request, reply) => {
    if (request.headers.authorization) logins.push(request.headers.authorization);
    const version = { name: "answer", version: "1.0.0", dist: { tarball: `${url}/answer.tgz` } };
    const listing = { name: "answer", "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": version } };
    reply.end(request.url === "/answer.tgz" ? readFileSync(join(root, "answer.tgz")) : JSON.stringify(listing));
  });
  write(
    "home/.npmrc",
    `\uFEFFregistry=${url}\r\n${url.slice(5)}/:_authToken=${KEY}\r\n@a:registry=http://me:${KEY}@host\r\n`,
  );
  write("project/package.json", JSON.stringify({ scripts: { test: "node -p \"require('answer')\"" } }));

  // Checked first, so that npm cannot fall back on a registry that is not this test's.
  expect((await bash("cd; cat .npmrc")).text).toBe(`registry=${url}\n@a:registry=http://host\n`);
  const install = "npm install answer --no-audit --fetch-retries=0";
  expect((await bash(install)).text).toMatch(/--allow-host 127.0.0.1:\d+/);
  expect((await bash(install, { network: true })).text).toContain("added 1 package");
  expect(await bash("npm test --silent")).toEqual({ state: "completed", exitCode: 0, text: "42\n" });
  expect(readdirSync(join(own.cache, "npm"))).toContain("_cacache");
  expect(logins).toEqual([]);
});

test("Python runs, with a virtual environment, temporary files and worker processes", async ({ skip }) => {
  skip(spawnSync("/usr/bin/python3", ["--version"]).status !== 0, "Python is not installed");
  const { bash, write } = await makePlace();
  write(
    "project/main.py",
    `import multiprocessing, tempfile
if __name__ == "__main__":
    with tempfile.TemporaryFile(), multiprocessing.Manager(), multiprocessing.Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))`,
  );
  expect((await bash("/usr/bin/python3 -m venv --without-pip env && env/bin/python main.py")).text).toBe("[1, 2]\n");
});

test("an archive with another owner's files unpacks", async () => {
  const { bash, outside } = await makePlace();
  outside("touch file; tar cf project/files.tar --owner=1234 file");
  expect(await bash("tar xf files.tar && ls file")).toEqual({ state: "completed", exitCode: 0, text: "file\n" });
});
