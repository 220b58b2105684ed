import { spawnSync } from "node:child_process";
import { offerInstall } from "../../bin/launcher/conda.js";
import { installedPath } from "../../bin/launcher/places.js";

/** The path of a program from conda-forge, which is installed into the cache folder the first time. */
export async function installProgram(title: string, program: string, specification: string): Promise<string> {
  const works = (path: string): boolean => spawnSync(path, ["--help"]).status === 0;
  if (works(installedPath(program))) return installedPath(program);

  const path = await offerInstall({ title, program, specification, works });
  if (!path) {
    throw new Error(`${title} could not be installed. It comes from conda-forge, and needs micromamba on PATH.`);
  }
  return path;
}
