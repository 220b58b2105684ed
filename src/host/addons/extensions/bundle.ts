import { hash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import { MATRIX } from "../../../protocol/pipe/version.ts";

const Files = z.object({ entry: z.string(), files: z.record(z.string(), z.string()) });
const Manifest = z.object({ version: z.string(), worker: Files, extended: Files });
export type Manifest = z.infer<typeof Manifest>;

export interface WorkerBundle {
  folder: string;
  script: string;
}

export async function readManifest(distFolder: string): Promise<Manifest> {
  try {
    return Manifest.parse(JSON.parse(await readFile(join(distFolder, "manifest.json"), "utf8")));
  } catch (error) {
    throw badBuild(`The build's manifest cannot be read: ${messageOf(error)}`);
  }
}

/** Finds the worker in the build, never on PATH, and checks each of its files against the manifest. */
export async function verifyBundle(
  distFolder: string,
  manifest: Manifest,
  which: "worker" | "extended" = "worker",
): Promise<WorkerBundle> {
  const worker = manifest[which];
  const folder = join(distFolder, which);
  if (!worker.files[worker.entry]) throw badBuild(`The agent's folder ${folder} was not built.`);
  if (manifest.version !== MATRIX.app) {
    throw badBuild(`The agent in ${folder} is that of Belay ${manifest.version}, and this is Belay ${MATRIX.app}.`);
  }

  // Compiled code only saves time, but it does run, so all that is there is checked, and none that is missing.
  const isCache = (name: string): boolean => name.endsWith(".cache");
  const present = await readdir(folder).catch(() => []);
  const names = [...Object.keys(worker.files).filter((name) => !isCache(name)), ...present.filter(isCache)];

  const checks = names.map(async (name) => {
    const file = join(folder, name);
    const bytes = await readFile(file).catch(() => undefined);
    if (!bytes || hash("sha256", bytes) !== worker.files[name]) {
      throw badBuild(`The agent's file ${file} is not the one that this Belay was built with.`);
    }
  });

  await Promise.all(checks);
  return { folder, script: join(folder, worker.entry) };
}

export function badBuild(message: string): BelayError {
  return new BelayError({ layer: "agent", code: "BAD_BUILD", message, hint: "Install or build Belay again." });
}
