import { randomUUID } from "node:crypto";
import { relative } from "node:path";
import { expect, test } from "vitest";
import { runnableParts } from "../../src/host/sandbox/protected-files/editor-files.ts";
import { restoreProtected } from "../../src/host/sandbox/protected-files/restore.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { makePlace } from "./place.ts";

const TASK = '{"tasks":[{"command":"make","runOptions":{"runOn":"folderOpen"}}]}';
const tool = (name) => `{"go.alternateTools":{"go":"${name}"}}`;

async function makeProject() {
  const place = await makePlace();
  place.write("project/.envrc", "use nix\n");
  place.write("project/.vscode/settings.json", `${tool("mine")}\n`);
  place.write("project/app/file", "");

  async function run(command, options = {}) {
    const operationId = randomUUID();
    const { alert, text, state } = await place.bash(command, { operationId, ...options });
    const paths = alert?.paths.map((path) => relative(place.workspace, path));
    return { text, state, paths, undone: alert?.undone, restore: () => restoreProtected(place.boundary, operationId) };
  }
  return { ...place, run };
}

test("a file that an editor or shell runs by itself is not written unasked, however many others change", async () => {
  const names = [".envrc", "app/.vscode/Tasks.json", ".vscode/extensions.json"];
  const command = `touch .a{1..250}; echo '${TASK}' > .vscode/tasks.json`;
  await using app = await startApp({
    script: [reply(...names.map((name) => write(name, "x")), bash(command)), say("Done")],
  });

  const { stderr } = await app.run(["--mode", "auto", "Go"]);
  expect([...names, ".vscode/tasks.json"].map((name) => app.exists(name))).toEqual([false, false, true, false]);
  expect(stderr).toMatch(/Belay took away \.vscode\/tasks\.json.*belay effects restore/s);
});

test("a command's change is undone and kept, also if it is committed, and the person can have it or allow it", async () => {
  const { run, read, has, outside } = await makeProject();
  outside("git init -q project");
  const { paths, undone, text, restore } = await run(
    `echo make >> .envrc; mkdir app/.zed; ln -s ../file app/.zed/settings.json; git add -A; git commit -qm one`,
  );
  expect([paths, undone]).toEqual([[".envrc", "app/.zed/settings.json"], true]);
  expect([read("project/.envrc"), has("project/app/.zed/settings.json")]).toEqual(["use nix\n", false]);
  expect(text).toMatch(/undid a change to \.envrc.*writable: "\.envrc"/s);

  await restore();
  expect([(await run("true")).paths, read("project/.envrc")]).toEqual([undefined, "use nix\nmake\n"]);

  const command = `echo '${TASK}' > .vscode/tasks.json`;
  expect((await run(command)).text).toContain('writable: ".vscode/"');
  expect((await run(command, { writable: ".vscode/" })).paths).toBeUndefined();
  expect((await run("echo x > .envrc", { writable: ".envrc" })).paths).toBeUndefined();
  expect([read("project/.vscode/tasks.json"), read("project/.envrc")]).toEqual([`${TASK}\n`, "x\n"]);
});

test("git's own work, a new project and harmless settings stay whole", async () => {
  const { run, read, has, outside } = await makeProject();
  outside(`cd project; git init -q; git add -A; git commit -qm one
    git switch -qc other; echo '${tool("other")}' > .vscode/settings.json; git commit -qam two
    git switch -qc third main; echo '${tool("third")}' > .vscode/settings.json; git commit -qam three
    git switch -q main; echo stashed >> .envrc; git stash -q`);

  const told = { state: "completed", undone: undefined, paths: [".vscode/settings.json"] };
  expect(await run("git switch -q other && sleep 0")).toMatchObject(told);
  expect(outside("git -C project status --short")).toBe("");
  expect(await run("step=merge; git $step third; sleep 0")).toMatchObject(told);
  expect(read("project/.vscode/settings.json")).toContain("<<<<<<<");
  await run("git merge --abort; git stash pop; sleep 0");
  expect(outside("git -C project status --short")).toBe(" M .envrc\n");

  const made = await run(`git clone -q . copy; mkdir -p new/.vscode; echo '${TASK}' > new/.vscode/tasks.json`);
  expect([made.undone, made.paths.at(-1), has("project/copy/.envrc")]).toEqual([
    undefined,
    "new/.vscode/tasks.json",
    true,
  ]);
  const harmless = `sed -i 's/^{/{"editor.tabSize":2,/' .vscode/settings.json; mkdir -p node_modules/a; echo x > node_modules/a/.envrc`;
  expect((await run(harmless)).paths).toBeUndefined();
  expect(read("project/.vscode/settings.json")).toContain("tabSize");
});

test("a write that the person approves while a job runs stays, and allows no further change", async () => {
  await using app = await startApp({
    script: [
      ...[bash("sleep 60", { background: true }), write(".vscode/tasks.json", TASK), bash("true")],
      ...[bash("sed -i s/make/other/ .vscode/tasks.json"), say("Done")],
    ],
  });
  const id = await app.start("Go", { mode: "auto" });
  await app.answer(await app.waitForApproval(id), "once");
  await app.waitForEnd(id);
  expect(app.read(".vscode/tasks.json")).toBe(TASK);
});

test("a job cannot change one or add one, and the person's change meanwhile stays", async () => {
  const { run, read, has, write, alerts } = await makeProject();
  const job = `echo x > .envrc; touch up; until [ -e go ]; do sleep 0.02; done; echo '${TASK}' > .vscode/tasks.json`;
  await run(job, { background: true });
  await expect.poll(() => has("project/up"), { timeout: 10_000 }).toBe(true);
  write("other/.vscode/tasks.json", TASK);
  expect((await run("true", { writable: "../other" })).paths).toBeUndefined();
  write("project/.vscode/settings.json", tool("theirs"));
  write("project/go", "");

  const told = () => alerts.map(({ alert }) => alert.text).join();
  await expect.poll(told, { timeout: 10_000 }).toContain("took away .vscode/tasks.json");
  expect([read("project/.envrc"), read("project/.vscode/settings.json")]).toEqual(["use nix\n", tool("theirs")]);
  expect(has("project/.vscode/tasks.json")).toBe(false);
});

test.each([
  [
    "settings.json",
    '\uFEFF{\r\n// Ours\r\n"[vue]": {"editor.defaultFormatter": "a.b"}, "eslint.enable": true,}',
    false,
  ],
  ["settings.json", '{"typescript.tsdk": "node_modules/typescript/lib", "files.exclude": {"agent": true}}', false],
  ["settings.json", '{"languages": {"Go": {"formatter": "auto", "tab_size": 4}}}', false],
  ["settings.json", '{"languages": {"Go": {"formatter": [{"external": {"command": "make"}}]}}}', true],
  ["settings.json", '{"prettier.trailingComma": "all", "git.branchProtection": ["main"]}', false],
  ["settings.json", '{"prettier.prettierPath": "tools"}', true],
  ["settings.json", '{"git.path": "tools"}', true],
  ["settings.json", '{"typescript.tsdk": "tools"}', true],
  ["settings.json", '{"chat": {"tools.autoApprove": true}}', true],
  ["settings.json", '{"editor.tabSize" 2', true],
  ["tasks.json", '{"tasks": [{"command": "make"}]}', false],
  ["Tasks.json", TASK.replace("runOn", "run\\u004fn"), true],
  ["mcp.json", '{"servers": {"a": {"command": "make"}}}', true],
  ["a.code-workspace", '{"folders": [{"path": "."}], "settings": {"editor.tabSize": 2}}', false],
  ["a.code-workspace", `{"tasks": ${TASK}}`, true],
  [".envrc", "# Nothing yet\r\n\r\n", false],
  [".envrc", "# $(make)", true],
])("whether %s can run something with %j", (name, content, expected) => {
  expect(runnableParts(name, content).length > 0).toBe(expected);
});
