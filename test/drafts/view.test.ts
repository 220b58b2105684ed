import { readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openHome } from "../../src/host/base/home.ts";
import { openLog } from "../../src/host/base/log/log.ts";
import { inView } from "../../src/host/base/view.ts";
import { Draft } from "../../src/host/broker/drafts/draft.ts";
import { reviewDraft } from "../../src/host/broker/drafts/review.ts";
import { drawBoundary } from "../../src/host/sandbox/boundary/boundary.ts";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { runProcess } from "../../src/host/sandbox/processes.ts";
import { openFolder } from "../../src/host/tools/files/open.ts";
import { cleanEnvironment } from "../../src/testkit/folders.ts";
import { GIT } from "../checkpoints/place.ts";
import { change, changed, KINDS, openDraft, TEXT } from "./place.ts";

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
