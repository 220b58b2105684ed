import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hashFiles } from "../../bin/launcher/fingerprint.js";
import { minimumNode } from "../../bin/launcher/version.js";
import { readPackage, root } from "../../scripts/build/files.js";
import { readManifest, verifyBundle } from "../../src/host/addons/extensions/bundle.ts";
import { findMismatches, MATRIX } from "../../src/protocol/pipe/version.ts";
import { startApp } from "../../src/testkit/app.ts";
import { copyBuild } from "./copy.ts";

test("the matrix is what package.json, the launcher and the manual say", () => {
  const { version, devDependencies } = readPackage();
  const node = `${minimumNode.major}.${minimumNode.minor}.0`;

  for (const name of ["pi-ai", "pi-coding-agent"]) {
    expect(MATRIX).toMatchObject({ app: version, pi: devDependencies[`@earendil-works/${name}`], node });
  }
  expect(readFileSync(join(root, "docs/releases.md"), "utf8")).toContain(
    `| ${MATRIX.app} | ${MATRIX.protocol} | ${MATRIX.pi} | ${MATRIX.node} or later |`,
  );
});

test("only a newer Node may differ from the matrix", () => {
  const allows = (change) => findMismatches({ ...MATRIX, ...change }).length === 0;

  expect([MATRIX.node, "24.100.0", "100.0.0-nightly"].filter((node) => !allows({ node }))).toEqual([]);
  expect(["24.9.9", "22.99.0", "", undefined].filter((node) => allows({ node }))).toEqual([]);
  expect([{ app: "9.0.0" }, { protocol: MATRIX.protocol + 1 }, { pi: `${MATRIX.pi}1` }].filter(allows)).toEqual([]);
  expect(findMismatches(null)).toHaveLength(4);
});

test("a worker that was altered, or that has another version, is refused before the model is asked", async () => {
  await using app = await startApp();
  const copy = copyBuild(app);
  const dist = copy.path("dist");
  const manifest = await readManifest(dist);

  await verifyBundle(dist, manifest);
  await expect(verifyBundle(dist, { ...manifest, version: "0.0.1" })).rejects.toThrow("that of Belay 0.0.1");
  writeFileSync(join(dist, "worker/planted.js.cache"), "");
  await expect(verifyBundle(dist, manifest)).rejects.toThrow("planted.js.cache is not the one");
  rmSync(join(dist, "worker/planted.js.cache"));

  copy.change("dist/worker/package.json", (text) => JSON.stringify({ ...JSON.parse(text), version: "0.0.2" }));
  const altered = await copy.cli(["run", "Hi"]);
  expect(altered).toMatchObject({ code: 1, stderr: expect.stringContaining("package.json is not the one") });

  Object.assign(manifest.worker.files, hashFiles(join(dist, "worker"), ["package.json"]));
  copy.change("dist/manifest.json", () => JSON.stringify(manifest));
  const otherPi = await copy.cli(["run", "Hi"]);
  expect(otherPi).toMatchObject({ code: 1, stderr: expect.stringContaining(`Pi 0.0.2, where ${MATRIX.pi} is needed`) });
  expect(app.model.requests).toEqual([]);
});
