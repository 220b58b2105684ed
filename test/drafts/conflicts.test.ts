import { statSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { isSettled } from "../../src/host/broker/checkpoints/reader.ts";
import { handOverConflicts } from "../../src/host/broker/drafts/messages.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { change, changed, KINDS, openDraft, TEXT } from "./place.ts";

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
