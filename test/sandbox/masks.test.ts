import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { restoreProtected } from "../../src/host/sandbox/protected-files/restore.ts";
import { readUnread } from "../../src/host/tools/bash/jobs.ts";
import { findTool } from "../../src/host/tools/files/find.ts";
import { grepTool } from "../../src/host/tools/files/grep.ts";
import { lsTool } from "../../src/host/tools/files/ls.ts";
import { readTool } from "../../src/host/tools/files/read.ts";
import { KEY, makePlace, use } from "./place.ts";

const read = readTool;
const deny = (tool: string, match: string) => ({ tool, match, decision: "deny" as const });

test("a deny rule masks its files for commands and searches, also those made later", async () => {
  const { bash, write, terms, draw, outside, workspace, read: stored } = await makePlace();
  terms.rules = [deny("read", ".env*"), deny("*", "app/vault/**"), deny("edit", "app/locked")];
  for (const name of [".env", "app/.env.local", "app/vault/deep/key", "real"]) write(`project/${name}`, KEY);
  write("project/app/locked/file", "fixed\n");
  outside("git init -q project; ln -s ../real project/app/.env.link");
  const cwd = join(workspace, "app");

  expect((await bash("cat ../.env", { cwd })).text).toMatch(/Permission denied.*"deny read \.env\*"/s);
  write("project/app/later/.env", KEY);
  await bash("mv later ../later; mv vault open; mv ../.env plain; ln .env.local hard; chmod -R u+rwx .", { cwd });
  expect((await bash("grep -Rs sk-test ..; cat .env.link", { cwd })).text).not.toContain(KEY);
  expect((await bash("cat locked/file; rm locked/file", { cwd })).text).toMatch(/^fixed\n.*"deny edit app.locked"/s);
  expect(stored("project/.env")).toBe(KEY);

  outside("rm project/real");
  const boundary = draw(cwd);
  expect(await use(grepTool, { pattern: "sk-test", path: ".." }, boundary)).toMatch(/^No matches/);
  expect(await use(findTool, { pattern: "*", path: ".." }, boundary)).toBe("locked/file");
  expect(await use(lsTool, {}, boundary)).not.toMatch(/\.env|vault/);
  await expect(use(read, { path: ".env.link" }, boundary)).rejects.toThrow("denies it");
});

test("git works among denied files that it tracks, and they stay closed to all else", async () => {
  const { bash, write, terms, outside, read: stored } = await makePlace();
  write("project/.env.example", "one\n");
  for (const name of [".env.production", "vault/key"]) write(`project/${name}`, KEY);
  outside(`cd project; git init -q; git add .; git commit -qm one; git switch -qc next
    echo two > .env.example; git commit -qam two; git switch -q main; echo one > .env`);
  terms.rules = [deny("read", ".env*"), deny("read", "vault")];

  write("project/new", "");
  const script = "git diff 2>/dev/null && git add -A 2>/dev/null && git status -s 2>/dev/null | head -n 5";
  expect(await bash(script)).toEqual({ state: "completed", exitCode: 0, text: "A  new\n" });
  expect((await bash("git switch -q next")).state).toBe("completed");
  expect(stored("project/.env.example")).toBe("two\n");

  const peeks = [
    "cat .env.example",
    "git log; cat .env.example",
    "git log | cat '.env.production'",
    "git log; grep -r sk .",
  ];
  for (const peek of [...peeks, "git diff --no-index /dev/null .env"]) {
    expect((await bash(peek)).text).toContain('"deny read .env*" covers');
  }
  expect((await bash("git log; grep -r sk .")).text).not.toContain(KEY);
});

test("a denied template does not stop git in a longer command, and a change to it is neither shown nor committed", async () => {
  const { bash, write, terms, outside } = await makePlace();
  write("project/.env.example", "one\r\n");
  outside("cd project; git init -q; git config core.autocrlf true; git add .; git commit -qm one");
  write("project/.env", KEY);
  terms.rules = [deny("read", ".env*")];
  const committed = () => outside("git -C project show --name-status --format=%s");

  await bash("touch new; git add -A && git commit -qm two");
  expect(committed()).toBe("two\n\nA\tnew\n");

  write("project/.env.example", KEY);
  const { text } = await bash("git diff; git add -A");
  expect([text.includes(KEY), text.includes("':!.env.example'")]).toEqual([false, true]);
  await bash("touch newer; git add -A -- . ':!.env.example' && git commit -qm three");
  expect(committed()).toBe("three\n\nA\tnewer\n");
});

test("a new file that a rule forbids to write is set aside, and the person can have it back", async () => {
  const { bash, write, terms, has, read: stored, outside, draw } = await makePlace();
  for (const name of ["migrations/old.sql", "app.js"]) write(`project/${name}`, "kept");
  outside(`cd project; git init -q; git add .; git commit -qm one; git switch -qc next
    echo theirs > migrations/next.sql; git add .; git commit -qm two; git switch -q main`);
  terms.rules = [deny("write", "migrations/*.sql"), deny("edit", "secrets")];

  const script =
    "cd migrations; echo x > new.sql; echo y > notes; ln -s ../app.js link.sql; mkdir ../secrets; echo z > ../secrets/a";
  expect((await bash(script, { operationId: "one" })).alert?.text).toMatch(
    /denies writing .*migrations.new\.sql.* moved/,
  );
  expect(outside("cd project; ls . migrations")).toBe(".:\napp.js\nmigrations\n\nmigrations:\nnotes\nold.sql\n");

  await restoreProtected(draw(), "one");
  expect(["migrations/new.sql", "secrets/a"].map((name) => stored(`project/${name}`))).toEqual(["x\n", "z\n"]);
  expect((await bash("true")).alert).toBeUndefined();

  expect((await bash("git switch -q next")).alert?.text).toMatch(/next\.sql, which is new and has been left/);
  expect(has("project/migrations/next.sql")).toBe(true);
});

test("a job's forbidden file is reported by the next command, and a job ends once it loses a mask", async () => {
  const { bash, write, terms, outside, jobs, id } = await makePlace();
  write("project/.env", KEY);
  terms.rules = [deny("read", ".env"), deny("write", "*.sql")];

  await bash("echo up; until [ -e go ]; do sleep 0.05; done; touch late.sql; sleep 60", { background: true });
  outside("cd project; touch go; until [ -e late.sql ]; do sleep 0.05; done");
  expect((await bash("true")).alert?.text).toContain("late.sql");

  const [job] = jobs.running(id);
  outside("cd project; echo new > saved; mv saved .env");
  await job.ended;
  expect(await job.guard.withholds()).toContain(".env was replaced");
});

test("a job is ended once a denied file appears and its output is withheld, and so is a command that loses a mask", async () => {
  const { bash, write, terms, outside, jobs, id, has } = await makePlace();
  terms.rules = [deny("read", ".env")];

  await bash("echo up; until cat .env 2>/dev/null; do sleep 0.02; done; touch seen; sleep 60", { background: true });
  const [job] = jobs.running(id);
  write("project/.env", KEY);
  await expect.poll(() => has("project/seen") || !job.isRunning).toBe(true);
  const { text } = await readUnread(job, { id: "call" });
  expect([text.includes(KEY), text.includes(".env has appeared"), job.isRunning]).toEqual([false, true, false]);
  expect(readFileSync(job.describe().outputFile, "utf8")).toBe(text);

  const command = bash("touch up; sleep 60");
  await expect.poll(() => has("project/up")).toBe(true);
  outside("cd project; echo new > saved; mv saved .env");
  expect((await command).text).toContain(".env was replaced");
});

test("git prints no version of a denied file, not even of one that is gone", async () => {
  const { bash, write, terms, outside } = await makePlace();
  const names = ["app/.env", "old.pem", "vault/deep/a b", "conf/live.yml"];
  for (const name of names) write(`project/${name}`, `${KEY}\n`);
  write("project/notes", "sk-plain\n");
  write("project/.gitattributes", "* diff\n");
  outside("cd project; git init -q --template=; git add .; git commit -qm one; git rm -qr old.pem vault conf");
  terms.rules = [".env*", "*.{pem,key}", "vault", "conf/*.yml"].map((match) => deny("read", match));

  const peeks = [
    "git log -p",
    "git show",
    "git diff HEAD",
    "git grep sk- HEAD",
    "git diff --no-index /dev/null app/.env",
  ];
  const { text } = await bash(peeks.join("; "));
  expect(text).not.toContain(KEY);
  expect([text.match(/\+sk-plain/g)?.length, text.includes("notes:sk-plain")]).toEqual([2, true]);
  expect((await bash("git log -p | sed 1d")).text).not.toContain(KEY);
  expect((await bash("git archive HEAD | tar -xO")).text).toBe("* diff\nsk-plain\n");

  expect((await bash("git commit -qm two && git revert --no-edit HEAD")).state).toBe("completed");
  expect(outside("cat project/old.pem")).toBe(`${KEY}\n`);
});

test("a denied file is masked among packages too, and those still load and can be replaced", async () => {
  const { bash, write, terms, has, sandbox, draw } = await makePlace();
  write("project/node_modules/own/.env", KEY);
  for (const name of ["config/data.json", "config.js"]) write(`project/node_modules/own/${name}`, "1");
  terms.rules = [deny("read", ".env*"), deny("read", "config*")];

  const { text } = await bash("cd node_modules/own; cat config/data.json config.js .env");
  expect(text).toMatch(/^11cat: \.env: Permission denied/);
  expect((await bash("rm -rf none/node_modules; cat node_modules/own/.env")).text).toContain("Permission denied");

  const script = "cat node_modules/own/.env # npm install";
  const agent = await sandbox.startCommand({ script, boundary: draw(), network: false, granted: [], channels: true });
  expect((await agent.output.toArray()).join("")).toContain("Permission denied");

  const preinstall = "cat node_modules/own/.env; rm node_modules/own/.env";
  write("project/package.json", JSON.stringify({ scripts: { preinstall } }));
  const installed = (await bash("npm install --offline --no-audit --no-update-notifier")).text;
  expect(installed).not.toContain(KEY);
  expect(installed).toContain("rm -rf node_modules in a call of its own");

  await bash("cd . && rm -rf node_modules 2>&1 | tail -3");
  expect(has("project/node_modules")).toBe(false);
});

test("a denied file is masked also where a name is not UTF-8", async () => {
  const { bash, outside, terms } = await makePlace();
  outside(`cd project; a=$(printf 'caf\\351'); mkdir $a; echo ${KEY} | tee $a/.env $a.pem; echo open > $a/notes`);
  terms.rules = [deny("read", ".env"), deny("read", "*.pem")];
  try {
    const { text } = await bash("cat caf*/notes caf*/.env *.pem");
    expect(text).toMatch(/^open\n(?:cat: .*Permission denied\n){2}/);
  } finally {
    outside("rm -r project/caf*");
  }
});
