import { randomBytes } from "node:crypto";
import { readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { GIT, shell, treeOf } from "../checkpoints/place.ts";
import { numbered } from "./place.ts";

const FILESYSTEM = join(
  import.meta.dirname,
  "../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js",
);
const TEXT = numbered(30);
const SERVER = `require("http").createServer((_, reply) => reply.end(require("fs").readFileSync("a.txt"))).listen(8123)`;

test("jobs, previews and MCP servers see the draft, the boundary still asks, and its work outlasts a kill", async () => {
  const steps = [];
  await using app = await startApp({
    files: { "a.txt": "person\n", "secret.txt": "hidden words" },
    script: () => steps.shift() ?? say("Done"),
    config: {
      mcpServers: { files: { command: process.execPath, args: [FILESYSTEM, "."], waitSeconds: 30 } },
      rules: [
        { tool: "read", match: "secret.txt", decision: "deny" },
        { tool: "mcp__files__write_file", decision: "allow" },
      ],
    },
  });
  const other = join(app.root, "other");
  writeFiles(other, { "kept.txt": "kept" });
  const viaServer = (name: string) => call("mcp__files__write_file", { path: join(app.workspace, name), content: "x" });

  steps.push(
    write("a.txt", "agent\n"),
    viaServer("drafted.txt"),
    bash(`cat secret.txt; echo x > ${other}/kept.txt`),
    bash(`'${process.execPath}' -e '${SERVER}'`, { background: true }),
    write(`${other}/new.txt`, "x"),
  );
  const id = await app.start("Change it", { draft: true, folders: [other] });
  const params = { conversationId: id };
  const approval = await app.waitForApproval(id);
  expect(approval.items).toMatchObject([{ target: `${other}/new.txt` }]);
  await app.answer(approval, "deny");
  await app.waitForEnd(id);
  expect(JSON.stringify(app.model.requests.at(-1))).not.toContain("hidden words");
  expect([app.read("a.txt"), app.exists("drafted.txt"), app.read(`${other}/kept.txt`)]).toEqual([
    "person\n",
    false,
    "kept",
  ]);

  const { url } = await waitFor("a port", async () => (await app.api.listJobs({ params }))[0].ports?.[0]);
  expect(await (await fetch(url)).text()).toBe("agent\n");
  expect(await app.api.getFileFacts({ params, query: { path: "drafted.txt" } })).toMatchObject({ sizeBytes: 1 });

  // The folder itself gets a server of its own.
  steps.push(viaServer("real.txt"), write("direct.txt", "x"));
  await app.waitForEnd(await app.start("Directly", { mode: "auto" }));
  expect([app.read("real.txt"), app.read("direct.txt")]).toEqual(["x", "x"]);

  await app.kill();
  await app.serve();
  await expect(app.api.deleteConversation({ params })).rejects.toThrow("changes to 2 files that are not applied");
  steps.push(bash("cat a.txt > copied.txt"));
  await app.api.commentOnDraft({ params, body: { comments: [{ path: "a.txt", line: 1, text: "Copy this" }] } });
  await app.waitForSnapshot(id, ({ conversation }) => conversation.state.draft.files === 3);
  await app.waitForEnd(id);
  expect(JSON.stringify(app.model.requests.at(-1).messages)).toContain("a.txt:1\\n> agent\\n\\nCopy this");

  expect(await app.api.applyDraft({ params, body: {} })).toMatchObject({ remaining: 0 });
  expect(app.read("copied.txt")).toBe("agent\n");
  await app.api.deleteConversation({ params });
  expect(app.exists(join(app.home, "drafts", id))).toBe(false);
});

test("a kill during a command loses none of the draft, and one during an apply leaves it to be finished", async () => {
  const names = Array.from({ length: 300 }, (_, index) => `file-${index}.txt`);
  await using app = await startApp({
    files: Object.fromEntries(names.map((name) => [name, TEXT])),
    script: [bash("sed -i 's/^line 2$/agent 2/' *.txt; touch /tmp/changed; sleep 600")],
  });
  const run = app.spawn(["run", "--draft", "Change them"]);
  await app.model.waitForRequest(1);
  const id = app.sql("SELECT id FROM conversations")[0].id as string;
  await waitFor("the change", () => app.exists(join(app.home, "conversations", id, "scratch", "changed")));
  await run.kill("SIGKILL");

  const mine = TEXT.replace("line 20", "person 20");
  const countMerged = () => names.filter((name) => app.read(name) === mine.replace("line 2\n", "agent 2\n")).length;
  expect(JSON.parse((await app.cli(["draft", "list", "--json"])).stdout)).toMatchObject([{ files: 300 }]);
  app.write(Object.fromEntries(names.map((name) => [name, mine])));

  const applying = app.spawn(["draft", "apply", "--yes"]);
  await waitFor("the first file", () => app.read(names[0]) !== mine);
  await applying.kill("SIGKILL");
  expect(countMerged()).toBeLessThan(names.length);
  expect(countMerged() + names.filter((name) => app.read(name) === mine).length).toBe(names.length);
  expect((await app.cli(["draft", "list"])).stdout).toContain("an apply was cut short");

  expect(await app.cli(["draft", "apply", "--yes"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Applied 300"),
  });
  expect([countMerged(), readdirSync(app.workspace).length]).toEqual([300, 300]);
  expect(await app.cli(["draft", "undo"])).toMatchObject({ code: 0 });
  expect(names.filter((name) => app.read(name) !== mine)).toEqual([]);
}, 120_000);

test("the work goes along with a fork, a moved folder and a backup, and a schedule makes drafts", async () => {
  const steps = [];
  await using app = await startApp({
    files: { "a.txt": TEXT, "gone/b.txt": "b" },
    script: () => steps.shift() ?? say("Done"),
  });
  const ask = async (id, command: string) => {
    const { turn } = (await app.snapshot(id)).conversation.state;
    steps.push(bash(command));
    await app.send(id, "More");
    await app.waitForSnapshot(id, ({ conversation: { state } }) => state.turn > turn && state.lastOutcome);
    return app.model.requests.at(-1).messages.at(-1).text;
  };
  const LOOK = "echo $(tail -1 a.txt) $(ls)";

  steps.push(bash("echo agent >> a.txt; rm -r gone"));
  const id = await app.start("Change it", { draft: true });
  const params = { conversationId: id };
  const { messages } = await app.waitForEnd(id);
  const fork = await app.api.forkConversation({ params, body: { messageId: messages.at(-1).id, where: "at" } });
  expect(await ask(fork.conversation.id, `${LOOK}; touch forked`)).toContain("agent a.txt\n");

  steps.push(write("report.md", "Report"));
  const body = { prompt: "Report", trigger: { every: "1d" }, workspace: app.workspace, draft: true };
  await app.api.runSchedule({ params: { scheduleId: (await app.api.addSchedule({ body })).id } });
  await waitFor(
    "its draft",
    async () => (await app.api.listInbox()).filter(({ kind }) => kind === "draft").length === 3,
  );
  expect(app.exists("report.md")).toBe(false);

  const moved = join(app.root, "moved");
  renameSync(app.workspace, moved);
  await app.api.changeConversation({ params, body: { workspace: moved } });
  expect(await ask(id, LOOK)).toContain("agent a.txt\n");

  await app.stop();
  const backup = join(app.root, "backup");
  expect(await app.cli(["backup", "--all", backup], { cwd: moved })).toMatchObject({ code: 0 });
  const applied = await app.cli(["draft", "apply", "--yes"], { cwd: moved, env: { BELAY_HOME: backup } });
  expect(applied).toMatchObject({ code: 0 });
  expect([readdirSync(moved), app.read(join(moved, "a.txt"))]).toEqual([["a.txt"], `${TEXT}agent\n`]);
}, 120_000);

test("commits that change no file come back from a backup, and keep a draft from being deleted", async () => {
  await using app = await startApp({
    files: { "a.txt": TEXT },
    script: [bash(`git switch -qc side; echo x >> a.txt; ${GIT} commit -qam second; git switch -q -`), say("Done")],
  });
  shell(app.workspace, app.env, `git init -q; git add -A; ${GIT} commit -qm first`);
  expect((await app.run(["--draft", "Commit"])).stderr).toContain("commits, but no changed file");
  const [{ id }] = JSON.parse((await app.cli(["draft", "list", "--json"])).stdout);

  const [backup, restored] = ["backup", "restored"].map((name) => join(app.root, name));
  const env = { BELAY_HOME: restored };
  expect(await app.cli(["backup", "--all", backup])).toMatchObject({ code: 0 });
  expect(await app.cli(["restore", backup], { env })).toMatchObject({ code: 0 });
  app.model.append(bash("git log --format=%s side"), say("Done"));
  expect(await app.cli(["run", "--continue", "Look"], { env })).toMatchObject({ code: 0 });
  expect(app.model.requests.at(-1).messages.at(-1).text).toContain("second\nfirst");

  const remove = () => app.cli(["conversations", "delete", id, "--yes"]);
  expect((await remove()).stderr).toContain("has commits that are not applied");
  await app.cli(["draft", "discard"]);
  expect(await remove()).toMatchObject({ code: 0 });
}, 120_000);

test("with no sandbox a draft is a copy at another path, where deny rules hold and commands ask", async () => {
  await using app = await startApp({
    files: { "a.txt": TEXT, "secret.txt": "hidden words" },
    env: { BELAY_BWRAP: "/nonexistent" },
  });
  const config = JSON.parse(app.read(join(app.home, "config.json")));
  const rules = [{ tool: "read", match: join(app.workspace, "secret.txt"), decision: "deny" }];
  writeFiles(app.home, { "config.json": JSON.stringify({ ...config, rules }) });
  app.model.append(reply(read("secret.txt"), write("new.txt", "new"), bash("touch ran")), say("Done"));
  const before = treeOf(app.workspace);

  expect(await app.run(["--draft", "Change it"])).toMatchObject({ code: 3 });
  expect(JSON.stringify(app.model.requests.at(-1))).not.toContain("hidden words");
  expect(treeOf(app.workspace)).toEqual(before);
  expect(await app.cli(["receipt"])).toMatchObject({ stdout: expect.stringContaining("added    new.txt") });
  expect(await app.cli(["draft", "apply", "--yes"])).toMatchObject({ code: 0 });
  expect([app.read("new.txt"), app.exists("ran")]).toEqual(["new", false]);
}, 120_000);

test("in plan mode a draft changes nothing, and with the network on a command that destroys there still asks", async () => {
  await using app = await startApp({ files: { "a.txt": TEXT, "build/x": "x" } });
  app.model.append(reply(write("new.txt", "x"), bash("touch made")), say("Planned"));
  expect((await app.run(["--draft", "--mode", "plan", "Plan"])).stderr).toContain("no changes to apply");

  app.model.append(reply(bash("rm -rf build"), bash("git push --force")), say("Done"));
  expect(await app.run(["--draft", "--network", "Push"])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("1 call was denied"),
  });
  expect(JSON.parse((await app.cli(["draft", "list", "--json"])).stdout)).toMatchObject([{ files: 1 }]);
}, 120_000);

test("a commit in a draft copies no pack, and a folder that git cannot move is explained", async () => {
  await using app = await startApp({
    files: { "large.bin": randomBytes(3 << 20), "folder/a.txt": TEXT },
    script: [
      bash(`touch folder/a.txt; git add -A; ${GIT} commit -q --allow-empty -m second; git hash-object -w folder/a.txt`),
      bash("git -C . mv folder other"),
      say("Done"),
    ],
  });
  shell(app.workspace, app.env, `git init -q; git add -A; ${GIT} commit -qm first; git rm -q large.bin; git gc -q`);
  expect(await app.run(["--draft", "Commit"])).toMatchObject({ code: 0 });
  expect(JSON.parse((await app.cli(["receipt", "--json"])).stdout).commands[0].exitCode).toBe(0);
  expect(app.model.requests.at(-1).messages.at(-1).text).toContain("Use mv");
  expect(Number.parseInt(shell(app.home, app.env, "du -sk drafts"), 10)).toBeLessThan(1000);
}, 120_000);
