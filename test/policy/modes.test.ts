import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { flagsFor, grantedTerms } from "../../src/host/broker/policy/rules.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, say, write } from "../../src/testkit/model-server/script.ts";
import { kinds, policy } from "./situation.ts";

const OUTSIDE = { kind: "outside" };
const READS = { readOnlyHint: true };

async function expectAll(rule, kind, commands) {
  for (const command of commands) expect.soft((await rule(command)).kind, command).toBe(kind);
}

test("auto asks for what may destroy the person's work, and not for tidying up", async () => {
  const files = { "src/a.js": "", "repro.js": "", "node_modules/a/b.js": "", "pkg/kept.js": "" };
  const { bash, at } = policy({ mode: "auto", files, created: (path) => path.endsWith("repro.js") });

  await expectAll(bash, "allow", [
    "npm ci && npm test 2>&1 | tail -30",
    "git switch -c fix && git commit -am 'Fix it'",
    "sed -i s/a/b/ src/a.js; python3 -c 'print(1)' > out",
    "rm repro.js",
    "echo 1 > new.js; node new.js; rm -f new.js",
    "rm -rf node_modules pkg/__pycache__ /tmp/trial $TMPDIR/*.log",
    "sleep 9 & kill $!",
    "git rm -r src; git branch -d merged",
  ]);
  await expectAll(bash, "ask", [
    "rm src/a.js",
    "rm -rf build",
    "rm repro.js src/a.js",
    "cd pkg && rm kept.js",
    "cd $X && rm repro.js",
    "rm *.js",
    "ls | xargs rm",
    "rm -rf node_modules/..",
    "rm -rf $TMPDIR/../workspace",
    `rm -rf ${at(".")}`,
    `rm -rf ${at("..")}`,
    `rm ${at("src")}/*`,
    "git rm -f src/a.js",
    "git branch -D old",
    "git reset --hard",
    "git clean -fdx",
    "kill 1; git push -f",
  ]);
});

test("auto asks beyond the boundary, and for an MCP call that may change something", async () => {
  const { rule, write, mcp, home } = policy({ mode: "auto", askWhenUnconfined: false });
  const unconfined = rule("bash", "exec", { kind: "command", command: "ls", confined: false });
  const read = rule("read", "info", { kind: "read", path: join(home, ".bashrc") });
  const system = rule("read", "info", { kind: "read", path: "/usr/include/stdio.h" });
  const rulings = [system, write("a"), mcp("mcp__a__b", {}, READS), write("../a"), read, mcp("mcp__a__b"), unconfined];
  expect(await kinds((ruling) => ruling, rulings)).toBe("allow allow allow ask ask ask ask");
});

test("with no sandbox, a script is told of flags that would let its command run, which auto would not", async () => {
  const ruleOn = (command, more) =>
    policy({ mode: "auto", askWhenUnconfined: false, ...more }).rule("bash", "exec", {
      kind: "command",
      command,
      confined: false,
    });

  expect(flagsFor(await ruleOn("ls"))).toBe("--allow bash:ls");
  expect((await ruleOn("ls", { rules: ["allow bash ls"] })).kind).toBe("allow");
  expect(flagsFor(await ruleOn("echo a > b"))).toBe("--mode yolo");
  expect((await ruleOn("echo a > b", { mode: "yolo" })).kind).toBe("allow");
});

test("no rule or grant lets plan mode change something", async () => {
  const { bash, mcp, home, situation } = policy({ mode: "plan", rules: ["allow *", "allow write ~"] });
  const mount = bash("ls", { kind: "mount", access: "write", path: join(home, "other") });
  const calls = [mcp("mcp__a__b", {}, READS), mcp("mcp__a__b"), mcp("mcp__db__query", { sql: "DELETE FROM t" })];
  expect(await kinds((ruling) => ruling, [mount, ...calls])).toBe("deny allow ask deny");

  situation.staysWritable = true;
  expect(await bash("ls")).toMatchObject({ kind: "ask", reasons: [{ code: "may_change" }], grants: undefined });
});

test.each(["default", "auto_edit", "yolo", "auto", "plan"])("leaving the sandbox always asks in %s", async (mode) => {
  const { bash } = policy({ mode, rules: ["allow *", "allow bash git push", "deny bash gh"] });
  const ruling = await bash("git push", OUTSIDE);
  expect(ruling).toMatchObject({ kind: "ask", grants: undefined });
  expect(ruling.reasons[0].text).toContain("all your files, keys, logins and network");
  expect((await bash("gh pr create", OUTSIDE)).kind).toBe("deny");
});

test("always offers the words that say what a command is for", async () => {
  const { bash, always } = policy();
  expect(always(await bash("npm test | tail -30"))).toBe("`npm test …` commands and read-only `tail` commands");
  for (const command of ["npm run lint", "python3 -m pytest a", "npx tsc", "cargo clippy -q"])
    always(await bash(command));

  await expectAll(bash, "allow", [
    "npm test -- a 2>&1 | tail -8",
    "npm run lint -- --fix",
    "python3 -m pytest -x",
    "npx tsc --noEmit",
    "cargo clippy",
  ]);
  await expectAll(bash, "ask", ["npm run deploy", "npm test; rm a", "python3 -m pip", "npx other", "./npm test"]);
  for (const command of ["curl a", "python3 -c 1", "sudo make", "npm --prefix a test", "git -c a=b foo", "npm run"]) {
    expect.soft(always(await bash(command))).toBe(`exactly \`${command}\``);
  }
});

test("a path that is lent covers all under it, and the home folder is never offered", async () => {
  const { rule, home, always } = policy({ mode: "yolo" });
  const read = (name) => rule("read", "info", { kind: "read", path: join(home, name) });
  always(await read("notes"));
  expect(await kinds(read, ["notes/a/b", "notes2"])).toBe("allow ask");
  expect(await read("")).toMatchObject({ kind: "ask", grants: undefined });
});

test("an allow rule for a path in the workspace lends nothing that a link there leads to", async () => {
  const { rule, at, home, boundary, situation } = policy({ mode: "auto" });
  mkdirSync(join(home, "diary"));
  symlinkSync(join(home, "diary"), at("data"));

  for (const [match, kind, lent] of [
    [at("data"), "ask", []],
    ["~/diary", "allow", [join(home, "diary")]],
  ]) {
    situation.config.rules = [{ tool: "read", match, decision: "allow" }];
    expect((await rule("read", "info", { kind: "read", path: join(home, "diary/a") })).kind).toBe(kind);
    expect(grantedTerms(new Set(), situation.config.rules, boundary).read).toEqual(lent);
  }
});

test("in plan mode nothing changes until the plan is approved", async () => {
  const changes = [write("a.txt", "new"), bash('echo 1 > "$TMPDIR/note" && echo scratch; touch b.txt')];
  await using app = await startApp({
    config: { defaultMode: undefined },
    files: { "a.txt": "old" },
    script: [...changes, say("1. Change a.txt"), ...changes, write("c.txt", ""), bash("rm c.txt"), say("Done")],
  });
  const conversationId = await app.start("Go", { mode: "plan" });
  await app.waitForEnd(conversationId);

  const told = app.model.requests.at(-1).messages.map(({ text }) => text);
  expect(told.join("\n")).toMatch(/is in plan mode.*Refused: .*present your plan.*scratch\n.*Read-only file/s);
  expect([app.read("a.txt"), app.exists("b.txt")]).toEqual(["old", false]);

  const approve = () => app.api.approvePlan({ params: { conversationId }, body: {} });
  await approve();
  expect((await app.waitForEnd(conversationId)).conversation.extra.sessionMode).toBe("auto");
  expect([app.read("a.txt"), app.exists("b.txt"), app.exists("c.txt")]).toEqual(["new", true, false]);
  await expect(approve()).rejects.toThrow("no plan");

  expect((await app.api.getStatus()).defaultMode).toBe("auto");
  expect((await app.api.createConversation({ body: {} })).extra.sessionMode).toBe("default");
});
