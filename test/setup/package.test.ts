import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { runTimePackages } from "../../scripts/setup/dependencies.js";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, edit, read, say } from "../../src/testkit/model-server/script.ts";
import { createMachine, repository, until } from "./machine.ts";

const openPage = shareBrowser();

const shipped =
  /^(package\.json|(README|CHANGELOG)\.md|LICENSE|dist\/(manifest\.json|THIRD-PARTY-NOTICES\.txt)|(bin|evals|samples|dist\/(host|extensions|documents|skills|client))\/.+)$/;

/** Runs a task, a draft and a schedule with an installed Belay, which between them need every part of the build. */
async function use(machine, program) {
  await using app = await startApp({
    files: { "notes.md": "A needle\n" },
    script: [
      call("grep", { pattern: "needle" }),
      edit("notes.md", "needle", "thread"),
      bash("cat ~/private.txt; belay-office make notes.md notes.docx"),
      read("notes.docx"),
      say("Done."),
      ...[bash("echo drafted > draft.txt"), say("Drafted.")],
      ...[bash("echo fired > fired.txt"), say("It is time.")],
    ],
  });
  writeFiles(app.userHome, { "private.txt": "Not lent" });
  writeFiles(app.home, {
    "extensions/greet.ts": 'export default (pi) => pi.registerCommand("greet", { handler() {} });',
  });
  const options = { cwd: app.workspace, env: app.env };

  async function belay(...args) {
    const { code, stdout, stderr } = await machine.run(program, args, options);
    expect(code, stderr).toBe(0);
    return stdout;
  }

  expect(await belay("extensions")).toContain("/greet");
  expect(await belay("run", "Mend the notes", "--mode", "auto")).toBe("Done.\n");
  const [found, , command, document] = app.model.requests.at(-1).toolResults;
  expect(found).toContain("A needle");
  expect(command).toMatch(/private.txt: No such file.*Made notes.docx/s);
  expect(document).toContain("A thread");

  await belay("run", "Try this", "--draft", "--mode", "auto");
  expect(app.exists("draft.txt")).toBe(false);
  expect(await belay("draft", "diff")).toContain("+drafted");
  await belay("draft", "apply", "--yes");
  expect(app.read("draft.txt")).toBe("drafted\n");

  const server = machine.start(program, ["serve", "--no-open", "--port", "0"], options);
  await until(() => expect(server.output.stdout).toContain("\n"));
  await belay("schedule", "add", "Fire", "--name", "ticking", "--every", "1s", "--mode", "auto");
  await until(() => expect(app.exists("fired.txt")).toBe(true));
  await belay("schedule", "pause", "ticking");

  {
    await using page = await openPage(server.output.stdout.trim());
    await page.getByText("Mend the notes").first().click();
    await page.getByText("Done.").first().waitFor();
  }
  server.child.kill("SIGTERM");
  expect(await server.ended).toMatchObject({ code: 0 });
}

test("installed from its tarball, Belay runs a task, a draft and a schedule", { timeout: 180_000 }, async () => {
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

  await use(machine, machine.path("project/node_modules/.bin/belay"));
});

// It takes the last commit, and fetches what builds it from the registry that this machine's npm uses.
test("installed from a git URL, Belay runs a task, a draft and a schedule", { timeout: 900_000 }, async () => {
  const machine = createMachine();
  execFileSync("git", ["clone", "--quiet", "--bare", repository, machine.path("belay.git")]);

  const reaching = /^(npm_config_(registry|cafile)|node_extra_ca_certs|(https?|no)_proxy)$/i;
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => reaching.test(name))),
    npm_config_userconfig: join(homedir(), ".npmrc"),
    npm_config_offline: "false",
  };
  const url = `git+${pathToFileURL(machine.path("belay.git"))}`;
  const install = await machine.npm(["install", "--global", "--prefix", machine.path("prefix"), url], {
    cwd: machine.path(),
    env,
  });

  expect(install.code, install.stderr).toBe(0);
  expect(existsSync(machine.path("prefix/lib/node_modules/belay-workbench/src"))).toBe(false);
  await use(machine, machine.path("prefix/bin/belay"));
});
