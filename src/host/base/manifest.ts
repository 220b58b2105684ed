import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { BelayError, causeOf } from "../../protocol/failure.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import { MATRIX } from "../../protocol/pipe/version.ts";

/** What the build wrote of itself. `extensions` has the hash of each file of the extensions' process. */
const Manifest = z.object({ version: z.string(), extensions: z.record(z.string(), z.string()) });
export type Manifest = z.infer<typeof Manifest>;

const ENTRY = "main.js";

export async function readManifest(distFolder: string): Promise<Manifest> {
  try {
    return Manifest.parse(JSON.parse(await readFile(join(distFolder, "manifest.json"), "utf8")));
  } catch (error) {
    throw badBuild(say("system.noManifest", { cause: causeOf(error) }));
  }
}

/** Finds the extensions' program in the build, never on PATH, and checks each of its files against the manifest. */
export async function verifyExtensionsProgram(distFolder: string): Promise<{ folder: string; script: string }> {
  const { version, extensions: hashes } = await readManifest(distFolder);
  const folder = join(distFolder, "extensions");

  if (!hashes[ENTRY]) throw badBuild(say("system.notBuilt", { folder }));
  if (version !== MATRIX.app) {
    throw badBuild(say("system.otherBuild", { folder, version, app: MATRIX.app }));
  }

  const checks = Object.entries(hashes).map(async ([name, expected]) => {
    const file = join(folder, name);
    const bytes = await readFile(file).catch(() => undefined);
    if (!bytes || hash("sha256", bytes) !== expected) {
      throw badBuild(say("system.fileDiffers", { file }));
    }
  });
  await Promise.all(checks);
  return { folder, script: join(folder, ENTRY) };
}

export function badBuild(message: Text): BelayError {
  return new BelayError({ layer: "agent", code: "BAD_BUILD", message, hint: say("system.reinstall") });
}
