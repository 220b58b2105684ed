import { symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { kinds, policy } from "./situation.ts";

const NETWORK = { kind: "network" };
const codes = ({ reasons }) => reasons.map(({ code }) => code);

test("an allow rule matches the leading words of every simple command", async () => {
  const { bash } = policy({ rules: ["allow Bash git  status", "allow bash npm test *", "allow bash timeout"] });
  const allowed = ["git status", "git 'status' -s 2>&1", "git status && npm test >/dev/null", "timeout 5 npm test"];
  expect(await kinds(bash, allowed)).toBe("allow allow allow allow");

  const endings = [
    " && touch m",
    "; touch m",
    "\ntouch m",
    " | sh",
    " $(touch m)",
    " > m",
    " < m",
    " $X",
    " *",
    " ~",
    " {a,b}",
    "x",
    " '",
  ];
  const others = ["bash -c 'git status'", "A=1 git status", "./git status", "git", "timeout 5 touch m", "# git status"];
  for (const command of [...endings.map((ending) => `git status${ending}`), ...others]) {
    expect.soft((await bash(command)).kind, command).toBe("ask");
  }
});

test("a rule may name a command together with its wrapper", async () => {
  const { bash } = policy({ rules: ["allow bash npx tsc", "allow bash nice timeout 5", "allow bash bash -c"] });
  const commands = ["npx tsc --noEmit", "npx other", "tsc", "nice timeout 5 make", "bash -c 'touch a b'"];
  expect(await kinds(bash, commands)).toBe("allow ask ask ask ask");
});

test("a deny rule wins over the mode and other rules, wherever the command stands", async () => {
  const { bash } = policy({ mode: "yolo", rules: ["allow bash", "deny bash git push"] });
  for (const command of [
    "ls; git push",
    "/usr/bin/git -C a push",
    "A=1 sudo git push > a",
    "sh -c 'echo $(git push)'",
  ]) {
    expect
      .soft(await bash(command), command)
      .toMatchObject({ decision: { allowed: false, detail: "deny bash git push" } });
  }
  expect((await bash("echo git push")).kind).toBe("allow");
});

test("always names its commands, and covers no graver use of them", async () => {
  const { bash, always } = policy();
  expect(always(await bash("git branch | head"))).toBe("read-only `git branch` commands and read-only `head` commands");
  expect(await kinds(bash, ["git branch -a", "git branch new", "git branch -D a", "head a > b", "git log"])).toBe(
    "allow ask ask ask ask",
  );

  expect(always(await bash("git commit -m a"))).toBe("non-destructive `git commit` commands");
  expect(always(await bash("node a.js"))).toBe("exactly `node a.js`");
  expect(await kinds(bash, ["git commit -m b", "node a.js", "node b.js", "node a.js b"])).toBe("allow allow ask ask");
});

test("git is not asked for a denied file by name, in any mode", async () => {
  const { bash, situation, boundary } = policy({ mode: "yolo", files: { ".git/HEAD": "", "app/main.js": "" } });
  const denials = [".env*", "app/keys"].map((match) => ({ tool: "read", match, decision: "deny" }));
  situation.boundary = { ...boundary, denials };

  const denied = [
    ...["git show HEAD:.env", "git cat-file -p :0:.env | base64", "cd app; git show 'HEAD~2:app/keys/a'"],
    ...["git -C app show main:./keys/a", "echo $(git blame .env)", "git log -pa -- .env", "git log -L1,5:.env"],
    ...["git mv .env plain", "git archive HEAD app/keys"],
  ];
  const allowed = [
    ...["git show HEAD:app/main.js", "git log --oneline -- .env", "git rm --cached .env", "git show HEAD:keys/a"],
    ...["git diff -a -- . ':!.env'", "git commit -m 'ignore:.env'"],
  ];
  expect(await kinds(bash, denied)).toBe(denied.map(() => "deny").join(" "));
  expect(await kinds(bash, allowed)).toBe(allowed.map(() => "allow").join(" "));
});

test("a destructive call is offered no always, and none covers it", async () => {
  const { bash, mcp, situation } = policy({ granted: { has: () => true } });
  const reasons = [{ code: "risk", text: "`rm` deletes files." }];
  expect(await bash("rm a")).toEqual({ kind: "ask", risk: "destructive", reasons, allowedBy: ["bash:rm"] });
  expect(await mcp("mcp__db__query", { sql: "DROP TABLE t" })).toMatchObject({ kind: "ask", grants: undefined });

  situation.mode = "yolo";
  expect(await bash("git push -f", NETWORK)).toMatchObject({ kind: "ask", risk: "destructive", grants: undefined });
});

test("the network needs its own answer or rule, in every mode", async () => {
  const { bash, always } = policy({
    mode: "yolo",
    rules: ["allow *", "allow network npm install", "deny network curl"],
  });
  const online = (command) => bash(command, NETWORK);
  expect(await kinds(online, ["npm install a", "npm install; wget a", "curl a"])).toBe("allow ask deny");
  expect((await online("npm install")).decision.detail).toBe("allow network npm install");

  expect(always(await online("git fetch"))).toBe("the network for exactly `git fetch`");
  expect(await kinds(online, ["git fetch", "git fetch other"])).toBe("allow ask");
});

test("a rule that denies the network beats the conversation's switch", async () => {
  const { bash } = policy({ mode: "yolo", network: true, rules: ["deny network curl"] });
  expect(await kinds(bash, ["curl a", "ls"])).toBe("deny allow");
});

test("one more writable path follows the rules for write", async () => {
  const { bash, home, always } = policy({ mode: "yolo", rules: ["allow write ~/cache", "deny write ~/keep"] });
  const mount = (name) => bash("ls", { kind: "mount", access: "write", path: join(home, name) });
  expect(await kinds(mount, ["cache/a", "keep", ".ssh", ".config", "other"])).toBe("allow deny deny deny ask");

  always(await mount("other"));
  expect(await kinds(mount, ["other", "another"])).toBe("allow ask");
  expect((await mount("work/.git/hooks")).grants).toBeUndefined();
});

test("an unconfined command asks each time, until that is turned off", async () => {
  const need = { kind: "command", command: "ls", confined: false };
  const ruling = await policy({ mode: "yolo", rules: ["allow bash"] }).rule("bash", "exec", need);
  expect(ruling).toMatchObject({ kind: "ask", reasons: [{ code: "unconfined" }], grants: undefined });
  expect((await policy({ mode: "yolo", askWhenUnconfined: false }).rule("bash", "exec", need)).kind).toBe("allow");
});

test("while an effect is indeterminate, all but reads ask", async () => {
  const { bash, write, fetch, mcp, rule, at } = policy({ mode: "yolo", unresolved: true, rules: ["allow *"] });
  for (const ruling of await Promise.all([bash("touch a"), write("a"), fetch("example.com"), mcp("mcp__a__b")])) {
    expect(ruling).toMatchObject({
      kind: "ask",
      reasons: expect.arrayContaining([expect.objectContaining({ code: "unresolved" })]),
      grants: undefined,
    });
  }
  expect((await rule("read", "info", { kind: "read", path: at("a") })).kind).toBe("allow");
});

test("a conversation's own jobs need no approval, unless a rule denies the tool", async () => {
  const jobs = (rule) => policy({ rules: [rule] }).rule("jobs", "info", { kind: "own" });
  expect(await kinds(jobs, ["deny * secrets", "deny jobs", "deny *"])).toBe("allow deny deny");
});

test("a host rule covers its host however it was typed, and no other", async () => {
  const allowed = ["HTTPS://Example.com/", "*.docs.test", "localhost:3000", "bücher.test", "page.test/one"];
  const { fetch } = policy({ rules: [...allowed.map((host) => `allow fetch ${host}`), "deny fetch bad.docs.test"] });
  expect(await kinds(fetch, ["example.com", "a.docs.test", "localhost:3000", "xn--bcher-kva.test"])).toBe(
    "allow allow allow allow",
  );
  expect(await kinds(fetch, ["example.com.x.test", "a.example.com", "xdocs.test", "localhost:3001", "page.test"])).toBe(
    "ask ask ask ask ask",
  );
  expect(await kinds(fetch, ["bad.docs.test", "bad.docs.test.:8080"])).toBe("deny deny");
});

test("private and loopback addresses are called so", async () => {
  const { fetch } = policy();
  const places = {
    loopback: ["localhost:80", "127.1", "[::1]", "[::ffff:7f00:1]", "0.0.0.0"],
    private: ["10.1.2.3", "172.31.0.1", "192.168.0.1:8080", "[fd00::1]", "[::ffff:a00:1]", "printer.local", "nas"],
    "": ["example.com", "172.32.0.1"],
  };
  for (const [place, hosts] of Object.entries(places)) {
    for (const host of hosts) expect.soft(codes(await fetch(host)).join(), host).toBe(place);
  }
});

test("an MCP call goes by mode, by rule and by an always for its tool", async () => {
  const { mcp, always, situation } = policy({
    mode: "auto_edit",
    rules: ["allow mcp__docs__*", "deny mcp__docs__Wipe"],
  });
  expect(always(await mcp("mcp__mail__send"))).toBe("calls of mcp__mail__send");
  expect(await kinds(mcp, ["mcp__docs__find", "mcp__docs__wipe", "mcp__mail__send", "mcp__mail__list"])).toBe(
    "allow deny allow ask",
  );

  const query = (sql) => mcp("mcp__db__query", { sql });
  expect(always(await query("SELECT 1"))).toBe("read-only queries with mcp__db__query");
  always(await query("CALL a()"));
  expect(await kinds(query, ["SELECT 2", "INSERT INTO t VALUES (1)", "CALL a()", "CALL b()"])).toBe(
    "allow ask allow ask",
  );

  situation.mode = "yolo";
  expect(await kinds(mcp, ["mcp__mail__list", "mcp__docs__wipe"])).toBe("allow deny");
});

test("no mode or rule opens the folder that git takes its hooks from", async () => {
  const files = { ".git/HEAD": "", ".git/config": "[core]\r\n\thooksPath = .githooks\r\n", "tools/a": "" };
  const { write, at } = policy({ mode: "yolo", rules: ["allow write"], files });
  symlinkSync("tools", at(".belay"));
  expect(await kinds(write, [".githooks/pre-commit", "tools/a", ".githooks.md"])).toBe("ask ask allow");
  expect(await write(".githooks/pre-commit")).toMatchObject({ reasons: [{ code: "runs_later" }], grants: undefined });
});

test("a glob that would match for ever fails the call, and is named", async () => {
  const { write } = policy({ mode: "yolo", rules: [`deny write ${"*a".repeat(20)}b`] });
  await expect(write("a".repeat(200))).rejects.toThrow("*a*ab takes too long");
});

test("however a path is spelled, a write is ruled on by where it lands", async () => {
  const { plan, rule, at, home } = policy({
    mode: "yolo",
    rules: ["deny write keep/**"],
    files: { "keep/a": "", "src/a": "" },
  });
  for (const [name, target] of [
    ["in", "src"],
    ["out", home],
    ["src/back", "../keep"],
  ])
    symlinkSync(target, at(name));
  const detour = fc.constantFrom("./", "src/../", "in/../", "out/work/", "src/back/../", "new/../", "../work/");
  const ends = {
    "src/": "allow",
    "in/": "allow",
    "keep/": "deny",
    "in/back/": "deny",
    "out/": "ask",
    "out/.ssh/": "deny",
    "in/../.belay/": "ask",
  };

  await fc.assert(
    fc.asyncProperty(
      fc.array(detour, { maxLength: 4 }),
      fc.constantFrom(...Object.keys(ends)),
      async (detours, end) => {
        const { needs } = plan("write", { path: `${detours.join("")}${end}file`, content: "" });
        expect((await rule("write", "edit", ...needs)).kind).toBe(ends[end]);
      },
    ),
    { seed: 31, numRuns: 200 },
  );
});

test("a command too long to read is unknown: no allow rule fits it, and a deny rule fits its words anywhere", async () => {
  const { bash } = policy({ rules: ["allow bash echo", "deny bash git push"] });
  const long = `echo ${"a".repeat(10_000)}`;
  expect(await bash(long)).toMatchObject({ kind: "ask", risk: "unknown" });

  const hidden = [`${long};git push`, `sudo /bin/git  'push' ${long}`, `${long.repeat(40)} $(git push)`];
  expect(await kinds(bash, [...hidden, `${long}; git pushed`, long.slice(0, 10_000)])).toBe("deny deny deny ask allow");
});

test.each(["stamp", "write"])("a deny rule for %s binds a new tool that writes", async (named) => {
  const { rule, at } = policy({ mode: "yolo", rules: [`deny ${named} kept`] });
  const stamp = (name) => rule("stamp", "edit", { kind: "write", path: at(name) });
  expect(await kinds(stamp, ["kept", "other"])).toBe("deny allow");
});

test("a write asks where a nested or bare repository would run it", async () => {
  const { write, at } = policy({
    mode: "auto",
    files: {
      "inner/.git/config": "[core]\nhooksPath = .husky/_\n[include]\npath = ../shared\n",
      "inner/.git/hooks/old": "",
      ...Object.fromEntries(["HEAD", "objects/a", "refs/a"].map((name) => [`backup/${name}`, ""])),
    },
  });
  symlinkSync("../../check", at("inner/.git/hooks/pre-push"));
  const paths = ["inner/.husky/pre-commit", "inner/shared", "inner/check", "backup/hooks/update", "inner/a", "hooks/a"];
  expect(await kinds(write, paths)).toBe("ask ask ask ask allow allow");
});

test("a push outside the sandbox says where it goes", async () => {
  const remotes = '[remote "origin"]\nurl = https://me:token@one.test/a\n[remote "new"]\nurl = git@two.test:a\n';
  const { bash, at } = policy({
    files: {
      "app/.git/HEAD": "ref: refs/heads/main\n",
      "app/.git/config": `${remotes}[branch "main"]\nremote = new\n`,
    },
  });
  const text = `In ${at("app")}, a push that names no remote goes to new; new is git@two.test:a; origin is https://one.test/a.`;
  for (const command of ["cd app && git push", "git -C app push"]) {
    expect((await bash(command, { kind: "outside" })).reasons).toContainEqual({ code: "push", text });
  }
});
