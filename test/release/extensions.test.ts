import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hashFiles } from "../../bin/launcher/fingerprint.js";
import { minimumNode } from "../../bin/launcher/version.js";
import { readPackage, root } from "../../scripts/build/files.js";
import { readManifest, verifyExtensionsProgram } from "../../src/host/base/manifest.ts";
import { findMismatches, MATRIX } from "../../src/protocol/pipe/version.ts";
import { startApp } from "../../src/testkit/app.ts";
import { extension, install } from "../extensions/bench.ts";
import { copyBuild } from "./copy.ts";

test("the matrix is what package.json, the launcher and the manual say", () => {
  const { version, devDependencies } = readPackage();
  const node = `${minimumNode.major}.${minimumNode.minor}.0`;

  for (const name of ["pi-ai", "pi-agent-core", "pi-coding-agent"]) {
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

test("an extensions' program that was altered, or that has another version, is refused before the model is asked", async () => {
  await using app = await startApp();
  const copy = copyBuild(app);
  const dist = copy.path("dist");
  const manifest = await readManifest(dist);

  install(app, { "idle.ts": extension("") });

  await verifyExtensionsProgram(dist);
  copy.change("dist/manifest.json", () => JSON.stringify({ ...manifest, version: "0.0.1" }));
  await expect(verifyExtensionsProgram(dist)).rejects.toThrow("that of Belay 0.0.1");
  copy.change("dist/manifest.json", () => JSON.stringify(manifest));

  copy.change("dist/extensions/package.json", (text) => JSON.stringify({ ...JSON.parse(text), version: "0.0.2" }));
  const altered = await copy.cli(["run", "Hi"]);
  expect(altered).toMatchObject({ code: 1, stderr: expect.stringContaining("package.json is not the one") });

  Object.assign(manifest.extensions, hashFiles(join(dist, "extensions"), ["package.json"]));
  copy.change("dist/manifest.json", () => JSON.stringify(manifest));
  const otherPi = await copy.cli(["run", "Hi"]);
  expect(otherPi).toMatchObject({ code: 1, stderr: expect.stringContaining(`Pi 0.0.2, where ${MATRIX.pi} is needed`) });
  expect(app.model.requests).toEqual([]);
});
