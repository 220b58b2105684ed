import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isClosed } from "../../src/host/sandbox/boundary/boundary.ts";
import { restoreProtected } from "../../src/host/sandbox/protected-files/restore.ts";
import { readUnread } from "../../src/host/tools/bash/jobs.ts";
import { findTool } from "../../src/host/tools/files/find.ts";
import { grepTool } from "../../src/host/tools/files/grep.ts";
import { lsTool } from "../../src/host/tools/files/ls.ts";
import { readTool } from "../../src/host/tools/files/read.ts";
import { writeTool } from "../../src/host/tools/files/write.ts";
import { KEY, makePlace, serve } from "./place.ts";

const read = readTool;
const deny = (tool: string, match: string) => ({ tool, match, decision: "deny" as const });

async function use(tool, args, boundary) {
  const prepared = await tool.plan(args, { boundary }).prepare();
  return (await prepared.run({ id: "call", signal: new AbortController().signal, print() {} })).text;
}

describe.each(["/tmp", "/var/tmp"])("under %s", (under) => {
  test("the home is closed, a command writes in a private one, and a path can be lent", async () => {
    const { bash, write, has, terms, userHome, plan } = await makePlace({ under });
    for (const name of [".bashrc", "notes/plan", "code/other/.env", ".config/gh/hosts.yml"]) write(`home/${name}`, KEY);
    write("home/.config/app/settings", "plain\n");
    write("home/code/app/file", "");
    const cwd = join(userHome, "code/app");

    const { text } = await bash("cat ~/.bashrc ../other/.env; grep -rs sk-test ~ /proc/self/root$HOME", { cwd });
    expect(text).not.toContain(KEY);
    expect((await bash("cat ~/.bashrc")).text).toContain(`readable or writable set to "${userHome}/.bashrc"`);
    expect((await bash("mkdir ../beside", { cwd })).text).toContain("Read-only file system");

    await bash("mkdir -p ~/.config/browser && echo kept > ~/.config/browser/profile");
    expect(await bash("cat ~/.config/browser/profile")).toEqual({ state: "completed", exitCode: 0, text: "kept\n" });
    expect(has("home/.config/browser")).toBe(false);

    const mount = { kind: "mount", path: join(userHome, "notes"), access: "read" };
    expect(plan({ command: "ls", readable: "~/notes" }).needs).toContainEqual(mount);
    expect((await bash("cat ~/notes/plan; touch ~/notes/new", { readable: "~/notes" })).text).toMatch(
      /^sk-.*Read-only/,
    );
    expect((await bash("cat ~/notes/plan")).state).toBe("failed");
    for (const readable of ["~/notes/plan", undefined, "~/notes/plan"])
      expect((await bash("cat ~/notes/plan", { readable })).state).toBe(readable ? "completed" : "failed");

    terms.read = [join(userHome, ".config")];
    expect((await bash("grep -rh . ~/.config")).text).toBe("plain\n");
    terms.read = [userHome];
    expect((await bash("cd; grep -rl sk-test .bashrc .config")).text).toBe(".bashrc\n");
  });

  test("a workspace that is the home shows neither its dot files nor a private home", async () => {
    const { bash, write, userHome, draw } = await makePlace({ under });
    write("home/.bashrc", KEY);
    write("home/letters/one", "dear\n");

    const { text } = await bash("grep -rhe dear -e sk-test .; touch made", { cwd: userHome });
    expect(text).toMatch(/^dear\n.*Read-only file system/);
    expect(await use(grepTool, { pattern: "dear|sk-test" }, draw(userHome))).toMatch(/^letters.one:1: dear\n\n\[/);
  });
});

test("other people's homes are closed too, but for toolchains and what is lent", async () => {
  const { bash, write, outside, env, root, draw } = await makePlace({ under: "/var/tmp", home: "users/me" });
  for (const name of [".ssh/key", ".cargo/credentials", ".local/share/app/token", "letters/one"]) {
    write(`users/other/${name}`, KEY);
  }
  const folders = ["bin", ".cargo/bin", ".local/bin", "kit/1/bin"];
  for (const [index, name] of folders.entries())
    write(`users/other/${name}/tool${index}`, "#!/bin/sh\necho ran", 0o755);
  write("users/other/kit/1/lib/data", "data\n");
  outside("ln -s 1 users/other/kit/now; ln -s me users/linked");
  const other = join(root, "users/other");
  env.PATH = `${folders.map((name) => join(other, name.replace("1", "now"))).join(":")}:${env.PATH}`;
  env.HOME = join(root, "users/linked");

  const script = `tool0; tool1; tool2; tool3; cat ${other}/kit/now/lib/data; grep -Rs sk-test ${root}/users`;
  const { text } = await bash(`${script}; grep name ${env.HOME}/.gitconfig`);
  expect(text).toMatch(/^(ran\n){4}data\nname = Test Person\n/);
  expect(text).not.toContain(KEY);
  expect(await use(grepTool, { pattern: "sk-test", path: root }, draw())).toMatch(/^No matches/);

  const letter = join(other, "letters/one");
  expect((await bash(`cat ${letter}`)).text).toContain(`readable or writable set to "${letter}"`);
  expect((await bash(`cat ${letter}`, { readable: join(other, "letters") })).text).toBe(KEY);
});

test("a folder that nobody has lent is not there, nor is a socket that appears in it during a command", async () => {
  const { bash, write, has, root, draw, terms } = await makePlace({ under: "/var/tmp" });
  const data = join(root, "data");
  write("data/customers", KEY);

  const { text } = await bash(`cat ${data}/customers`);
  expect(text).toMatch(/No such file.*readable or writable set to .*--allow read:\S+data.customers/s);
  const paths = [
    data,
    "/srv/a",
    "/data/a",
    "/opt/not-installed/.env",
    "/var/log",
    "/tmp/a",
    "/usr/share",
    "/etc/hosts",
  ];
  expect(paths.filter((path) => !isClosed(draw(), path))).toEqual(["/usr/share", "/etc/hosts"]);

  const late = bash(`touch up; until [ -e go ]; do sleep 0.02; done; curl -s --unix-socket ${data}/sock http://x/`);
  await expect.poll(() => has("project/up")).toBe(true);
  const { requests } = await serve((_, reply) => reply.end(), join(data, "sock"));
  write("project/go", "");
  expect([(await late).state, requests]).toEqual(["failed", []]);

  expect((await bash(`cat ${data}/customers`, { readable: data })).text).toBe(KEY);
  terms.read = ["/"];
  expect((await bash(`ls -A /run; cat ${data}/customers`)).text).toBe(KEY);
});

test("the system's settings that only their owner may read are closed", async () => {
  const { bash } = await makePlace();
  const { text } = await bash(
    "find /etc -type f ! -perm -o=r -size +0 -readable 2>/dev/null; id -un >/dev/null && echo ok",
  );
  expect(text).toMatch(/^ok\n/);
});

test("a commit that cannot be signed says why, also behind a pipe", async () => {
  const { bash, write, outside } = await makePlace();
  write(
    "home/.gitconfig",
    "[user]\nname = A\nemail = a@example.test\n[commit]\ngpgsign = true\n[gpg]\nprogram = false",
  );
  outside("git init -q project");
  expect((await bash("git commit --allow-empty -m one 2>&1 | tail")).text).toMatch(/commit\.gpgsign.*outside: true/);
});

test("toolchains are lent with their trees, through links and shims, and nothing around them", async () => {
  const { bash, write, outside, env, userHome } = await makePlace();
  const program = (path: string, script: string) => write(`home/${path}`, `#!/bin/sh\n${script}\n`, 0o755);
  env.PATH = `${[".local/bin", "bin", "work/bin", ".snake/shims"].map((name) => join(userHome, name)).join(":")}:${env.PATH}`;

  program(".local/share/kit/1.2.3/bin/linked", 'cat "$(dirname "$(readlink -f "$0")")/../lib/data"');
  write("home/.local/share/kit/1.2.3/lib/data", "linked\n");
  program(".local/bin/shim", 'exec "$HOME/.sdk/bin/real"');
  program(".sdk/bin/real", "echo shim");
  program(".snake/shims/snake", "cat ~/.snake/version");
  write("home/.snake/version", "snake\n");
  program("dotfiles/bin/mine", "echo mine");
  program("work/bin/script", "echo script");
  for (const name of [".local/share/app/token", ".local/state/log", "dotfiles/bashrc", "work/secret"])
    write(`home/${name}`, KEY);
  outside(`cd home; ln -s dotfiles/bin bin; ln -s 1.2.3 .local/share/kit/now
    ln -s ../share/kit/now/bin/linked .local/bin/linked`);

  const { text } = await bash("linked; shim; snake; mine; script; cd; grep -Rs sk-test .; touch .snake/version");
  expect(text).toMatch(/^linked\nshim\nsnake\nmine\nscript\ntouch: .*Read-only/);
});

test("settings are lent without their credentials, with an identity that is included", async () => {
  const { bash, write, outside } = await makePlace();
  write(
    "home/.gitconfig",
    `\uFEFF[user]\r\nname = Test Person\r\npassword = ${KEY}\r\nlogin = ${KEY}\r\n[github] token = ${KEY}\n[http]\nextraHeader = Bearer \\\n${KEY}\n` +
      `[url "https://${KEY}@host/"]\ninsteadOf = a\n[core]\nexcludesFile = ~/.ignored\n[includeIf "gitdir:project/"]\npath = work.inc\n`,
  );
  write("home/work.inc", `[user]\nemail = work@example.test\n[credential]\nhelper = "!echo ${KEY}"\n`);
  write("home/.ignored", "*.swp\n");
  write(
    "home/.cargo/config.toml",
    `[source.m] # mirror\nregistry = "sparse+http://m/"\n[registry]\ntoken = "${KEY}"\n`,
  );
  write("home/.config/go/env", `GOPROXY=http://me:${KEY}@m/\nGOAUTH=${KEY}\n`);
  write(
    "home/.m2/settings.xml",
    `<settings><servers><server><password>${KEY}</password></server></servers><mirrors><mirror><url>http://m/</url></mirror></mirrors>
    <profiles><profile><properties><gpg.passphrase>${KEY}</gpg.passphrase></properties></profile></profiles></settings>`,
  );
  outside("git init -q project; touch project/a.swp");

  expect((await bash("git config user.name; git config user.email; git status -s")).text).toBe(
    "Test Person\nwork@example.test\n",
  );
  const { text } = await bash("cd; grep -rh . .");
  expect(text).not.toContain(KEY);
  for (const kept of ["[source.m]\nregistry", "GOPROXY=http://m/", "<url>http://m/</url>"])
    expect(text).toContain(kept);
});

test("a command finds the person's packages, and cannot change them", async () => {
  const { bash, write, read: stored, has, draw } = await makePlace();
  const crates = ".cargo/registry/cache/mirror";
  write(`home/${crates}/a.crate`, "theirs\n");
  write("project/Cargo.toml", "");

  expect((await bash(`cd ~/${crates}; cat a.crate; echo bad > a.crate`)).text).toMatch(/^theirs\n.*Read-only/);
  await bash(`cd ~/${crates}; rm a.crate; echo bad > a.crate; echo new > b.crate`);
  expect([stored(`home/${crates}/a.crate`), has(`home/${crates}/b.crate`)]).toEqual(["theirs\n", false]);
  expect(await use(read, { path: `~/${crates}/b.crate` }, draw())).toContain("new");
});

test("a link or a file left in the private home does not lead a later mount astray", async () => {
  const { bash, write, outside, root } = await makePlace();
  outside("mkdir target");
  await bash(`ln -s /oldroot${root}/target ~/a; touch ~/b`);
  for (const name of ["a", "b"]) {
    write(`home/${name}/inner/file`, name);
    expect((await bash(`cat ~/${name}/inner/file`, { readable: `~/${name}/inner` })).text).toBe(name);
  }
  expect(outside("ls -A target")).toBe("");
});

test("the file tools see a command's /tmp and private home, and still name the person's", async () => {
  const { bash, boundary, write, root, userHome } = await makePlace();
  const name = `/tmp/${crypto.randomUUID()}`;
  await bash(`echo one > ${name}; ln -s ${name} link; mkdir ~/.logs; echo two > ~/.logs/last`);
  for (const path of [name, "link"]) expect(await use(read, { path }, boundary)).toContain("one");
  expect(await use(read, { path: "~/.logs/last" }, boundary)).toContain("two");

  await use(writeTool, { path: `${name}.d/new`, content: "three" }, boundary);
  expect((await bash(`cat ${name}.d/new`)).text).toBe("three");

  write("beside", "");
  for (const path of [join(root, "beside"), join(root, "new"), join(userHome, "new"), join(userHome, ".gitconfig")]) {
    expect(read.plan({ path }, { boundary } as never).target).toBe(path);
  }
});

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

  expect((await bash("git commit -qm two && git revert --no-edit HEAD")).state).toBe("completed");
  expect(outside("cat project/old.pem")).toBe(`${KEY}\n`);
});

test("a denied file is masked among packages too, and those still load and can be replaced", async () => {
  const { bash, write, terms, has } = await makePlace();
  write("project/node_modules/own/.env", KEY);
  for (const name of ["config/data.json", "config.js"]) write(`project/node_modules/own/${name}`, "1");
  terms.rules = [deny("read", ".env*"), deny("read", "config*")];

  const { text } = await bash("cd node_modules/own; cat config/data.json config.js .env");
  expect(text).toMatch(/^11cat: \.env: Permission denied/);
  await bash("rm -rf node_modules");
  expect(has("project/node_modules")).toBe(false);
});

test("only variables that are named are passed on, and plan mode writes in no folder of the person's", async () => {
  const { bash, terms, has } = await makePlace({ env: { NODE_ENV: "test", OTHER: "other" } });
  Object.assign(terms, { variables: ["NODE_ENV", "UNSET"], readOnly: true });

  const { text } = await bash('echo "$NODE_ENV,$OTHER" > /tmp/out; cat /tmp/out; touch made');
  expect(text).toMatch(/^test,\n.*Read-only/);
  expect(text).toContain("[Sandbox: this is plan mode");
  expect(has("project/made")).toBe(false);
});

test("a command outside the sandbox has the person's logins, but none of Belay's keys", async () => {
  const { bash, plan, write } = await makePlace({ env: { SSH_AUTH_SOCK: "/agent" } });
  write("home/.netrc", "login\n");

  expect(plan({ command: "git push", outside: true }).needs).toContainEqual({ kind: "outside" });
  const command = 'cat ~/.netrc; echo "$SSH_AUTH_SOCK,$OPENAI_API_KEY"';
  expect((await bash(command, { outside: true })).text).toBe("login\n/agent,\n");
});
