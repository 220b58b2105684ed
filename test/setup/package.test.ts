import { join } from "node:path";
import { expect, test } from "vitest";
import { runTimePackages } from "../../scripts/setup/dependencies.js";
import { startApp } from "../../src/testkit/app.ts";
import { call, say, write } from "../../src/testkit/model-server/script.ts";
import { createMachine, repository, until } from "./machine.ts";

const shipped =
  /^(package\.json|(README|CHANGELOG)\.md|LICENSE|dist\/(manifest\.json|THIRD-PARTY-NOTICES\.txt)|(bin|evals|samples|dist\/(host|extensions|documents|skills|client))\/.+)$/;

test("installed from its tarball, Belay runs a task and serves the app", { timeout: 180_000 }, async () => {
  const machine = createMachine();
  const cwd = machine.path();

  // The dependencies are packed too, so that the install needs no registry.
  const folders = [".", ...runTimePackages()].map((path) => join(repository, path));
  const packing = await machine.npm(["pack", "--json", "--ignore-scripts", ...folders], { cwd });
  const tarballs = JSON.parse(packing.stdout);
  const files = tarballs[0].files.map(({ path }) => path);

  expect(files.filter((path) => !shipped.test(path) || /testkit|\.map$/.test(path))).toEqual([]);
  expect(files).toEqual(expect.arrayContaining(["LICENSE", "CHANGELOG.md", "dist/THIRD-PARTY-NOTICES.txt"]));
  expect(files.some((path) => path.startsWith("samples/"))).toBe(true);

  const install = ["install", "--prefix", machine.path("project"), ...tarballs.map(({ filename }) => filename)];
  expect(await machine.npm(install, { cwd })).toMatchObject({ code: 0 });

  await using app = await startApp({
    files: { "notes.txt": "a needle\n" },
    script: [call("grep", { pattern: "needle" }), write("found.txt", "yes"), say("Found it.")],
  });
  const belay = machine.path("project/node_modules/.bin/belay");
  const options = { cwd: app.workspace, env: app.env };

  const run = await machine.run(process.execPath, [belay, "run", "Search", "--mode", "yolo"], options);
  expect(run).toMatchObject({ code: 0, stdout: "Found it.\n" });
  expect(JSON.stringify(app.model.requests)).toContain("a needle");
  expect(app.read("found.txt")).toBe("yes");

  const server = machine.start(process.execPath, [belay, "serve", "--no-open", "--port", "0"], options);
  await until(() => expect(server.output.stdout).toContain("\n"));
  const url = server.output.stdout.trim();
  const page = await (await fetch(url)).text();
  const script = await fetch(new URL(/src="([^"]+\.js)"/.exec(page)[1], url));

  expect(script.headers.get("content-type")).toContain("javascript");
  await script.arrayBuffer();
  server.child.kill("SIGTERM");
  expect(await server.ended).toMatchObject({ code: 0 });
});
