import { randomUUID } from "node:crypto";
import { readdirSync, readlinkSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { restoreProtected } from "../../src/host/sandbox/protected-files/restore.ts";
import { watchProtectedFiles } from "../../src/host/sandbox/protected-files/watch.ts";
import { makePlace } from "./place.ts";

const INIT = "git init -q project";
const HUSKY = `${INIT}; git -C project config core.hooksPath .husky/_; mkdir -p project/.husky`;

async function makeWatchedPlace(setUp = "", env = {}) {
  const place = await makePlace({ env });
  onTestFinished(() => place.jobs.close());
  place.outside(setUp || ":");

  const run = async (command, options = {}) => {
    const operationId = randomUUID();
    const turn = new AbortController();
    const outcome = await place
      .bash(command, { operationId, signal: turn.signal, ...options })
      .finally(() => turn.abort());
    const paths = outcome.alert?.paths.map((path) => relative(place.workspace, path));
    return { ...outcome, paths, restore: () => restoreProtected(place.boundary, operationId) };
  };
  return { ...place, run };
}

test.each([
  ["git init", "", "git init -q && git config user.name A && git commit -q --allow-empty -m one"],
  ["git clone", "", "git init -q ~/source; git -C ~/source commit -q --allow-empty -m one; git clone -q ~/source ."],
  ["a nested clone", `${INIT}; git init -q project/a`, "git init -q /tmp/source && git clone -q /tmp/source b"],
  [
    "a commit",
    `${INIT}; git -C project config alias.st status; touch project/.git/hooks/old`,
    "git commit -q --allow-empty -m one",
  ],
])("%s raises no alert", async (_name, setUp, command) => {
  const { run } = await makeWatchedPlace(setUp);
  expect(await run(command)).toMatchObject({ state: "completed", paths: undefined });
});

test.each([
  ["a/.git", INIT, "mkdir a && echo 'gitdir: ../other' > a/.git"],
  [".git", "", "echo 'gitdir: other' > .git"],
])("a new %s is reported to both, and can be taken away", async (path, setUp, command) => {
  const { run, has } = await makeWatchedPlace(setUp);
  const { paths, text, restore } = await run(command);
  expect(paths).toEqual([path]);
  expect(text).toContain(`${path} (new)`);

  await restore();
  expect(has(`project/${path}`)).toBe(false);
});

test.each([
  [".git/hooks/pre-commit", "", "git init -q && echo x > .git/hooks/pre-commit"],
  [".git/hooks/a", `${INIT}; rm -r project/.git/hooks`, "mkdir .git/hooks && echo x > .git/hooks/a"],
  [".belay", "", "mkdir -p .belay/a && echo x > .belay/a/b"],
  ["shared", `${INIT}; git -C project config include.path ../shared`, "touch shared"],
  [".husky", `${INIT}; git -C project config core.hooksPath .husky`, "mkdir .husky && touch .husky/pre-push"],
  [".husky/pre-push", HUSKY, "touch .husky/pre-push"],
  [".git/commondir", "", "git init -q && echo ../other > .git/commondir"],
  ["a/b/.git/hooks/pre-commit", INIT, "git init -q a/b && echo x > a/b/.git/hooks/pre-commit"],
  ["r/hooks/update", INIT, "git init -q --bare r && touch r/hooks/update"],
  [".git/modules/a/hooks/x", INIT, "git init -q --bare .git/modules/a && touch .git/modules/a/hooks/x"],
])("a new %s is taken away unasked, and the person can have it back", async (path, setUp, command) => {
  const { run, has } = await makeWatchedPlace(setUp);
  const { paths, text, alert, restore } = await run(command);
  expect([paths, alert.undone, has(`project/${path}`)]).toEqual([[path], true, false]);
  expect(text).toContain(`Belay took away ${path}`);

  await restore();
  expect([(await run("true")).paths, has(`project/${path}`)]).toEqual([undefined, true]);
});

test.each([
  [".husky/", ".husky/_/h", HUSKY],
  [".belay/", ".belay/prompts/a.md", ""],
])("asking for %s, as the result says, lets %s stay", async (writable, path, setUp) => {
  const { run, has } = await makeWatchedPlace(setUp);
  const command = `mkdir -p ${dirname(path)} && echo x > ${path}`;
  expect([(await run(command)).text, has(`project/${path}`)]).toEqual([
    expect.stringContaining(`writable: "${writable}"`),
    false,
  ]);
  expect([(await run(command, { writable })).paths, has(`project/${path}`)]).toEqual([undefined, true]);
});

test("a large protected file is put back too, and one past the limit stops every command", async () => {
  const { run, outside, has } = await makeWatchedPlace(
    "mkdir project/.belay; seq 1500000 | tee original > project/.belay/tool",
    { BELAY_BWRAP: "/nonexistent" },
  );
  await (await run("echo x > .belay/tool")).restore();
  expect(outside("cmp original project/.belay/tool && wc -c < original")).toBe("10888896\n");

  outside("truncate -s 257M project/.belay/tool");
  await expect(run("touch made")).rejects.toThrow(/nothing ran: .*tool has over 256 MB/);
  expect(has("project/made")).toBe(false);
});

test("a copy of the person's hook stays, and so does one that they add to a guarded folder during a command", async () => {
  const { run, has, write } = await makeWatchedPlace(`${INIT}; echo mine > project/.git/hooks/a`);
  const running = run("git init -q b; cp .git/hooks/a b/.git/hooks; touch up; until [ -e go ]; do sleep 0.02; done");
  await expect.poll(() => has("project/up")).toBe(true);
  write("project/.git/hooks/new", "new");
  write("project/go", "");

  expect((await running).paths).toEqual([".git/hooks/new", "b/.git/hooks/a"]);
  expect([has("project/.git/hooks/new"), has("project/b/.git/hooks/a")]).toEqual([true, true]);
});

test.each([
  "git config core.fsmonitor ./x",
  "git config core.hooksPath src",
  "echo '[CORE] FsMonitor = ./x' >> .git/config",
])("after %s, a new repository keeps only its harmless settings, and no other file is touched", async (command) => {
  const { run, read, outside } = await makeWatchedPlace("mkdir project/src; echo mine > project/src/a");
  const { paths, restore } = await run(`git init -q && git remote add origin ../there && ${command}`);
  expect(paths).toEqual([".git/config"]);
  expect(read("project/.git/config")).not.toMatch(/fsmonitor|hooksPath/i);
  expect(outside("git -C project remote")).toBe("origin\n");
  expect(read("project/src/a")).toBe("mine\n");

  await restore();
  expect(read("project/.git/config")).toMatch(/fsmonitor|hooksPath/i);
});

test("a replaced link and the script that a hook links to are put back", async () => {
  const { run, read, workspace } = await makeWatchedPlace(
    `${INIT}; cd project; echo old > check; chmod 755 check; ln -s ../../check .git/hooks/pre-commit; mkdir a b; ln -s a .belay`,
  );
  const { paths, restore } = await run("echo new > check; ln -sfn b .belay");
  expect(paths).toEqual([".belay", "check"]);

  await restore();
  expect(read("project/check")).toBe("old\n");
  expect(statSync(join(workspace, "check")).mode & 0o100).toBeTruthy();
  expect(readlinkSync(join(workspace, ".belay"))).toBe("a");
});

test("without a sandbox, a replaced .git file and a removed hook are put back", async () => {
  const { run, read } = await makeWatchedPlace(
    "git init -q main; cd main; git commit -q --allow-empty -m one; git worktree add -q ../project; echo x > .git/hooks/a",
    { BELAY_BWRAP: "/nonexistent" },
  );
  const marker = read("project/.git");
  await (await run("echo 'gitdir: other' > .git; rm ../main/.git/hooks/a")).restore();
  expect([read("project/.git"), read("main/.git/hooks/a")]).toEqual([marker, "x\n"]);
});

test("a large protected folder is watched too, and one that is too large stops every command", async () => {
  const { run, outside, has } = await makeWatchedPlace(
    "mkdir project/.belay; cd project/.belay; seq 1500 | xargs touch",
    {
      BELAY_BWRAP: "/nonexistent",
    },
  );
  expect((await run("echo x > .belay/1400")).paths).toEqual([".belay/1400"]);

  outside("cd project/.belay; seq 20000 | xargs touch");
  await expect(run("touch made")).rejects.toThrow(/nothing ran: .*over 20000 entries/);
  expect(has("project/made")).toBe(false);
});

test("putting back never goes through a link", async () => {
  const { run, read, outside, own } = await makeWatchedPlace("mkdir other; echo mine > other/a");
  const hook = await run("git init -q && echo x > .git/hooks/a");
  outside("rm -r project/.git/hooks; ln -s ../../other project/.git/hooks");
  await expect(hook.restore()).rejects.toThrow("replaced by a link");

  await (await run("ln -s ../other .belay")).restore();
  expect(read("other/a")).toBe("mine\n");
  expect(readdirSync(join(own.root, "protected"), { recursive: true })).toContainEqual(
    expect.stringMatching(/0-\.belay$/),
  );
});

test("what the person approved, or did between commands, is not reported", async () => {
  const { run, outside } = await makeWatchedPlace(INIT);
  expect(await run("git config alias.st status", { writable: ".git/config" })).toMatchObject({
    state: "completed",
    paths: undefined,
  });
  outside("touch project/.git/hooks/pre-push");
  expect((await run("true")).paths).toBeUndefined();
});

test("a job's change is reported once, with no further command, and putting it back is no new change", async () => {
  const { run, write, has, alerts, boundary, outside } = await makeWatchedPlace(INIT);
  await run("echo up; until [ -e go ]; do sleep 0.02; done; mkdir .belay; sleep 60", { background: true });
  outside("git -C project config alias.st status");
  write("project/go", "");

  await expect.poll(() => alerts, { timeout: 30_000 }).toHaveLength(1);
  const [{ operationId, alert }] = alerts;
  expect(alert.text).toMatch(/while a background job ran: \.belay \(new\)\.$/);
  expect((await run("true")).paths).toBeUndefined();

  await restoreProtected(boundary, operationId);
  expect([has("project/.belay"), (await run("true")).paths]).toEqual([false, undefined]);
});

test("a job cannot write git's settings after they have been rewritten, and can still read the repository", async () => {
  const { run, write, read, jobs, id } = await makeWatchedPlace(`${INIT}; git init -q project/inner`);
  const writes = "for r in . inner; do git -C $r config core.pager evil; echo pager = evil >> $r/.git/config; done";
  await run(`echo up; until [ -e go ]; do sleep 0.02; done; ${writes}; git status -s`, { background: true });
  const [job] = jobs.running(id);
  expect((await run("git config user.name B && git -C inner config user.name B")).state).toBe("completed");
  write("project/go", "");
  await job.ended;

  expect(read("project/.git/config") + read("project/inner/.git/config")).not.toContain("evil");
  expect(job.output).toContain("?? go");
  const commit = "git commit -q --allow-empty -m one";
  expect((await run(commit, { background: true })).text).toContain('writable: ".git"');
  expect((await run(commit, { background: true, writable: ".git" })).state).toBe("completed");
});

test("a setting that the person makes during a command is offered back, and then stays", async () => {
  const { run, outside, has, write } = await makeWatchedPlace(`${INIT}; git -C project config alias.st status`);
  const running = run("touch up; until [ -e go ]; do sleep 0.02; done; git config user.name B");
  await expect.poll(() => has("project/up")).toBe(true);
  outside("cd project; git config commit.gpgsign true; git config alias.st 'status -s'");
  await expect.poll(() => outside("git -C project config --local -l")).not.toContain("gpgsign");
  write("project/go", "");

  const { alert, restore } = await running;
  expect(alert).toMatchObject({ undone: true, text: expect.stringContaining("[commit] gpgsign = true") });
  expect(outside("git -C project config --local -l")).not.toContain("gpgsign");

  const next = run("touch again; until [ -e end ]; do sleep 0.02; done");
  await expect.poll(() => has("project/again")).toBe(true);
  await restore();
  write("project/end", "");
  expect((await next).alert).toBeUndefined();
  const settings = outside("git -C project config --local --get-regexp '^(commit|alias|user)' | sort");
  expect(settings).toBe("alias.st status -s\ncommit.gpgsign true\nuser.name B\n");
});

test("a command that was never checked, as after a crash, is checked by the next, with no new record", async () => {
  const { run, boundary, outside, own } = await makeWatchedPlace(INIT);
  await run("true");
  const record = () => statSync(join(own.root, "protected/watch.json")).ino;
  const before = record();

  (await watchProtectedFiles({ script: "", boundary, network: false, granted: [] }))[Symbol.dispose]();
  expect(record()).toBe(before);
  outside("mkdir project/.belay");
  expect((await run("true")).paths).toEqual([".belay"]);
});

test.each([
  ["node_modules/inner", "true"],
  ["node_modules/inner", "git update-index --index-version 4"],
  ["node_modules/inner", "git update-index --split-index"],
  ["$(printf 'caf\\351')", "true"],
])("a new submodule in %s loses the settings that would run code, after %s", async (place, then) => {
  const { bash, outside, has } = await makePlace();
  outside("cd project; git init -q; touch a-file node_modules.txt; git add .");
  try {
    const { text } = await bash(
      `git init -q ${place}; git -C ${place} commit -q --allow-empty -m first; git add -f ${place} 2>/dev/null; ${then}
       git -C ${place} config core.fsmonitor "touch $PWD/ran"`,
    );
    outside("cd project; git status");
    expect(has("project/ran")).toBe(false);
    expect(text).toContain(".git/config");
    expect((await bash(`git -C ${place} log --format=%s`)).text).toBe("first\n");
  } finally {
    outside("rm -rf project/caf*");
  }
});
