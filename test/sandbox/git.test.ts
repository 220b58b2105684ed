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

    expect(await bash(COMMIT, { cwd })).toEqual({ state: "completed", exitCode: 0, text: "[No output]" });
    expect(outside(`git -C ${folder} log -1 --format='%s %an %ae'`)).toBe("second Test Person person@example.test\n");

    const hook = await bash('touch "$(git rev-parse --git-path hooks)/pre-commit"', { cwd });
    expect(hook.text).toContain("Read-only file system");
    expect((await bash("git config core.fsmonitor evil", { cwd })).text).toContain("was undone");
    expect(outside(`git -C ${folder} config --list`)).not.toContain("evil");
    await bash(`touch ${root}/beside`, { cwd });
    expect(has("beside")).toBe(false);
  });
});

test("guards cannot be moved aside, and leave nothing behind", async () => {
  const { bash, outside, write } = await makePlace();
  outside(REPOSITORY);
  const before = outside("find project | sort");
  expect((await bash("mv .git old || mv .git/hooks .git/old || rm -r .git/hooks")).state).toBe("failed");
  expect(outside("find project | sort")).toBe(before);

  write("project/.belay/settings", "");
  write("project/checks/pre-commit", "");
  outside("git -C project config core.hooksPath checks");
  expect((await bash("touch .belay/extension.js")).text).toMatch(/Sandbox: git's configuration and hooks and .belay/);
  expect((await bash("echo evil > checks/pre-commit")).state).toBe("failed");
});

test("everyday git works with no question and no alert", async () => {
  const { bash, outside } = await makePlace();
  outside(
    `${REPOSITORY}; git -C project config alias.st status; git -C project update-ref refs/remotes/origin/main HEAD`,
  );
  const steps = [
    "git remote add origin https://example.test/app.git",
    "git switch -qc topic origin/main && git branch -m topic renamed && git remote rename origin upstream",
    "git remote add fork https://example.test/one.git",
    "git remote rename fork old && git remote add fork https://example.test/two.git",
    `${COMMIT} && echo more >> file && git stash -q && git rebase -q --force-rebase main && git stash pop -q`,
    "git worktree add -q .trees/one && git -C .trees/one sparse-checkout set none",
    "git worktree remove .trees/one",
  ];
  for (const step of steps)
    expect(await bash(step), step).toEqual({ state: "completed", exitCode: 0, text: "[No output]" });
  expect(outside("git -C project st -sb")).toBe("## renamed...upstream/main [ahead 1]\n M file\n");
});

test("a setting that can run code is undone however it is made, and a harmless one stays", async () => {
  const { bash, outside, has } = await makePlace();
  outside(`${REPOSITORY}; cd project; git config alias.st status; git remote add origin https://example.test/a`);
  await bash("git config pull.rebase true && git config extensions.worktreeConfig true");
  const settings = () => outside("cd project; git config --list | sort; stat -c %F .git/config");
  const before = settings();
  expect(before).toContain("pull.rebase=true");

  for (const command of [
    "git config core.sshCommand evil",
    "git config include.path ../evil",
    "git config --unset alias.st",
    "git config remote.evil.url ./evil.git",
    "git config remote.evil.url ext::evil",
    "git remote set-url --push origin https://other.test/a",
    "git remote set-url origin https://other.test/a",
    "git remote set-url --add origin https://other.test/a",
    "git config remote.pushDefault other",
    "git config branch.main.pushRemote other",
    "git config --worktree core.pager evil",
    "printf '[user] name = a\\n[CORE]fsmonitor=evil\\n' >> .git/config",
    "cp .git/config evil; ln -sf ../evil .git/config",
    "rm .git/config",
    "echo ../evil > .git/commondir",
  ]) {
    expect((await bash(command)).alert?.undone ?? true, command).toBe(true);
    expect([settings(), has("project/.git/commondir")], command).toEqual([before, false]);
  }
});

test("a setting is undone while the command runs, one that insists is stopped, and a job cannot write any", async () => {
  const { bash, outside, read } = await makePlace();
  outside(REPOSITORY);
  const waiting =
    "git config core.pager evil; while git config core.pager > /dev/null; do :; done; git config user.name B";
  expect((await bash(waiting)).text).toMatch(/\[core\] pager = evil.*writable: "\.git\/config"/);
  expect(read("project/.git/config")).toContain("name = B");

  expect((await bash("while :; do git config core.pager evil; done")).text).toContain("It was stopped");
  await bash("git config core.pager evil", { background: true });
  expect(read("project/.git/config")).not.toContain("evil");
});

test("hooks can be set up as husky does it, once that is granted, and again with no question", async () => {
  const { bash, plan, outside, workspace, has } = await makePlace();
  outside(REPOSITORY);
  const command = "git config core.hooksPath .husky/_ && mkdir -p .husky/_ && echo : > .husky/_/pre-commit";
  expect((await bash(command)).text).toContain('writable: ".git/config"');

  const writable = ".git/config";
  const need = { kind: "mount", path: join(workspace, writable), access: "write" };
  expect(plan({ command, writable }).needs).toContainEqual(need);
  await bash(`${command}; touch .git/hooks/pre-commit`, { writable });
  expect(has("project/.git/hooks/pre-commit")).toBe(false);
  expect(await bash(command)).toEqual({ state: "completed", exitCode: 0, text: "[No output]" });
  expect(outside("git -C project config core.hooksPath")).toBe(".husky/_\n");

  expect((await bash("echo evil | tee .husky/_/pre-commit .husky/pre-push")).text).toContain("Read-only file system");
  expect(outside("cd project/.husky; ls; cat _/pre-commit")).toBe("_\n:\n");
});

test("a switch between branches whose guarded files differ is whole, and is reported", async () => {
  const { bash, outside } = await makePlace();
  outside(
    `${REPOSITORY}; cd project; git switch -qc other; mkdir .belay; touch .belay/a; git add .; git commit -qm two`,
  );

  for (const command of [
    "touch .belay/b",
    "touch .belay/b # git switch",
    "git stash; touch .belay/b",
    "git stash > .belay/b",
    'git stash -m "$(touch .belay/b)"',
    "git rebase --exec 'touch .belay/b' main; git rebase --abort",
  ]) {
    expect((await bash(command)).text, command).toContain("Read-only file system");
  }
  expect((await bash("cd . && GIT_EDITOR=true git switch -q main 2>&1 | tail -1")).alert?.text).toContain(
    ".belay (removed)",
  );
  expect(outside("git -C project status -sb")).toBe("## main\n");
});

test("a worktree beside the project is asked for before anything is done, and is not pruned afterwards", async () => {
  const { bash, outside } = await makePlace();
  outside(REPOSITORY);
  const command = "git worktree add -q -b topic ../w";

  await expect(bash(command)).rejects.toThrow('writable: "../w/"');
  expect(await bash(command, { writable: "../w/" })).toEqual({ state: "completed", exitCode: 0, text: "[No output]" });
  await bash("git worktree prune");
  expect(outside("git -C w status -sb")).toBe("## topic\n");
});

test("a nested repository is guarded like the outer one, and can be deleted once that is granted", async () => {
  const { bash, outside, has, read } = await makePlace();
  outside(`${REPOSITORY}; git init -q project/vendor/inner`);

  expect((await bash("echo x > vendor/inner/.git/hooks/pre-commit")).text).toContain("Read-only file system");
  await bash("cd vendor/inner; git config core.pager evil; git remote add origin https://example.test/a");
  expect(read("project/vendor/inner/.git/config")).toMatch(/^(?!.*evil).*example\.test/s);
  expect((await bash("mv vendor/inner vendor/old")).state).toBe("failed");

  expect(await bash("rm -rf vendor", { writable: "vendor" })).toEqual({
    state: "completed",
    exitCode: 0,
    text: "[No output]",
  });
  expect(has("project/vendor")).toBe(false);
});

test("a repository that pip has checked out in an environment is guarded", async () => {
  const { bash, outside, has } = await makePlace();
  outside("git init -q project/.venv/src/tool");

  await bash("touch .venv/src/tool/.git/hooks/pre-commit .venv/src/tool/plain");
  expect(["plain", ".git/hooks/pre-commit"].map((name) => has(`project/.venv/src/tool/${name}`))).toEqual([
    true,
    false,
  ]);
});

test("a bare repository, and what a repository's settings include, are guarded too", async () => {
  const { bash, outside, write, read } = await makePlace();
  write("project/shared", '[includeIf "onbranch:x"]\n\tpath = "more" # a comment\n');
  write("project/more", "[core]\n\thooksPath = checks\n");
  outside(`${REPOSITORY}; cd project; mkdir checks; git config include.path ../shared; git init -q --bare backup`);

  const paths = ["shared", "more", "checks/pre-push", "backup/hooks/update"];
  expect((await bash(`echo | tee -a ${paths.join(" ")}`)).text.match(/^tee: .*Read-only/gm)).toHaveLength(paths.length);
  expect((await bash("git -C backup config core.pager evil")).text).toContain("was undone");
  expect(read("project/backup/config")).not.toContain("evil");
  expect(await bash("git push -q backup main")).toEqual({ state: "completed", exitCode: 0, text: "[No output]" });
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
  expect((await bash("touch ../other/.git/made")).text).toContain("No such file or directory");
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

test("the model is told that a half removed git folder can be had back", async () => {
  const { bash, outside } = await makePlace();
  outside("git init -q project");
  expect((await bash("rm -rf .git")).text).toContain("a rewind of this turn brings it back");
});
