import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { absolutePath, isWithin, realPath } from "../../src/host/base/paths.ts";

function folder() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "belay-paths-")));
  onTestFinished(() => rmSync(root, { recursive: true }));
  return root;
}

test("a folder holds itself and what is under it, but not a longer name", () => {
  expect(["/a", "/a/b", "/ab", "/"].map((path) => isWithin("/a", path))).toEqual([true, true, false, false]);
  expect(isWithin("/", "/a")).toBe(true);
});

test("a typed path is made absolute with its dots left in place", () => {
  const paths = ["~", "~/a", "~a", "/a", "link/../a"].map((path) => absolutePath(path, "/w", "/h"));
  expect(paths).toEqual(["/h", "/h/a", "/w/~a", "/a", "/w/link/../a"]);
});

test("a link is followed also after a part that does not exist", () => {
  const root = folder();
  symlinkSync("elsewhere/deep", join(root, "link"));
  expect(realPath(`${root}/missing/../link/new`)).toBe(`${root}/elsewhere/deep/new`);
});

test("links that loop, or that multiply, are refused", () => {
  const root = folder();
  symlinkSync("missing/../loop", join(root, "loop"));
  for (let n = 0; n < 12; n++) symlinkSync(`missing/../l${n + 1}/../l${n + 1}`, join(root, `l${n}`));

  expect(() => realPath(join(root, "loop"))).toThrow("ELOOP");
  expect(() => realPath(join(root, "l0"))).toThrow("ELOOP");
});

test("a file is made where its real path said that it would be", async () => {
  const base = folder();
  const part = fc.constantFrom("a", "b", "x", "y", "new", ".", "..");
  const route = fc.array(part, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/"));
  let written = 0;

  await fc.assert(
    fc.property(fc.tuple(route, route, route), route, fc.boolean(), (targets, typed, absolute) => {
      // Deep enough for no run of ".." to leave the test's own folder.
      const top = mkdtempSync(join(base, "run-"));
      const root = join(top, "d/".repeat(12), "root");
      mkdirSync(join(root, "a/b"), { recursive: true });
      symlinkSync(absolute ? `${root}/${targets[0]}` : targets[0], join(root, "x"));
      symlinkSync(targets[1], join(root, "y"));
      symlinkSync(targets[2], join(root, "a/x"));

      const path = `${root}/${typed}`;
      let foretold = "";
      try {
        foretold = realPath(path);
      } catch (error) {
        expect(error.code).toBe("ELOOP");
      }
      try {
        writeFileSync(path, "", { flag: "a" });
      } catch {
        return;
      }
      written++;
      expect(foretold).toBe(realpathSync.native(path));
    }),
    { seed: 7, numRuns: 300 },
  );
  expect(written).toBeGreaterThan(30);
});
