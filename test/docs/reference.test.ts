import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../scripts/build/files.js";
import { table } from "../../scripts/docs/markdown.ts";
import { findBlanks, referencePages } from "../../scripts/docs/pages.ts";
import { VARIABLES } from "../../scripts/docs/variables.ts";

const read = (path: string): string => readFileSync(join(root, path), "utf8");
const pages = await referencePages();

test.each([...pages])("%s is what the code gives", (path, text) => {
  expect(read(path), "Run: npm run docs").toBe(text);
});

test("the reference has no other page", () => {
  expect(globSync("docs/reference/*", { cwd: root }).sort()).toEqual([...pages.keys()].sort());
});

test("every command, option, key, endpoint, event and parameter has a description", () => {
  expect([...pages.values()].flatMap(findBlanks)).toEqual([]);

  const lacking = `## belay run\n\n${table(["Option", "Meaning"], [["--new", ""]])}`;
  expect(findBlanks(lacking)).toEqual(['--new under "belay run"']);
});

test("the reference lists each of Belay's own variables, and none that is gone", () => {
  const isOwn = /\b(?:BELAY|AION)_[A-Z_]+/g;
  const sources = globSync("{bin,src,scripts,bench,test}/**/*.{js,ts}", { cwd: root }).filter(
    (path) => !/^(scripts|test)\/docs\//.test(path),
  );
  // This one is a constant of the tests.
  const named = new Set(sources.flatMap((path) => read(path).match(isOwn) ?? [])).difference(new Set(["BELAY_BIN"]));
  const listed = Object.values(VARIABLES).flatMap(Object.keys).join().match(isOwn);

  expect([...named].sort(), "Mend scripts/docs/variables.ts").toEqual(listed?.sort());
});
