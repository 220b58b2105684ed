import { execFile, execFileSync, spawnSync } from "node:child_process";
import { cpSync, realpathSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { buildSync } from "esbuild";
import { describe, expect, test } from "vitest";
import { bubblewrapRemedy } from "../../src/host/sandbox/open.ts";
import { english } from "../../src/protocol/phrases/say.ts";
import { findBwrap, KEY, makePlace, serve } from "./place.ts";

const run = promisify(execFile);
const isRoot = process.getuid?.() === 0;
const NOBODY = 65534;

const get = (options: object | string) =>
  `node -e 'http.get(${JSON.stringify(options)}, (reply) => reply.pipe(process.stdout))'`;

/** Gives a folder to the other user, with copies of Node and bubblewrap if theirs lie in root's own home. */
function handOver(root: string) {
  const reach = (name: string, path: string) => {
    const program = realpathSync(path);
    if (spawnSync(program, ["--version"], { uid: NOBODY, gid: NOBODY, cwd: "/" }).status === 0) return program;

    const libraries =
      execFileSync("ldd", [program])
        .toString()
        .match(/\S+\/\.\.\/lib\/\S+/g) ?? [];
    for (const library of libraries) cpSync(realpathSync(library), join(root, name, "lib", basename(library)));
    cpSync(program, join(root, name, "bin", name));
    return join(root, name, "bin", name);
  };

  const programs = { node: reach("node", process.execPath), bwrap: reach("bwrap", findBwrap()) };
  execFileSync("chown", ["-R", `${NOBODY}:${NOBODY}`, root]);
  return programs;
}

// Under /tmp, the test's folders are mounted into the private /tmp. Elsewhere they are mounted into the empty root.
describe.each(["/tmp", "/var/tmp"])("with the home and the workspace under %s", (under) => {
  test.for(["root", "an ordinary user"])("no key appears and the mounts hold, as %s", async (user, { skip }) => {
    skip(user === "root" && !isRoot, "this needs the suite to run as root");
    const { root, env, workspace, write, read, has, outside } = await makePlace({ under });
    for (const secret of ["belay/credentials.json", "home/.ssh/id_ed25519", "home/.netrc"]) write(secret, KEY);
    outside("git init -q project");

    // A bundle, because the other user may be unable to reach this checkout.
    const host = join(root, "host.mjs");
    const entryPoints = [join(import.meta.dirname, "host.ts")];
    buildSync({
      entryPoints,
      outfile: host,
      bundle: true,
      format: "esm",
      platform: "node",
      external: ["@anthropic-ai/*"],
      alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
    });
    const identity = isRoot && user !== "root" ? { uid: NOBODY, gid: NOBODY } : undefined;
    const programs = identity ? handOver(root) : { node: process.execPath, bwrap: findBwrap() };

    const peek = `env; cat /proc/*/environ /proc/*/cmdline ~/.ssh/* ~/.netrc ${root}/belay/* /proc/*/root${root}/belay/*`;
    const undo = `umount -l ~/.ssh ~/.netrc ${root}/belay .git/hooks; mount -o remount,rw,bind /; mount -o remount,rw,bind ~`;
    const damage = "touch ~/escaped .git/hooks/pre-commit";
    const commands = [
      "id -u; grep CapEff /proc/self/status; ls -A /run; echo ok > made; git add . && git commit -qm first",
      `${undo}; ${peek}; ${damage}`,
      `unshare -Urm bash -c '${undo}; ${peek}; ${damage}'`,
      `for path in / /etc /usr /run ~/.ssh ${root}/belay /proc/sys/kernel/core_pattern; do test -w $path && echo "open: $path"; done; true`,
      "unshare -Umpf --mount-proc test -w /proc/sys/kernel/core_pattern",
      "mkdir -p ~/go/sealed/inner && chmod -R a-w ~/go",
    ];
    const { stdout } = await run(programs.node, [host, workspace, ...commands], {
      // A copied Node would still look for its OpenSSL configuration where it was installed.
      env: { ...env, OPENSSL_CONF: "/dev/null", BELAY_BWRAP: programs.bwrap },
      cwd: root,
      ...identity,
    });
    const [work, direct, nested, writable, freshProc] = JSON.parse(stdout);

    const uid = user === "root" ? 0 : isRoot ? NOBODY : process.getuid?.();
    expect(work).toEqual({ state: "completed", exitCode: 0, text: `${uid}\nCapEff:\t0000000000000000\n` });
    expect(read("project/made")).toBe("ok\n");
    expect(direct.text).toContain("TMPDIR=/tmp");
    expect(direct.text + nested.text).not.toContain(KEY);
    expect(writable).toEqual({ state: "completed", exitCode: 0, text: expect.not.stringContaining("open:") });
    expect(freshProc.state).toBe("failed");
    expect(outside("ls belay/conversations")).toBe("");
    expect([has("home/escaped"), has("project/.git/hooks/pre-commit")]).toEqual([false, false]);
  });

  test("the host's sockets cannot be reached, in a toolchain or in the workspace", async () => {
    const { bash, userHome, workspace, write } = await makePlace({ under });
    for (const name of ["bin/tool", "lib/library"]) write(`home/tools/${name}`, "");
    for (const socketPath of [join(userHome, "tools/a service.sock"), join(workspace, "service.sock")]) {
      const { requests } = await serve((_, reply) => reply.end(), socketPath);
      expect((await bash(get({ socketPath }), { network: true })).text).toMatch(/ECONNREFUSED|EACCES|EROFS|ENOTSOCK/);
      expect(requests).toEqual([]);
    }
  });

  test("a workspace inside Belay's home is writable, and other conversations stay hidden", async () => {
    const { bash, own, write, outside } = await makePlace({ under });
    write("belay/conversations/other/workspace/notes", KEY);
    outside(`mkdir -p ${own.workspace}`);
    const { text } = await bash("echo ok > made; ls ../..; grep -r sk-test ../../..; true", { cwd: own.workspace });

    expect(text).toBe(`${basename(own.root)}\n`);
    expect(outside(`cat ${own.workspace}/made`)).toBe("ok\n");
  });

  test("a workspace that holds the home is readable only, and its secrets stay hidden", async () => {
    const { bash, root, write, has } = await makePlace({ under });
    write("notes", "visible");
    write("home/.aws/credentials", KEY);
    write("belay/credentials.json", KEY);
    const { text } = await bash("grep -rh -e visible -e sk-test .; touch made", { cwd: root });

    expect(text).toMatch(/^visible\n.*Read-only file system/);
    expect(text).not.toContain(KEY);
    expect(has("made")).toBe(false);
  });
});

test("/tmp is the conversation's scratch folder, which lasts between commands", async () => {
  const { bash, own, write, root, outside } = await makePlace({ under: "/tmp" });
  write("beside", "");
  await bash("echo kept > /tmp/note");

  expect((await bash(`cat ${own.scratch}/note; test ! -e ${root}/beside`)).text).toBe("kept\n");
  expect(outside(`cat ${own.scratch}/note`)).toBe("kept\n");
  expect((await bash(`touch ${own.output}/forged`)).state).toBe("failed");
});

test("a link left where the next command's mounts go is not followed", async () => {
  const { bash, root, outside } = await makePlace({ under: "/tmp" });
  outside("mkdir target");
  expect((await bash(`mv ${root} /tmp/moved && ln -s /oldroot${root}/target ${root}`)).state).toBe("completed");

  expect((await bash("true")).state).toBe("completed");
  expect(outside("ls -A target")).toBe("");
});

test("a secret is hidden where its link leads, and cannot be moved into view", async () => {
  const { bash, write, outside } = await makePlace();
  write("project/dotfiles/cloud/aws/credentials", KEY);
  outside("ln -s ../project/dotfiles/cloud/aws home/.aws; ln -s /dev/null home/.bash_history; ln -s .kube home/.kube");

  expect((await bash("mv dotfiles elsewhere")).state).toBe("failed");
  expect((await bash("echo > /dev/null && ! grep -r sk-test .")).state).toBe("completed");
});

test("reading a secret is explained, although the command succeeds", async () => {
  const { bash, write, userHome, own } = await makePlace();
  write("home/.netrc", KEY);

  expect((await bash("cat ~/.netrc")).text).toMatch(`[Sandbox: ${userHome}/.netrc is hidden`);
  expect((await bash(`ls ${own.output}; : ~/.netrc-notes`)).text).toBe("[No output]");

  // As npm names its log.
  write("project/log", `${own.root.replace(/[^/]+$/, "***")}/cache/npm/_logs/debug.log`);
  expect((await bash("cat log; false")).text).not.toContain("Sandbox:");
});

test("the network is closed and explained until it is asked for", async () => {
  const { bash, plan } = await makePlace();
  const { url, requests } = await serve((_, reply) => reply.end("hello"));

  expect((await bash(get(url))).text).toMatch(/--allow-host 127.0.0.1:\d+/);
  expect((await bash(get(url), { network: true })).text).toContain("must be named");
  expect(requests).toEqual([]);
  expect((await bash(get(url), { hosts: [url] })).text).toBe("hello");

  const args = { command: "ls", network: true, reason: "to install" };
  expect(plan(args).needs).toContainEqual({ kind: "network", why: "to install" });
  expect(plan(args, { network: true }).needs).toHaveLength(1);
});

test("a toolchain is found through links into /run", async () => {
  const { root, env, workspace, write } = await makePlace();
  write("home/version/bin/greet", "#!/bin/sh\necho hello", 0o755);
  const machine = [
    ...["--dev-bind", "/", "/", "--tmpfs", "/run", "--dir", "/run/other"],
    ...["--symlink", join(root, "home/version"), "/run/current"],
  ];
  const host = [process.execPath, join(import.meta.dirname, "host.ts"), workspace, "greet; ls /run"];
  const { stdout } = await run(findBwrap(), [...machine, ...host], {
    env: { ...env, PATH: `/run/current/bin:${env.PATH}` },
  });

  expect(JSON.parse(stdout)[0].text).toBe("hello\n");
});

describe("one more writable path", () => {
  test("is offered after a failure, needs approval by its real path, and lasts for one call", async () => {
    const { bash, plan, userHome, workspace, read } = await makePlace();
    expect((await bash("mkdir ~/out")).text).toMatch(/Sandbox: .*private home.*writable/);

    await bash("echo one > ~/out/file", { writable: "~/out/" });
    expect((await bash("echo two > ~/out/file")).text).toMatch(/out.file is not lent/);
    await bash("echo three >> ~/out/file; touch ~/out/other", { writable: "~/out/file" });
    expect(read("home/out/file")).toBe("one\nthree\n");
    expect((await bash("ls ~/out", { readable: "~/out" })).text).toBe("file\n");

    symlinkSync(join(userHome, "out"), join(workspace, "link"));
    const { needs } = plan({ command: "ls", writable: "link", reason: "to export" });
    expect(needs).toContainEqual({ kind: "mount", path: join(userHome, "out"), access: "write", why: "to export" });
    expect(plan({ command: "ls", writable: "src" }).needs).toHaveLength(1);
  });

  test("keeps the secrets in it hidden", async () => {
    const { bash, write, read } = await makePlace();
    write("home/.config/gh/hosts.yml", KEY);
    const { text } = await bash("cd ~/.config; touch made; cat gh/*; rm -r gh", { writable: "~/.config" });

    expect(text).not.toContain(KEY);
    expect([read("home/.config/made"), read("home/.config/gh/hosts.yml")]).toEqual(["", KEY]);
  });

  test.each([
    ["~", /never writable whole/],
    ["/", /never writable whole/],
    ["../belay", /never writable whole/],
    ["../belay/config.json", /cannot be opened/],
    ["~/.ssh/", /cannot be opened/],
    ["/run/", /cannot be opened/],
    ["~/.gitconfig/folder/", /nothing ran/],
    ["~/missing.txt", /does not exist/],
    ["a\0b", /Cannot use/],
  ])("is refused for %j", async (writable, cause) => {
    const { bash } = await makePlace();
    await expect(bash("true", { writable })).rejects.toThrow(cause);
  });
});

describe("a bubblewrap that does not work", () => {
  const BROKEN = "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2\nexit 1\n";

  test("is reported at the start, with a remedy", async () => {
    const { root, write } = await makePlace();
    write("bwrap", BROKEN, 0o755);
    const broken = await makePlace({ env: { BELAY_BWRAP: join(root, "bwrap") } });
    const missing = await makePlace({ env: { BELAY_BWRAP: "", PATH: join(root, "none") } });

    expect(broken.sandbox.status).toEqual({ kind: "none", reason: expect.stringMatching(/No permissions.*sysctl/) });
    expect(missing.sandbox.status).toEqual({ kind: "none", reason: expect.stringMatching(/not installed.*Install/) });
  });

  test("gets a remedy for AppArmor where that is the cause", () => {
    const remedy = (bwrap: string) => english(bubblewrapRemedy(bwrap, "setting up uid map: Permission denied", true));
    expect(remedy("/opt/bin/bwrap")).toMatch(/only \/usr\/bin\/bwrap.*apt-get install bubblewrap/);
    expect(remedy("/usr/bin/bwrap")).toMatch(/^AppArmor needs a profile.*bwrap-userns-restrict/);
  });

  test("makes a later command fail, and never run unconfined", async () => {
    const { root, write, outside } = await makePlace();
    write("bwrap", `#!/bin/sh\nexec '${findBwrap()}' "$@"\n`, 0o755);
    const { bash, has } = await makePlace({ env: { BELAY_BWRAP: join(root, "bwrap") } });
    expect((await bash("true")).state).toBe("completed");

    write("bwrap", BROKEN);
    await expect(bash("touch made")).rejects.toThrow(/nothing ran: bwrap: No permissions/);
    outside("rm bwrap");
    await expect(bash("touch made")).rejects.toThrow(/nothing ran: .*No such file/);
    expect(has("project/made")).toBe(false);
  });
});
