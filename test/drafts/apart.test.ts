import { renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { denialOf } from "../../src/host/sandbox/boundary/denials.ts";
import { withCopiedDenials } from "../../src/host/sandbox/boundary/draft-copies.ts";
import { protectedPaths } from "../../src/host/sandbox/git.ts";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, edit, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { GIT, shell, treeOf } from "../checkpoints/place.ts";
import { cast, explore, heardBy, task, taskIdIn } from "../subagents/cast.ts";
import { numbered, openDraft } from "./place.ts";

const TEXT = numbered(30);

test("an agent that writes a file from memory takes away nothing that the person wrote since it read it", async () => {
  const mine = TEXT.replace("line 20\n", "person\n");
  const script = [
    reply(read("whole.txt"), read("later.txt"), read("seen.txt")),
    () => {
      app.write({ "whole.txt": mine, "later.txt": mine, "seen.txt": mine });
      return reply(
        read("whole.txt", { limit: 3 }),
        write("whole.txt", `agent\n${TEXT}`),
        edit("later.txt", "line 2\n", "edited\n"),
      );
    },
    write("later.txt", `agent\n${TEXT}`),
    say("Done"),
    read("seen.txt"),
    write("seen.txt", TEXT),
    say("Done"),
  ];
  await using app = await startApp({ script, files: { "whole.txt": TEXT, "later.txt": TEXT, "seen.txt": TEXT } });
  const conversationId = await app.start("Change them", { draft: true });
  await app.waitForEnd(conversationId);
  const apply = () => app.api.applyDraft({ params: { conversationId }, body: {} });
  expect(await apply()).toMatchObject({ conflicts: [] });
  expect([app.read("whole.txt"), app.read("later.txt")]).toEqual([`agent\n${mine}`, `agent\n${mine}`]);

  // What it has read is its to change.
  await app.run(["--continue", "Take that line out"]);
  await apply();
  expect(app.read("seen.txt")).toBe(TEXT);
});

test("a read that was cut short does not count as knowing what the person wrote further down", async () => {
  const long = "line\n".repeat(2500);
  const script = [
    () => {
      app.write({ "long.txt": `${long}person\n` });
      return read("long.txt");
    },
    write("long.txt", `agent\n${long}`),
    say("Done"),
  ];
  await using app = await startApp({ script, files: { "long.txt": long } });
  const conversationId = await app.start("Change it", { draft: true });
  await app.waitForEnd(conversationId);
  await app.api.applyDraft({ params: { conversationId }, body: {} });
  expect(app.read("long.txt").slice(-7)).toBe("person\n");
});

test.each([":", `git init -q; git add -A; ${GIT} commit -qm 1`])(
  "a command that writes a file from memory takes away nothing that the person wrote meanwhile (%s)",
  async (prepare) => {
    const mine = TEXT.replace("line 20\n", "person\n");
    const names = ["added", "gone", "moved", "whole"];
    await using place = openDraft("overlay", Object.fromEntries(names.map((name) => [name, TEXT])), prepare);
    await place.turn("cat *");
    for (const name of names) writeFiles(place.workspace, { [name]: mine });
    await place.turn("echo agent >> added; rm gone; mv moved renamed; seq -f 'line %g' 31 > whole");

    const { conflicts } = await place.apply();
    if (place.draft.layers.isOverlay) expect(conflicts).toHaveLength(2);
    expect(["added", "renamed"].map(place.read)).toEqual([`${mine}agent\n`, mine]);
    expect(place.read("whole")).toContain("person\n");
  },
);

test("with no git, a draft can change a file that another has just been applied to", async () => {
  const script = [
    bash("sed -i '20c first' a.txt"),
    say("Done"),
    bash("true"),
    async () => {
      await app.api.applyDraft({ params: { conversationId: first }, body: {} });
      return bash("sed -i '2c second' a.txt");
    },
    say("Done"),
  ];
  await using app = await startApp({ script, files: { "a.txt": TEXT } });
  const first = await app.start("One", { draft: true });
  await app.waitForEnd(first);
  const conversationId = await app.start("Two", { draft: true });
  await app.waitForEnd(conversationId);
  await app.api.applyDraft({ params: { conversationId }, body: {} });
  expect(app.read("a.txt")).toBe(TEXT.replace("line 20\n", "first\n").replace("line 2\n", "second\n"));
});

test("a file that is too large to apply keeps a draft, and goes along with its commits to a moved folder", async () => {
  const script = [
    bash("head -c 3000000 /dev/zero > large"),
    say("Done"),
    bash(`${GIT} commit -q --allow-empty -m second`),
    say("Done"),
    bash("echo $(git log --format=%s) $(ls)"),
    say("Done"),
  ];
  await using app = await startApp({ script, files: { "a.txt": TEXT } });
  const config = JSON.parse(app.read(join(app.home, "config.json")));
  const limit = (size: number) =>
    writeFiles(app.home, {
      "config.json": JSON.stringify({ ...config, checkpoints: { maxFileMegabytes: size, maxTotalMegabytes: size } }),
    });
  limit(1);
  shell(app.workspace, app.env, `git init -q; git add -A; ${GIT} commit -qm first`);
  const conversationId = await app.start("Make it", { draft: true });
  const params = { conversationId };
  await app.waitForEnd(conversationId);
  await expect(app.api.deleteConversation({ params })).rejects.toThrow("too large to apply");

  async function goOn(turn: number) {
    await app.send(conversationId, "More");
    await app.waitForSnapshot(
      conversationId,
      ({ conversation: { state } }) => state.turn === turn && state.lastOutcome,
    );
  }
  await goOn(2);
  const workspace = join(app.root, "moved");
  renameSync(app.workspace, workspace);
  await app.api.changeConversation({ params, body: { workspace } });
  await goOn(3);
  expect(app.model.requests.at(-1).messages.at(-1).text).toContain("second first a.txt large");

  limit(10);
  expect(await app.api.applyDraft({ params, body: {} })).toMatchObject({ applied: ["large"] });
});

test("a folder with HEAD and commondir is a repository's data, as is the one that it names", async () => {
  await using place = openDraft("elsewhere", {
    "x/HEAD": "ref: refs/heads/main\n",
    "x/commondir": "../y\n",
    "y/a": "",
  });
  const paths = ["x/commondir", "x/config.worktree", "y/config", "y/hooks"].map((path) => join(place.workspace, path));
  expect(protectedPaths(join(place.workspace, "x"))).toEqual(expect.arrayContaining(paths));
});

test("once a plan runs as a draft, neither an earlier subagent nor a schedule works in the folder itself", async () => {
  let id: string | undefined;
  const script = cast({
    Lead: [
      task("Write"),
      (request) => {
        id = taskIdIn(request);
        return say("Done");
      },
      () => call("task", { description: "More", prompt: "More", task_id: id }),
      call("schedule", { prompt: "Tidy", when: "every weekday at 9" }),
      say("Done"),
    ],
    Write: [say("Nothing yet"), write("real.txt", "x"), say("Wrote")],
  });
  await using app = await startApp({ script });
  const conversationId = await app.start("Lead", { mode: "auto" });
  const params = { conversationId };
  await app.waitForEnd(conversationId);
  await app.api.changeConversation({ params, body: { mode: "plan" } });
  await app.api.approvePlan({ params, body: { draft: true } });
  await app.answer(await app.waitForApproval(conversationId), "once");
  await app.waitForEnd(conversationId);

  expect(app.exists("real.txt")).toBe(false);
  expect(heardBy(app, "Lead")).toContain("It began before your draft did");
  expect(await app.api.listSchedules()).toMatchObject([{ workspace: app.workspace, draft: true }]);
});

test("a commit in a draft moves no ref of another repository whose working tree lies in it", async () => {
  await using app = await startApp({
    script: [bash(`cd linked; touch new; git add new; ${GIT} commit -qm second`), say("Done")],
  });
  const other = join(app.root, "other");
  writeFiles(other, { "a.txt": TEXT });
  shell(
    other,
    app.env,
    `git init -q; git add -A; ${GIT} commit -qm first; git worktree add -q ${app.workspace}/linked`,
  );
  const before = treeOf(other);

  await app.waitForEnd(await app.start("Commit", { draft: true, folders: [join(app.workspace, "linked")] }));
  expect([treeOf(other), heardBy(app, "Commit")]).toEqual([before, expect.stringContaining("Read-only")]);
});

test("a copy that only a job has written in is kept", async () => {
  await using place = openDraft("copy");
  await place.turn(":");
  await place.look("echo late > late.txt");
  await place.draft.close();
  expect(await place.listed()).toEqual(["added late.txt clean"]);
});

test.each([
  ["~/work/app/key", undefined, "key", "other"],
  ["~/work/**/*.pem", undefined, "deep/in/a.pem", "a.txt"],
  ["/nowhere/me/*/*/keys/*", undefined, "keys/a", "deep/keys/a"],
  ["app/secret", "/nowhere/me/work", "secret/a", "other"],
  [".env", "/nowhere/me/work", "deep/.env", "env"],
  ["*.key", "/nowhere/me/work/app/sub", "sub/deep/a.key", "a.key"],
])("the rule for %s holds in a copy at another path", (match, base, denied, free) => {
  const copied = { folder: "/nowhere/me/work/app", copies: ["/nowhere/copy"] };
  const denials = withCopiedDenials([{ tool: "read", match, base, decision: "deny" }], copied, "/nowhere/me");
  const boundary = { denials, folders: copied.copies, userHome: "/nowhere/me" };
  const isDenied = (path: string) => denialOf(boundary, ["read"], join("/nowhere/copy", path)) !== undefined;
  expect([isDenied(denied), isDenied(free)]).toEqual([true, false]);
});

test.each([[[]], [["--draft"]]])("a team that works in copies keeps the folder's deny rules %j", async (flags) => {
  const look = () => [reply(read("trusted.txt"), read("own.txt"), read("a.txt")), say("Seen")];
  const lead = [task("Write"), explore("Look"), say("Done")];
  await using app = await startApp({
    script: cast({ Lead: lead, Write: look(), Look: look() }),
    env: { BELAY_BWRAP: "/nonexistent" },
    files: {
      ".belay/config.json": JSON.stringify({ rules: [{ tool: "read", match: "trusted.txt", decision: "deny" }] }),
      "trusted.txt": "hidden words",
      "own.txt": "hidden words",
      "a.txt": "open words",
    },
  });
  const config = JSON.parse(app.read(join(app.home, "config.json")));
  const rules = [
    { tool: "read", match: `${dirname(app.workspace)}/*/own.txt`, decision: "deny" },
    { tool: "write", match: app.workspace, decision: "allow" },
  ];
  writeFiles(app.home, { "config.json": JSON.stringify({ ...config, rules }) });
  lead.unshift(write(join(app.workspace, "real.txt"), "x"));
  await app.cli(["trust", "."]);

  await app.run([...flags, "--mode", "auto", "Lead"]);
  for (const role of ["Write", "Look"]) expect(heardBy(app, role).match(/\w+ words/g)).toEqual(["open words"]);
  expect(app.exists("real.txt")).toBe(flags.length === 0);
});
