import { execFile } from "node:child_process";
import { existsSync, globSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { withLock } from "../../bin/launcher/lock.js";
import { cacheFolder } from "../../bin/launcher/places.js";

export interface Release {
  name: string;
  version: string;
  /** Further packages that it needs at just these versions. */
  pins?: Record<string, string>;
  /** For a release whose peer dependencies npm cannot resolve: they are added one by one, as their users name them. */
  loosePeers?: boolean;
}

interface PackageFile {
  peerDependencies?: Record<string, string>;
  peerDependenciesMeta?: Record<string, { optional?: boolean }>;
}

/** Installs a release into the cache folder, unless it is there, and runs none of its scripts. Gives its own folder. */
export async function install(release: Release): Promise<string> {
  const { name, version } = release;
  const folder = join(cacheFolder(), `${name.split("/").at(-1)}-${version}`);
  mkdirSync(cacheFolder(), { recursive: true });

  await withLock(`${folder}.lock`, `install ${name}`, async () => {
    if (existsSync(folder)) return;

    console.error(`Installing ${name} ${version} into ${folder}…`);
    const draft = `${folder}-draft`;
    rmSync(draft, { recursive: true, force: true });
    mkdirSync(draft);
    await fill(draft, release);
    renameSync(draft, folder);
  });
  return join(folder, "node_modules", name);
}

async function fill(folder: string, { name, version, pins, loosePeers }: Release): Promise<void> {
  const flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact", `--legacy-peer-deps=${!!loosePeers}`];
  let wanted = Object.entries({ [name]: version, ...pins });

  while (wanted.length > 0) {
    const packages = wanted.map((pair) => pair.join("@"));
    await promisify(execFile)("npm", ["install", "--prefix", folder, ...flags, ...packages]);
    wanted = loosePeers ? missingPeers(join(folder, "node_modules")) : [];
  }
}

function missingPeers(modules: string): [name: string, range: string][] {
  const named = globSync(["*/package.json", "@*/*/package.json"], { cwd: modules }).flatMap((file) => {
    const { peerDependencies = {}, peerDependenciesMeta = {} }: PackageFile = JSON.parse(
      readFileSync(join(modules, file), "utf8"),
    );
    return Object.entries(peerDependencies).filter(([name]) => !peerDependenciesMeta[name]?.optional);
  });
  return [...new Map(named)].filter(([name]) => !existsSync(join(modules, name)));
}
