import { spawnSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import JSZip from "jszip";
import { onTestFinished } from "vitest";
import { cleanEnvironment, makeFolders, writeFiles } from "../../src/testkit/folders.ts";
import { open } from "../documents/bench.ts";

const COMMAND = join(import.meta.dirname, "../../dist/skills/office/bin/belay-office");

/** The built command, in a folder that holds these files. */
export function desk(files = {}) {
  const folders = makeFolders();
  const cwd = folders.workspace;
  const env = { ...cleanEnvironment(folders), BELAY_NODE: process.execPath };
  onTestFinished(() => rmSync(folders.root, { recursive: true, force: true }));
  writeFiles(cwd, files);

  const bytes = (name) => readFileSync(join(cwd, name));
  function run(program, ...args) {
    const { status, stdout, stderr } = spawnSync(program, args, { cwd, env, encoding: "utf8" });
    if (status !== 0) throw new Error(stderr);
    return stdout;
  }
  return { cwd, bytes, run, office: (...args) => run(COMMAND, ...args), read: (name) => open(bytes(name)).read() };
}

/** Each part's content, by its path. */
export async function partsOf(bytes) {
  const files = Object.values((await JSZip.loadAsync(bytes)).files).filter(({ dir }) => !dir);
  return Object.fromEntries(await Promise.all(files.map(async (file) => [file.name, await file.async("nodebuffer")])));
}

export async function changedParts(before, after) {
  const [old, now] = [await partsOf(before), await partsOf(after)];
  return Object.keys({ ...old, ...now }).filter((path) => !old[path] || !now[path]?.equals(old[path]));
}

export function packageOf(parts) {
  const zip = new JSZip();
  for (const [path, xml] of Object.entries(parts)) zip.file(path, xml, { createFolders: false });
  return zip.generateAsync({ type: "nodebuffer" });
}

export const links = (...pairs) =>
  `<Relationships>${pairs.map(([type, target], index) => `<Relationship Id="r${index}" Type="x/${type}" Target="${target}"/>`).join("")}</Relationships>`;
