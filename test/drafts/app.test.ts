import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, edit, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { GIT, shell, treeOf } from "../checkpoints/place.ts";
import { numbered, withoutOverlays } from "./place.ts";

const FILESYSTEM = join(
  import.meta.dirname,
  "../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js",
);
const TEXT = numbered(30);
const SERVER = `require("http").createServer((_, reply) => reply.end(require("fs").readFileSync("a.txt"))).listen(8123)`;

test.each(["overlay", "copy"])(
  "a run in a draft as %s asks nothing, and is applied from the terminal",
  async (kind) => {
    await using app = await startApp({
      files: {
        "a.txt": TEXT,
        "old.txt": "old\n",
        ".gitignore": "node_modules\n",
        "node_modules/p/index.js": "dependency",
      },
      script: [
        reply(read("a.txt"), edit("a.txt", "line 2\n", "agent 2\n"), write("src/new.txt", "needle\n")),
        bash(
          `pwd; cat node_modules/p/index.js uncommitted; rm -rf old.txt; git switch -qc side; ${GIT} commit -qam second`,
        ),
        reply(call("grep", { pattern: "needle" }), call("ls", { path: "." })),
        say("Done"),
        bash("sed -i 's/^line 9$/agent 9/' a.txt"),
        say("Done"),
        bash("sed -i '/^<<<</,/^>>>>/c both 9' a.txt"),
        say("Settled"),
      ],
    });
    if (kind === "copy") app.env.BELAY_BWRAP = withoutOverlays(app.root);
    const sh = (command: string) => shell(app.workspace, app.env, command);
    sh(`git init -q; git add -A; ${GIT} commit -qm first; echo mine > uncommitted`);
    const before = treeOf(app.workspace);

    const run = await app.run(["--draft", "Change it"]);
    expect(run).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("3 files, +2 -2. Your folder is unchanged."),
    });
    expect(treeOf(app.workspace)).toEqual(before);
    const told = JSON.stringify(app.model.requests.at(-1).messages);
    for (const text of [`${app.workspace}\\ndependencymine`, "src/new.txt:1"]) expect(told).toContain(text);

    const json = async (...args: string[]) => JSON.parse((await app.cli([...args, "--json"])).stdout);
    expect(await json("draft", "list")).toMatchObject([{ folder: app.workspace, files: 3, running: false }]);
    if (kind === "copy") {
      expect(await app.cli(["draft", "apply", "--yes"])).toMatchObject({ code: 0 });
      expect([app.read("src/new.txt"), app.exists("old.txt")]).toEqual(["needle\n", false]);
      return;
    }

    expect(await json("inbox")).toMatchObject([{ kind: "draft" }]);
    expect(await json("receipt")).toMatchObject({
      files: [{ path: "a.txt" }, { path: "old.txt" }, { path: "src/new.txt" }],
    });
    writeFiles(app.root, { patch: (await app.cli(["draft", "diff"])).stdout });
    sh("git apply --check ../patch");
    expect(await app.cli(["draft", "apply"])).toMatchObject({ code: 2 });

    await app.run(["--continue", "More"]);
    sh("sed -i 's/^line 9$/person 9/' a.txt");
    const mine = app.read("a.txt");
    expect(await app.cli(["draft", "apply", "--yes"])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("Conflicts"),
    });
    expect([app.read("a.txt"), app.read("src/new.txt")]).toEqual([mine, "needle\n"]);

    expect(await app.cli(["draft", "resolve"])).toMatchObject({ code: 0, stdout: "Settled\n" });
    expect(await json("draft", "apply", "--yes")).toEqual({
      applied: ["a.txt"],
      conflicts: [],
      left: [],
      remaining: 0,
    });
    expect(app.read("a.txt")).toBe(TEXT.replace("line 2\n", "agent 2\n").replace("line 9", "both 9"));
    expect(await json("inbox")).toEqual([]);

    expect(await app.cli(["rewind", "--yes"])).toMatchObject({ code: 0 });
    expect(app.read("a.txt")).toBe(mine);
    expect(await app.cli(["draft", "discard"])).toMatchObject({ code: 0 });
    expect(await json("draft", "list")).toEqual([]);
  },
);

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
  await expect(app.api.deleteConversation({ params })).rejects.toThrow("2 files that are not applied");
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
