import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, edit, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { GIT, shell, treeOf } from "../checkpoints/place.ts";
import { numbered, withoutOverlays } from "./place.ts";

const TEXT = numbered(30);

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
    const [, id] = /Draft (\w+):/.exec(run.stderr);
    expect((await app.cli(["inbox"])).stderr).toContain(`belay draft diff|apply|discard ${id}`);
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
