import { createHash } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createMachine, repository } from "./machine.ts";

/** The real scripts and bundlers around a tiny source tree. */
function createCheckout() {
  const machine = createMachine(["bin", "scripts", "package.json"]);

  symlinkSync(join(repository, "node_modules"), machine.path("app/node_modules"));
  // With nothing to install, npm never writes through that link.
  machine.write("app/package-lock.json", '{ "packages": {} }');
  machine.write("app/src/protocol/word.ts", 'export const word: string = "first";');
  machine.write("app/src/extensions/main.ts", 'console.log("extensions");');
  machine.write("app/src/desktop/native/main.ts", "");
  for (const name of ["browser/driver", "documents/parser/main", "documents/parser/thread"]) {
    machine.write(`app/src/host/tools/${name}.ts`, "");
  }
  machine.write("app/src/host/base/text.ts", "");
  for (const name of ["main.ts", "libraries/one.ts", "SKILL.md", "bin/belay-office"]) {
    machine.write(`app/src/skills/office/${name}`, "");
  }
  machine.write("app/src/client/vite.config.ts", "export default {};");
  machine.write("app/src/client/index.html", "<p>Hello</p>");
  machine.write(
    "app/src/cli/main.ts",
    `import { word } from "../protocol/word.ts";
     console.log(JSON.stringify({ word, args: process.argv.slice(2), cwd: process.cwd(), PATH: process.env.PATH }));`,
  );
  machine.script("path/bwrap", "true");

  return machine;
}

function built({ stderr }) {
  return [...stderr.matchAll(/Building the (\w+)/g)].map(([, part]) => part);
}

test("npm start builds once, rebuilds only what changed, and never starts a stale build", async () => {
  const machine = createCheckout();
  const PATH = `${machine.env.PATH}:${dirname(process.execPath)}:/bin`;
  const cwd = machine.path("app/src");
  const start = () => machine.npm(["start", "--silent", "--", "serve", "--no-open"], { cwd, env: { PATH } });

  const first = await start();
  expect(built(first)).toEqual(["host", "extensions", "documents", "skills", "client"]);
  expect(JSON.parse(first.stdout)).toEqual({ word: "first", args: ["serve", "--no-open"], cwd, PATH });
  expect(await start()).toMatchObject({ code: 0, stderr: "" });

  machine.write("app/src/extensions/main.ts", 'console.log("changed");');
  machine.write("app/dist/.build/former.stamp.json", '{ "sources": ["src"], "input": "" }');
  const second = await start();
  expect(built(second)).toEqual(["extensions"]);
  expect(second.stderr).not.toContain("older than its source");

  const hash = createHash("sha256").update(machine.read("app/dist/extensions/main.js")).digest("hex");
  expect(JSON.parse(machine.read("app/dist/manifest.json")).extensions["main.js"]).toBe(hash);

  machine.write("app/src/protocol/word.ts", "export const word = ;");
  expect(await start()).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("host did not build") });

  machine.write("app/src/protocol/word.ts", 'export const word = "second";');
  expect(JSON.parse((await start()).stdout).word).toBe("second");
});

test("dependencies are installed when missing or behind the lockfile, and not otherwise", async () => {
  const machine = createMachine(["bin", "scripts"]);
  const ensure = async () =>
    (await machine.npm(["run", "ensure", "--silent"], { env: { NODE_ENV: "production" } })).stderr;
  const installed = () => JSON.parse(machine.read("app/node_modules/part/package.json")).version;

  async function lock(version) {
    const devDependencies = { part: `file:part-${version}.tgz` };

    machine.write("part/package.json", JSON.stringify({ name: "part", version }));
    machine.write(
      "app/package.json",
      JSON.stringify({ type: "module", scripts: { ensure: "node ensure.js" }, devDependencies }),
    );
    await machine.npm(["pack", machine.path("part")]);
    await machine.npm(["install", "--package-lock-only"]);
  }

  machine.write("app/ensure.js", 'await (await import("./scripts/setup/dependencies.js")).ensureDependencies();');
  await lock("1.0.0");
  expect(await ensure()).toContain("Installing dependencies");
  expect(installed()).toBe("1.0.0");
  expect(await ensure()).toBe("");

  await lock("2.0.0");
  machine.write("app/node_modules/.kept", "");
  await ensure();
  expect(installed()).toBe("2.0.0");
  expect(existsSync(machine.path("app/node_modules/.kept"))).toBe(true);

  rmSync(machine.path("app/node_modules/part"), { recursive: true });
  await ensure();
  expect(installed()).toBe("2.0.0");
});

test("an install from git keeps its dependencies and no link to npm's temporary clone", async () => {
  const machine = createCheckout();
  const target = machine.path("prefix/lib/node_modules/belay-workbench");
  const { version } = JSON.parse(machine.read("app/node_modules/@vscode/ripgrep/package.json"));

  machine.write("app/package-lock.json", JSON.stringify({ packages: { "node_modules/@vscode/ripgrep": { version } } }));
  renameSync(machine.path("app"), machine.path("git-cloneAbc"));
  mkdirSync(dirname(target), { recursive: true });
  symlinkSync(machine.path("git-cloneAbc"), target);
  await machine.npm(["run", "prepare"], {
    cwd: machine.path("git-cloneAbc"),
    env: { npm_config_prefix: machine.path("prefix") },
  });

  expect(lstatSync(target).isDirectory()).toBe(true);
  expect(existsSync(join(target, "node_modules/@vscode/ripgrep/package.json"))).toBe(true);
});
