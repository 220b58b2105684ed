import { readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { describePatch } from "../../src/cli/drafts/report.ts";
import { openHome } from "../../src/host/base/home.ts";
import { openLog } from "../../src/host/base/log/log.ts";
import { inView } from "../../src/host/base/view.ts";
import { isSettled } from "../../src/host/broker/checkpoints/reader.ts";
import { applyDraft } from "../../src/host/broker/drafts/apply.ts";
import { keepAsBranch } from "../../src/host/broker/drafts/branch.ts";
import { Draft } from "../../src/host/broker/drafts/draft.ts";
import { handOverConflicts } from "../../src/host/broker/drafts/messages.ts";
import { makePatch } from "../../src/host/broker/drafts/patch.ts";
import { reviewDraft } from "../../src/host/broker/drafts/review.ts";
import { drawBoundary } from "../../src/host/sandbox/boundary/boundary.ts";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { runProcess } from "../../src/host/sandbox/processes.ts";
import { openFolder } from "../../src/host/tools/files/open.ts";
import { cleanEnvironment } from "../../src/testkit/folders.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { GIT, treeOf } from "../checkpoints/place.ts";
import { hasOverlays, KINDS, numbered, openDraft } from "./place.ts";

const TEXT = numbered(30);
const REPOSITORY = `git init -q -b main; git add -A; ${GIT} commit -qm first`;
const change = (line: number, who: string, file = "a.txt") => `sed -i 's/^line ${line}$/${who} ${line}/' ${file}`;
const changed = (...edits: [number, string][]) =>
  edits.reduce((text, [line, who]) => text.replace(`line ${line}\n`, `${who} ${line}\n`), TEXT);

describe.each(KINDS)("a draft as %s", (kind) => {
  test("brings every kind of change to a folder without git, and takes it back", async () => {
    await using place = openDraft(
      kind,
      {
        ...{ "a.txt": TEXT, "old.txt": numbered(9), "run.sh": "x", "image.bin": "\0\x01", becomes: "file" },
        ...{ "gone/deep/one": "1", "gone/two": "2", "again/old": "old", "was/inner": "i", "crlf.txt": "a\r\nb\r\n" },
      },
      "ln -s a.txt link",
    );
    const before = place.tree();
    const { changes } = await place.turn(
      `${change(2, "agent")}; mkdir -p new/empty; mv old.txt new/moved.txt; chmod +x run.sh; printf '\\0\\2' > image.bin`,
      "rm -r gone again was becomes; mkdir again becomes; echo n > again/new; echo f > was; echo i > becomes/inner",
      "ln -sfn run.sh link; printf 'c\\r\\n' >> crlf.txt; echo t > temporary",
      "rm temporary",
    );
    const drafted = await place.draft.inside(() => treeOf(place.draft.place.shownAt));
    expect(place.draft.layers.made().kind).toBe(kind === "overlay" && hasOverlays(place.root) ? "overlay" : "copy");
    expect(place.tree()).toEqual(before);
    expect(changes.files).toContainEqual({ path: "a.txt", kind: "modified", additions: 1, deletions: 1 });
    expect(await place.listed()).toEqual(
      expect.arrayContaining(["old.txt to new/moved.txt clean", "deleted again/old clean", "added new/empty clean"]),
    );

    expect(await place.apply()).toMatchObject({ conflicts: [], left: [] });
    expect(place.tree()).toEqual(drafted);
    expect(await place.listed()).toEqual([]);

    // Also once the draft's files have been dropped.
    await place.draft.drop({ withWork: true });
    expect(await place.undo()).toMatchObject({ left: [] });
    expect(place.tree()).toEqual(before);
    expect(await place.draft.inside(() => treeOf(place.draft.place.shownAt))).toEqual(drafted);
  });

  test("merges with what the person does before, between and after its own changes", async () => {
    const files = Object.fromEntries(["after", "before", "read", "theirs", "moved"].map((name) => [name, TEXT]));
    await using place = openDraft(kind, { ...files, "dir/old": "x" }, `git init -q; git add -A; ${GIT} commit -qm 1`);
    const { changes } = await place.turn(
      `${change(2, "agent", "after")}; cat read; mv moved renamed; rm -r dir`,
      // An overlay goes on showing the old `read`, since it has looked that up before.
      () =>
        place.sh(["after", "before", "read", "theirs", "moved"].map((name) => change(20, "person", name)).join(";")),
      () => place.sh("echo mine > dir/new"),
      (call) => call(`${change(2, "agent", "before")}; ${change(2, "agent", "read")}`, () => place.sh("echo 1 > mine")),
    );
    expect(changes.files.map(({ path }) => path)).not.toEqual(expect.arrayContaining(["theirs"]));
    expect(changes.files.map(({ path }) => path)).not.toContain("mine");

    expect(await place.apply()).toMatchObject({ conflicts: [], left: [] });
    for (const name of ["after", "before", "read"])
      expect(place.read(name)).toBe(changed([2, "agent"], [20, "person"]));
    for (const name of ["theirs", "renamed"]) expect(place.read(name)).toBe(changed([20, "person"]));
    expect(place.sh("ls . dir")).toBe(".:\nafter\nbefore\ndir\nmine\nread\nrenamed\ntheirs\n\ndir:\nnew\n");
    expect(await place.listed()).toEqual([]);
  });

  test("can have a draft of its own, which is applied to it and not to the folder", async () => {
    await using place = openDraft(kind, { "a.txt": TEXT, "b.txt": "b" });
    await place.turn(`${change(2, "agent")}; echo new > new.txt`);
    const { shownAt: folder, root, ...rest } = place.draft.place;
    const inner = new Draft({
      place: { ...rest, folder, shownAt: kind === "elsewhere" ? `${folder}-inner` : folder, root: `${root}-inner` },
      locks: join(place.home, "locks"),
      limits: () => place.engine.limits(),
      runsElsewhere: () => false,
      outside: (work) => place.draft.inside(work),
    });

    await inner.inside(async () => {
      await inner.recorder.keepSeen();
      const script = `${change(9, "child")}; mv new.txt moved.txt; rm b.txt`;
      await runProcess("/bin/sh", ["-c", script], { cwd: inner.place.shownAt, env: cleanEnvironment(place) });
      await inner.recorder.catchUp();
    });
    await place.turn(change(20, "agent"));
    const to = { recorder: inner.recorder, folder, locks: join(place.home, "locks") };
    const { applied } = await inner.outside(() => applyDraft(to, { turn: 1, isGuarded: () => false }));
    await inner.drop({ withWork: true });
    await inner.close();
    expect([applied, place.sh("ls"), place.read("a.txt")]).toEqual([
      ["a.txt", "b.txt", "moved.txt"],
      "a.txt\nb.txt\n",
      TEXT,
    ]);

    await place.apply();
    expect(place.sh("ls; cat a.txt")).toBe(`a.txt\nmoved.txt\n${changed([2, "agent"], [9, "child"], [20, "agent"])}`);
  });

  test("loses nothing that the person saves while a command changes the same file", async () => {
    await using place = openDraft(kind, { "a.txt": TEXT });
    await place.turn((call) => call(change(2, "agent"), () => place.sh(change(20, "person"))));
    await place.apply();
    expect(place.read("a.txt")).toContain("person 20");
  });
});

test("the person can change a file that a command which is still running has changed", async () => {
  await using place = openDraft("overlay", { "a.txt": TEXT });
  // Until then, the file counts as one that the person may be saving.
  await waitFor("the file to settle", () => isSettled(statSync(join(place.workspace, "a.txt"))));
  await place.turn(async (call) => {
    const running = call(`${change(2, "agent")}; until [ -e ../go ]; do sleep 0.02; done`);
    try {
      await waitFor("its base", () => place.draft.recorder.records.keys("seen").includes("a.txt"));
      place.sh(change(20, "person"));
    } finally {
      place.sh("touch ../go");
      await running;
    }
  });
  await place.apply();
  expect(place.read("a.txt")).toBe(changed([2, "agent"], [20, "person"]));
});

test("a conflict changes nothing in its file, and the agent gets both sides", async () => {
  await using place = openDraft("overlay", {
    "a.txt": TEXT,
    "b.txt": TEXT,
    "c.bin": "\0base",
    "d.txt": TEXT,
    "e.txt": "e",
  });
  await place.turn(
    `${change(2, "agent")}; ${change(2, "agent", "b.txt")}; printf '\\0agent' > c.bin; echo + >> d.txt; rm e.txt; echo a > both`,
  );
  place.sh(`${change(2, "person")}; printf '\\0person' > c.bin; rm d.txt; echo + >> e.txt; echo p > both`);
  const before = place.tree();
  const conflicts = ["a.txt", "both", "c.bin", "d.txt", "e.txt"];

  expect(await place.apply()).toEqual({ applied: ["b.txt"], conflicts, left: [] });
  expect({ ...place.tree(), "b.txt": before["b.txt"] }).toEqual(before);

  const aside = new Map();
  const handing = {
    name: (path) => path,
    setAside: (path, content) => aside.set(path, content.toString()) && `/aside/${path}`,
  };
  const { listed } = await place.review();
  const message = await place.draft.inside(() => handOverConflicts(place.draft, listed, handing));
  expect(message).toContain("c.bin: It now holds my version. Yours is in /aside/c.bin.");
  expect(aside).toEqual(
    new Map([
      ["c.bin", "\0agent"],
      ["d.txt", `${TEXT}+\n`],
    ]),
  );
  expect(await place.look("sed -n 2,8p a.txt")).toBe(
    "<<<<<<< the person's\nperson 2\n||||||| before\nline 2\n=======\nagent 2\n>>>>>>> the draft's\n",
  );

  // Marks never reach the folder.
  expect(await place.apply()).toMatchObject({ applied: [], conflicts: ["a.txt", "both"] });
  await place.turn("sed -i '2,8c both 2' a.txt; echo pa > both");
  place.sh(change(20, "person"));
  expect(await place.apply()).toMatchObject({ applied: ["a.txt", "both"], conflicts: [] });
  expect([place.read("a.txt"), place.read("c.bin")]).toEqual([changed([2, "both"], [20, "person"]), "\0person"]);
});

test.each(KINDS)("handed over, a draft's changes follow the files that the person moved (%s)", async (kind) => {
  const other = (name: string) => TEXT.replaceAll("line", name);
  await using place = openDraft(kind, { "a.txt": TEXT, "old/b.txt": other("b"), "c.txt": other("c") });
  await place.turn("sed -i '2c agent' a.txt old/b.txt c.txt");
  place.sh("mv a.txt '新 名.txt'; sed -i '20c person' 新*; mkdir new; mv old new/deep; rm c.txt");
  expect(await place.apply()).toMatchObject({ applied: [], conflicts: ["a.txt", "c.txt", "old/b.txt"] });

  const { listed } = await place.review();
  const handing = { name: (path) => path, setAside: (path) => `/aside/${path}` };
  const message = await place.draft.inside(() => handOverConflicts(place.draft, listed, handing));
  expect(message).toMatch(/a.txt: I seem to have moved it to 新 名.txt.*c.txt: I deleted it/s);

  expect(await place.apply()).toMatchObject({ applied: ["new/deep/b.txt", "新 名.txt"], conflicts: [] });
  expect(place.read("新 名.txt")).toBe(TEXT.replace("line 2\n", "agent\n").replace("line 20", "person"));
  expect(place.read("new/deep/b.txt")).toBe(other("b").replace("b 2\n", "agent\n"));
  expect(Object.keys(place.tree()).sort()).toEqual(["new", "new/deep", "new/deep/b.txt", "新 名.txt"]);
});

test("git makes the draft's files from its diff, with moves, modes, links, odd names, and binary, long and empty files", async () => {
  const files = { "a.txt": `${TEXT}a`, "b c.txt": "b\r\n", "d.sh": "d\n", empty: "", gone: "x\n", "中.bin": "\0" };
  await using place = openDraft("overlay", { ...files, "gone.bin": "\0gone", real: "r\n", hollow: "h\n" });
  place.sh("ln -s a.txt moved; ln -s real was-link");
  await place.turn("rm gone.bin was-link hollow; ln -sfn real moved; ln -s real hollow; echo w > was-link");
  await place.turn(
    `seq 9000 > long; head -c 5000 /dev/urandom > noise; printf 'caf\\351' > "$(printf 'caf\\351\\001')"`,
  );
  await place.turn("mv a.txt a2.txt; echo more >> 'b c.txt'; chmod +x d.sh; rm empty gone; touch f; echo g > g.sh");
  await place.turn("chmod +x g.sh; printf '\\0new' > new.bin; printf 1 >> 中.bin; ln -s d.sh link");

  const review = await place.review();
  const parts = await makePatch(place.draft.recorder.copies, review.listed, { binary: true, algorithm: "sha1" });
  writeFileSync(join(place.root, "patch"), describePatch(parts, review.files, false));
  place.sh("cp -a . ../patched; cd ../patched; git apply ../patch");

  await place.apply();
  place.sh("diff -r --no-dereference . ../patched; rm caf* ../patched/caf*");
  expect(treeOf(join(place.root, "patched"))).toEqual(place.tree());
});

test("an apply that is finished after a kill and some edits is taken back by one undo", async () => {
  await using place = openDraft("overlay", { "a.txt": TEXT, "b.txt": TEXT, "c.txt": TEXT });
  await place.turn("sed -i '2c agent' *.txt");
  const around = async () => {
    place.sh("sed -i '2c agent' a.txt");
    throw new Error("Killed");
  };
  await expect(place.apply({ around })).rejects.toThrow("Killed");
  place.sh("sed -i '20c person' a.txt c.txt");

  expect((await place.apply()).applied).toEqual(["a.txt", "b.txt", "c.txt"]);
  expect(await place.undo()).toMatchObject({ restored: ["a.txt", "b.txt", "c.txt"], left: [] });
  const mine = TEXT.replace("line 20", "person");
  expect(["a.txt", "b.txt", "c.txt"].map(place.read)).toEqual([mine, TEXT, mine]);
});

test.each(["overlay", "copy"])(
  "git in a draft as %s does not revert what the person commits meanwhile",
  async (kind) => {
    await using place = openDraft(
      kind,
      { "a.txt": TEXT, "b.txt": TEXT },
      `git init -q; git add -A; ${GIT} commit -qm 1`,
    );
    await place.turn("sed -i '2c agent' a.txt; git add a.txt");
    expect(await place.look("git status --short")).toBe("M  a.txt\n");
    place.sh(`sed -i '2c person' b.txt; ${GIT} commit -qam 2`);

    await place.turn("git checkout b.txt");
    expect(await place.look("git diff --name-only HEAD")).toBe("a.txt\n");
    await place.apply();
    expect(place.read("b.txt")).toContain("person");
  },
);

test("some files and some hunks are applied, and the rest stays in the draft", async () => {
  await using place = openDraft("overlay", { "a.txt": TEXT });
  await place.turn(
    `${change(2, "agent")}; ${change(15, "agent")}; ${change(29, "agent")}; mkdir -p x/y; touch x/y/z other`,
  );
  place.sh(change(8, "person"));

  await expect(place.apply({ files: [{ path: "a.txt", hunks: [4] }] })).rejects.toThrow("has 3 hunks");
  await expect(place.apply({ files: [{ path: "b.txt" }] })).rejects.toThrow("no change to b.txt");
  await expect(place.apply({ fingerprint: "old" })).rejects.toThrow("changed since it was shown");
  const { applied } = await place.apply({ files: [{ path: "a.txt", hunks: [1, 3] }, { path: "x" }] });
  expect(applied).toEqual(["a.txt", "x/y/z"]);
  expect(place.read("a.txt")).toBe(changed([2, "agent"], [8, "person"], [29, "agent"]));
  expect((await place.review()).files).toMatchObject([
    { path: "a.txt", additions: 1, deletions: 1 },
    { path: "other" },
  ]);

  await place.apply();
  place.sh(change(22, "person"));
  await place.undo();
  expect(place.read("a.txt")).toBe(changed([2, "agent"], [8, "person"], [22, "person"], [29, "agent"]));
  await place.undo();
  expect(place.sh("ls; cat a.txt")).toBe(`a.txt\n${changed([8, "person"], [22, "person"])}`);
  await expect(place.undo()).rejects.toThrow("nothing to take back");
});

test("an apply leaves out git's data and packages, and holds back what could run code", async () => {
  const files = { "a.txt": TEXT, "hooks/pre-commit": "true", "node_modules/p/index.js": "1" };
  await using place = openDraft("overlay", files, `${REPOSITORY}; git config core.hooksPath hooks`);
  const git = () => treeOf(join(place.workspace, ".git"));
  const before = git();
  await place.turn(
    `${change(2, "agent")}; git switch -qc other; ${GIT} commit -qam second; git config alias.x '!true'`,
    "echo x > .git/hooks/post-commit; echo x > hooks/pre-commit; mkdir -p .belay sub/.BELAY; touch .belay/a sub/.BELAY/b",
    "echo 2 | tee node_modules/p/index.js node_modules/new; git init -q nested; git init -q --bare --template= bare",
    "mkdir split; cp bare/HEAD split; echo ../settings > split/commondir",
  );

  const { applied, left } = await place.apply();
  expect(applied).toEqual(["a.txt", "nested"]);
  expect(left.map(({ subject }) => subject)).toEqual(
    expect.arrayContaining([".belay/a", "bare/config", "hooks/pre-commit", "split/HEAD", "sub/.BELAY/b"]),
  );
  expect(place.sh("ls -A . nested")).toBe(".:\n.git\na.txt\nhooks\nnested\nnode_modules\n\nnested:\n");
  expect((await place.review()).gaps.map(({ cause }) => cause)).toEqual(["draft_git", "draft_git", "draft_rebuilt"]);

  expect(await place.apply({ allowProtected: true })).toMatchObject({ left: [] });
  expect([place.read("hooks/pre-commit"), place.read("node_modules/p/index.js")]).toEqual(["x\n", "1"]);
  expect(git()).toEqual(before);
});

test("an apply that is cut short is finished by the next, and can be taken back whole", async () => {
  await using place = openDraft("overlay", { "a.txt": TEXT, "b.txt": TEXT, "old.txt": numbered(9) });
  await place.turn(`${change(2, "agent")}; ${change(2, "agent", "b.txt")}; mv old.txt new.txt`);
  place.sh(`${change(20, "person")}; echo person >> old.txt`);
  const before = place.tree();

  // It gets as far as one file.
  const around = async () => {
    place.sh(change(2, "agent"));
    throw new Error("killed");
  };
  await expect(place.apply({ around })).rejects.toThrow("killed");
  await place.draft.close();
  expect(await place.apply()).toEqual({ applied: ["a.txt", "b.txt", "new.txt"], conflicts: [], left: [] });
  expect(place.read("new.txt")).toBe(`${numbered(9)}person\n`);
  await place.undo();
  expect(place.tree()).toEqual(before);
});

test("a linked worktree's repository stays untouched, and the draft can be kept as a branch", async () => {
  const worktree = `${REPOSITORY}; mv ../workspace ../main; cd ../main; git worktree add -q ../workspace -b side`;
  await using place = openDraft("overlay", { "a.txt": TEXT, "old.txt": "o", ".gitignore": "*.log" }, worktree);
  place.sh("echo staged > staged.txt; git add staged.txt");
  const before = treeOf(join(place.root, "main"));
  await place.turn(
    `${change(2, "agent")}; ${GIT} commit -qam second; git mv old.txt new.txt; ln -s a.txt link; touch x.log`,
  );
  expect(treeOf(join(place.root, "main"))).toEqual(before);

  const index = () => readFileSync(join(place.root, "main/.git/worktrees/workspace/index"));
  const [files, staged, { items }] = [place.tree(), index(), await place.review()];
  const keep = (name) => keepAsBranch(place.draft.place, place.draft.recorder.copies, items, { name, subject: "Fix" });
  await keep("kept");
  expect([place.tree(), index()]).toEqual([files, staged]);
  expect(place.sh("git diff --name-status side kept; git log --format=%s kept")).toBe(
    "M\ta.txt\nA\tlink\nR100\told.txt\tnew.txt\nFix\nfirst\n",
  );
  await expect(keep("kept")).rejects.toThrow("There is a branch kept already");
  await expect(keep("a..b")).rejects.toThrow("does not take");
});

test("a turn in a draft is rewound there, and the cap on checkpoints takes none of its work", async () => {
  await using place = openDraft("overlay", { "a.txt": TEXT }, ":", { maxTotalMegabytes: 1 });
  await place.turn(`${change(2, "agent")}; head -c 400000 /dev/urandom > first.bin`);
  for (const name of ["b", "c", "d"]) await place.turn(`head -c 400000 /dev/urandom > ${name}.bin`);
  const last = await place.turn(change(9, "agent"));

  await place.draft.inside(async () => {
    const reversal = { fromSeq: last.seq };
    const { fingerprint } = await place.engine.plan("mine", place.boundary, reversal);
    await place.engine.rewind(place.newSet(), reversal, { fingerprint, overwrite: [], onStart() {} });
  });
  expect(place.read("a.txt")).toBe(TEXT);
  const sums = await place.look("cksum *.bin");
  expect(await place.apply()).toMatchObject({ left: [] });
  expect([place.read("a.txt"), place.sh("cksum *.bin")]).toEqual([changed([2, "agent"]), sums]);
});

test("the host's own file calls reach the draft, and no link leads them back to the folder", async () => {
  await using place = openDraft("overlay", { "real/a.txt": "person" });
  const at = (path: string) => join(place.workspace, path);
  await place.turn(`ln -s ${at("real")} absolute; mv real/a.txt real/b.txt`);

  await place.draft.inside(async () => {
    writeFileSync(at("real/b.txt"), "agent");
    expect(realpathSync.native(at("absolute/b.txt"))).toBe(at("real/b.txt"));
    expect(() => readFileSync(at("real/a.txt"))).toThrow(`open '${at("real/a.txt")}'`);
  });
  await place.turn(`rm -r real; ln -s ${at("real")} real`);
  await expect(place.draft.inside(() => openFolder(at("real")))).rejects.toThrow("leads elsewhere");
  expect(place.sh("ls real; cat real/a.txt")).toBe("a.txt\nperson");
});

test("a command goes by its boundary, wherever it is started from, and never by mistake to the folder", async () => {
  await using place = openDraft("overlay");
  const home = openHome(cleanEnvironment(place));
  const sandbox = await openSandbox({ env: cleanEnvironment(place), log: openLog(home) });
  const draw = (draft) => drawBoundary(home, { id: "mine", extra: { workspace: place.workspace, draft } });
  async function touch(name: string, boundary) {
    const { output, ended } = await sandbox.startCommand({
      script: `touch ${name}`,
      boundary,
      network: false,
      granted: [],
    });
    output.resume();
    await ended;
  }

  const [ofFolder, origin] = [draw(undefined), { folder: place.workspace }];
  await place.draft.inside(async () => {
    const ofDraft = draw(origin);
    await inView(undefined, () => touch("drafted", ofDraft));
    await touch("real", ofFolder);
  });
  await expect(touch("lost", draw(origin))).rejects.toThrow("its draft is not open");
  expect([Object.keys(place.tree()), await place.listed()]).toEqual([["real"], ["added drafted clean"]]);
});

test.each(["overlay", "copy"] as const)("no line that the person wrote is ever lost by a draft as %s", async (kind) => {
  const edit = { file: fc.constantFrom("a", "d/b"), line: fc.integer({ min: 1, max: 28 }) };
  const step = fc.oneof(
    {
      weight: 4,
      arbitrary: fc.record({
        by: fc.constantFrom("person", "agent"),
        how: fc.constantFrom("insert", "append"),
        ...edit,
      }),
    },
    {
      weight: 1,
      arbitrary: fc.record({ by: fc.constant("agent"), how: fc.constantFrom("read", "move", "remove"), ...edit }),
    },
    {
      weight: 1,
      arbitrary: fc.record({ by: fc.constantFrom("both", "apply", "undo"), how: fc.constant("insert"), ...edit }),
    },
  );
  await using place = openDraft(kind);
  let merges = 0;

  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 8 }), async (steps) => {
      await place.draft.drop({ withWork: true });
      place.draft.recorder.records.remove("delivery");
      place.sh("rm -rf ./*; mkdir d; seq -f 'a %g' 30 > a; seq -f 'b %g' 30 > d/b");
      // What the agent had in front of it when it removed a file is its to remove.
      const written = new Set<string>();
      const persons = (text: string) => text.match(/^person \d+$/gm) ?? [];

      const script = (by, { how, file, line }, index) =>
        `[ -f ${file} ] || exit 0; ${
          {
            insert: `sed -i '${line}i ${by} ${index}' ${file}`,
            append: `echo '${by} ${index}' >> ${file}`,
            read: `cat ${file}`,
            move: `mv ${file} ${file}.${index}`,
            remove: `rm ${file}`,
          }[how]
        }`;
      function asPerson(one, index) {
        place.sh(script("person", one, index));
        if (persons(place.sh(`cat ${one.file} || :`)).includes(`person ${index}`)) written.add(`person ${index}`);
      }

      await place.turn(
        ...steps.map((one, index) => async (call) => {
          if (one.by === "person") return asPerson(one, index);
          if (one.by === "apply") return place.apply();
          if (one.by === "undo") return place.undo().catch(() => {});
          if (one.how === "remove")
            for (const line of persons(await place.look(`cat ${one.file} || :`))) written.delete(line);
          await call(
            script("agent", one, index),
            () => one.by === "both" && asPerson({ ...one, line: 29 - one.line }, index),
          );
        }),
      );
      merges += (await place.listed()).filter((line) => line.endsWith("merged")).length;
      await place.apply();
      expect(persons(place.sh("find . -type f -exec cat {} +"))).toEqual(expect.arrayContaining([...written]));
    }),
    { seed: 1, numRuns: Number(process.env.BELAY_TEST_RUNS ?? 8) },
  );
  expect(merges).toBeGreaterThan(0);
});

const COPIES = KINDS.flatMap((kind) => ["fork", "backup"].map((way) => [way, kind]));

test.for(COPIES)("a %s of a draft (%s) has its commits and its changes, and goes its own way", async ([way, kind]) => {
  const files = { "a.txt": "a\n", "same.txt": "s\n", "old/b.txt": "b\n", gone: "g\n" };
  await using place = openDraft(kind, files, `${GIT} init -q; git add .; ${GIT} commit -qm First`);
  await place.turn(`echo agent >> a.txt; rm -r old gone; mkdir old; ${GIT} commit -qam Second`);

  const { draft, engine, workspace } = place;
  const shownAt = kind === "elsewhere" ? join(place.root, "forked") : workspace;
  const fork = new Draft({
    place: { ...draft.place, shownAt, root: `${draft.place.root}-fork` },
    locks: place.root,
    limits: () => engine.limits(),
    runsElsewhere: () => false,
    outside: (work) => inView(undefined, work),
  });
  await using _closing = { [Symbol.asyncDispose]: () => fork.close() };
  await draft.copyTo(fork);
  if (way === "backup") {
    await fork.layers.drop();
    await draft.layers.pack(fork.place.root);
  }
  place.sh("echo person >> same.txt");

  const command = `git log --format=%s; ls . old; ${GIT} commit -q --allow-empty -m Third`;
  const { output } = await fork.inside(() =>
    runProcess("/bin/sh", ["-ec", command], { cwd: shownAt, env: draft.place.env }),
  );
  expect(output).toBe("Second\nFirst\n.:\na.txt\nold\nsame.txt\n\nold:\n");
  expect(await place.look("git log --format=%s")).toBe("Second\nFirst\n");
  const { listed } = await fork.outside(() => reviewDraft(fork.recorder, workspace));
  expect(listed.map(({ path }) => path).sort()).toEqual(["a.txt", "gone", "old/b.txt"]);
});
