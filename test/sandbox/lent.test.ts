import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isClosed } from "../../src/host/sandbox/boundary/boundary.ts";
import { grepTool } from "../../src/host/tools/files/grep.ts";
import { readTool } from "../../src/host/tools/files/read.ts";
import { writeTool } from "../../src/host/tools/files/write.ts";
import { KEY, makePlace, serve, use } from "./place.ts";

const read = readTool;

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
