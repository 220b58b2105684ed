import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { BelayError, messageOf } from "../../protocol/failure.ts";
import { MATRIX } from "../../protocol/pipe/version.ts";

/** What the build wrote of itself. `extensions` has the hash of each file of the extensions' process. */
const Manifest = z.object({ version: z.string(), extensions: z.record(z.string(), z.string()) });
export type Manifest = z.infer<typeof Manifest>;

const ENTRY = "main.js";

export async function readManifest(distFolder: string): Promise<Manifest> {
  try {
    return Manifest.parse(JSON.parse(await readFile(join(distFolder, "manifest.json"), "utf8")));
  } catch (error) {
    throw badBuild(`The build's manifest cannot be read: ${messageOf(error)}`);
  }
}

/** Finds the extensions' program in the build, never on PATH, and checks each of its files against the manifest. */
export async function verifyExtensionsProgram(distFolder: string): Promise<{ folder: string; script: string }> {
  const { version, extensions: hashes } = await readManifest(distFolder);
  const folder = join(distFolder, "extensions");

  if (!hashes[ENTRY]) throw badBuild(`The folder ${folder} was not built.`);
  if (version !== MATRIX.app) {
    throw badBuild(`The program in ${folder} is that of Belay ${version}, and this is Belay ${MATRIX.app}.`);
  }

  const checks = Object.entries(hashes).map(async ([name, expected]) => {
    const file = join(folder, name);
    const bytes = await readFile(file).catch(() => undefined);
    if (!bytes || hash("sha256", bytes) !== expected) {
      throw badBuild(`The file ${file} is not the one that this Belay was built with.`);
    }
  });
  await Promise.all(checks);
  return { folder, script: join(folder, ENTRY) };
}

export function badBuild(message: string): BelayError {
  return new BelayError({ layer: "agent", code: "BAD_BUILD", message, hint: "Install or build Belay again." });
}
