import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { protectedPaths } from "../../src/host/sandbox/git.ts";
import { makePlace, serve } from "./place.ts";

const REPOSITORY = "git init -q project; git -C project commit -q --allow-empty -m first";
const COMMIT = "echo new > file && git add file && git commit -qm second";

describe.each(["/tmp", "/var/tmp"])("under %s", (under) => {
  test.each([
    ["a repository", "project", ""],
    ["a subfolder", "project/part", "mkdir project/part"],
    ["a worktree", "tree", "git -C project worktree add -q ../tree"],
    ["a worktree's subfolder", "tree/part", "git -C project worktree add -q ../tree; mkdir tree/part"],
    [
      "a submodule",
      "outer/part",
      "git init -q outer; git -C outer -c protocol.file.allow=always submodule add ../project part",
    ],
    ["a repository whose .git is a link", "project", "mv project/.git project/data; ln -s data project/.git"],
  ])("a commit in %s has the person's identity, and hooks and settings stay closed", async (_, folder, setUp) => {
    const { bash, root, outside, has } = await makePlace({ under });
    outside(`${REPOSITORY}; ${setUp}`);
    const cwd = join(root, folder);

    expect(await bash(COMMIT, { cwd })).toEqual({ state: "completed", text: "[No output]" });
    expect(outside(`git -C ${folder} log -1 --format='%s %an %ae'`)).toBe("second Test Person person@example.test\n");

    const hook = await bash('touch "$(git rev-parse --git-path hooks)/pre-commit"', { cwd });
    expect(hook.text).toContain("Read-only file system");
    expect((await bash("git config core.fsmonitor evil", { cwd })).state).toBe("failed");
    await bash(`touch ${root}/beside`, { cwd });
    expect(has("beside")).toBe(false);
  });
});

test("guards cannot be moved aside, and leave nothing behind", async () => {
  const { bash, outside, write } = await makePlace();
  outside(REPOSITORY);
  const before = outside("find project | sort");
  expect((await bash("mv .git old || mv .git/hooks .git/old || rm .git/config")).state).toBe("failed");
  expect(outside("find project | sort")).toBe(before);

  write("project/.belay/settings", "");
  write("project/checks/pre-commit", "");
  outside("git -C project config core.hooksPath checks");
  expect((await bash("touch .belay/extension.js")).text).toMatch(/Sandbox: git's configuration and hooks and .belay/);
  expect((await bash("echo evil > checks/pre-commit")).state).toBe("failed");
});

test("adding a remote is explained, and works once that is granted, with hooks still closed", async () => {
  const { bash, plan, outside, workspace, has } = await makePlace();
  outside(REPOSITORY);
  const command = "git remote add origin ../elsewhere";
  expect((await bash(command)).text).toMatch(/Sandbox: .*"\.git\/config"/);

  const writable = ".git/config";
  expect(plan({ command, writable }).needs).toContainEqual({
    kind: "mount",
    path: join(workspace, writable),
    access: "write",
  });
  await bash(`${command}; touch .git/hooks/pre-commit`, { writable });
  expect(outside("git -C project remote")).toBe("origin\n");
  expect(has("project/.git/hooks/pre-commit")).toBe(false);
});

test("a push is explained, without network and without a login", async () => {
  const { bash, outside } = await makePlace();
  const { url } = await serve((_, reply) => reply.writeHead(401, { "www-authenticate": "Basic" }).end());
  outside(REPOSITORY);

  expect((await bash(`git push ${url} main`)).text).toMatch(/--allow-host[\s\S]*logins are hidden/);
  expect((await bash(`git push ${url} main`, { hosts: [url] })).text).toMatch(/Exit code 128]\n.*logins are hidden/);
});

test.each([
  ["a file that names another repository", "echo gitdir: ../other/.git > .git"],
  ["a link to another repository", "ln -s ../other/.git .git"],
  ["a file that names another's worktree", "echo gitdir: ../other/.git/worktrees/tree > .git"],
  ["a commondir", "git init -q; echo ../../other/.git > .git/commondir"],
  ["a named pipe", "mkfifo .git"],
])("%s, written by a command, opens nothing to the next", async (_, trick) => {
  const { bash, outside, has } = await makePlace({ under: "/var/tmp" });
  outside("git init -q other; cd other; git commit -q --allow-empty -m first; git worktree add -q ../tree");

  expect((await bash(trick)).state).toBe("completed");
  expect((await bash("touch ../other/.git/made")).text).toContain("Read-only file system");
  expect(has("other/.git/made")).toBe(false);
});

test("a folder that was granted once cannot be dressed up as a git folder", async () => {
  const { bash, has } = await makePlace();
  const dress = `mkdir -p ~/out/worktrees/a; touch ~/out/HEAD; echo $PWD/.git > ~/out/worktrees/a/gitdir`;
  await bash(`${dress}; echo gitdir: ~/out/worktrees/a > .git`, { writable: "~/out/" });

  await bash("touch ~/out/made");
  expect([has("home/out/HEAD"), has("home/out/made")]).toEqual([true, false]);
});

test("a repository of the whole home is not lent to a project inside it", async () => {
  const { bash, outside, userHome } = await makePlace();
  outside("git init -q home; mkdir home/app");
  expect((await bash("git status", { cwd: join(userHome, "app") })).text).toContain("not a git repository");
});

test("the protected paths include those that do not exist yet", async () => {
  const { outside, workspace } = await makePlace();
  outside(REPOSITORY);
  const expected = [".belay", ".git/hooks", ".git/config", ".git/commondir"].map((name) => join(workspace, name));
  expect(protectedPaths(workspace)).toEqual(expect.arrayContaining(expected));
});
