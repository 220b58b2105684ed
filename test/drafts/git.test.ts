import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { describePatch } from "../../src/cli/drafts/report.ts";
import { openHome } from "../../src/host/base/home.ts";
import { openLog } from "../../src/host/base/log/log.ts";
import { keepAsBranch } from "../../src/host/broker/drafts/branch.ts";
import { makePatch } from "../../src/host/broker/drafts/patch.ts";
import { drawBoundary } from "../../src/host/sandbox/boundary/boundary.ts";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { cleanEnvironment } from "../../src/testkit/folders.ts";
import { GIT, treeOf } from "../checkpoints/place.ts";
import { change, hasOverlays, openDraft, REPOSITORY, TEXT } from "./place.ts";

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

test("git moves a folder in an overlay, but leaves alone one that holds a mount", async () => {
  const files = { "old one/deep/a.txt": TEXT, "into/b.txt": "b", "outer 1/inner/c.txt": "c" };
  const prepare = `${REPOSITORY}; echo mine > 'old one/untracked'; git init -q 'outer 1/inner'`;
  await using place = openDraft("overlay", files, prepare);
  const home = openHome(cleanEnvironment(place));
  const sandbox = await openSandbox({ env: cleanEnvironment(place), log: openLog(home) });
  const extra = { workspace: place.workspace, draft: { folder: place.workspace } };
  const run = (script: string) =>
    place.draft.inside(async () => {
      const boundary = drawBoundary(home, { id: "mine", extra });
      return text((await sandbox.startCommand({ script, boundary, network: false, granted: [] })).output);
    });

  expect(await run("cd into && git mv '../old one/' new && cd .. && git status -s -uno")).toBe(
    'R  "old one/deep/a.txt" -> into/new/deep/a.txt\n',
  );
  if (!hasOverlays(place.root)) return;

  expect(await run("git mv 'outer 1' other")).toMatch(/^fatal: renaming.*\n$/);
  expect(await place.listed()).toEqual([
    "old one/deep/a.txt to into/new/deep/a.txt clean",
    "old one/untracked to into/new/untracked clean",
  ]);
});
