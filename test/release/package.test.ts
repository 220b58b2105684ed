import { globSync, readFileSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../../bin/launcher/fingerprint.js";
import { readPackage, root } from "../../scripts/build/files.js";
import { dependencyPage, updateTables } from "../../scripts/docs/dependencies.js";
import { productionDependencies, readLockfile } from "../../scripts/docs/inventory.js";
import { createLauncherMachine } from "../setup/launcher-machine.ts";

const read = (path) => readFileSync(join(root, path), "utf8");
const isLoose = ([, version]) => !/^\d+\.\d+\.\d+(-[\w.]+)?$/.test(version);

/** Each asks only for its notice to be passed on. */
const PERMISSIVE = /^(MIT|ISC|Apache-2\.0|BSD-[23]-Clause|0BSD|BlueOak-1\.0\.0|Unlicense|Zlib)$/;

test("every version that an install can get is pinned exactly", () => {
  const { dependencies, optionalDependencies, devDependencies } = readPackage();
  const installed = Object.values(readLockfile()).filter(({ dev }) => !dev);
  const wanted = [dependencies, optionalDependencies, devDependencies].concat(
    installed.flatMap((locked) => [locked.dependencies, locked.optionalDependencies]),
  );

  expect(wanted.flatMap((versions) => Object.entries(versions ?? {})).filter(isLoose)).toEqual([]);
});

test("the manual lists each production dependency, with a reason and a permissive licence", () => {
  const dependencies = productionDependencies();
  const page = read(dependencyPage);

  expect(page, "Run: npm run docs").toBe(updateTables(page, dependencies));
  expect(page.match(/^.*\| +\|$/gm), "These need a reason").toBeNull();

  const isPermissive = ({ licence }) =>
    licence.split(/[()/]| OR /).some((choice) => choice.split(" AND ").every((part) => PERMISSIVE.test(part)));
  expect(dependencies.filter((dependency) => !isPermissive(dependency))).toEqual([]);
});

test("the notices hold the licences of what is in each bundle, and of nothing that only builds or tests", () => {
  const sections = read("dist/THIRD-PARTY-NOTICES.txt").split(`${"=".repeat(80)}\n`);
  const of = (name) => sections.find((section) => section.startsWith(`${name} `));

  expect(of("react-dom")).toContain(`In: client\n\n${read("node_modules/react-dom/LICENSE").trim()}`);
  expect(of("@embedpdf/pdfium")).toContain("In: documents");
  expect(of("tailwindcss")).toContain("Tailwind Labs");
  expect(of("@earendil-works/pi-coding-agent")).toMatch(/In: host, extensions\n[\s\S]*MIT/);
  expect(["vitest", "typescript", "esbuild", "playwright-core"].filter(of)).toEqual([]);
});

test("the bundles hold no source map, no test code and no path of the machine that made them", () => {
  const files = globSync("dist/*/**/*.{js,mjs,css,html,json,map}", { cwd: root });
  const isForeign = (file) => file.endsWith(".map") || [root, "src/testkit"].some((text) => read(file).includes(text));

  expect(files).toContain("dist/host/main.js");
  expect(files.filter(isForeign)).toEqual([]);
});

test("a checkout warns of a build that is older than its source, and not of files that were merely touched", async () => {
  const machine = createLauncherMachine();
  const warning = async () => (await machine.belay(["run"])).stderr;
  machine.write("app/src/a.ts", "one");
  const stamp = { sources: ["src"], input: fingerprint(machine.path("app"), ["src"]) };
  machine.write("app/dist/.build/host.stamp.json", JSON.stringify(stamp));

  /** As if the last look had been a while after the last change, so that the next one goes by dates. */
  async function settle() {
    expect(await warning()).toBe("");
    const verdict = JSON.parse(machine.read("app/dist/.build/fresh.json"));
    const since = Math.max(...verdict.paths.map((path) => statSync(machine.path("app", path)).ctimeMs)) + 0.001;
    machine.write("app/dist/.build/fresh.json", JSON.stringify({ ...verdict, since }));
  }

  await settle();
  machine.write("app/src/a.ts", "two");
  utimesSync(machine.path("app/src/a.ts"), 0, 0);
  expect(await warning()).toMatch(/older than its source \(host\).*npm run build/);

  machine.write("app/src/a.ts", "one");
  await settle();
  machine.write("app/src/b.ts", "");
  expect(await warning()).toContain("older than its source");
});
