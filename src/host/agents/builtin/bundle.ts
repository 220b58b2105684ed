import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { BelayError, messageOf } from "../../../protocol/failure.ts";

const Files = z.object({ entry: z.string(), files: z.record(z.string(), z.string()) });
const Manifest = z.object({ version: z.string(), worker: Files, extended: Files });
type Manifest = z.infer<typeof Manifest>;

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

  const checks = Object.entries(worker.files).map(async ([name, expected]) => {
    const file = join(folder, name);
    const bytes = await readFile(file).catch(() => undefined);
    // Compiled code only saves time, but it does run, so one that is there is checked like the rest.
    if (!bytes && name.endsWith(".cache")) return;
    if (!bytes || hash("sha256", bytes) !== expected) {
      throw badBuild(`The agent's file ${file} is not the one that this Belay was built with.`);
    }
  });

  await Promise.all(checks);
  return { folder, script: join(folder, worker.entry) };
}

export function badBuild(message: string): BelayError {
  return new BelayError({ layer: "agent", code: "BAD_BUILD", message, hint: "Install or build Belay again." });
}
