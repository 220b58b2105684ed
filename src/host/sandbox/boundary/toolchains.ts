import { readdirSync, readlinkSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve, sep } from "node:path";
import type { Home } from "../../base/home.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { attempt, inspect, outermost, readSmallFile, spellOutHome } from "../inspect.ts";
import { isProgram, pathFolders } from "../programs.ts";
import { secretPaths } from "./secrets.ts";
import { isSystem } from "./system.ts";

/** What a sandbox covers with folders of its own, besides the home. */
export const COVERED = ["/tmp", "/run", "/var/run"];
/** A distribution's programs are thousands, so of these only the links to an add-on are followed. */
const DISTRIBUTION = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];
/** Each folder in it is one installation. */
const ADD_ONS = "/opt";
/** These hold homes, disks and data, so none is an installation, whatever lies in it. */
const SHARED = ["/home", "/root", "/mnt", "/media", "/Users", "/Volumes", "/srv", "/data", "/var", "/var/lib"];
const HOLDS_HOMES = /\/(?:homes?|users)$/i;
const A_HOME = /^(?:\/root|.*?\/(?:homes?|users)\/[^/]+)(?=\/|$)/i;
const LIBRARY_LISTS = "/etc/ld.so.conf.d";
const PROGRAM_FOLDER = /^(?:s?bin|shims|condabin|libexec)$/;
/** One of these beside `bin` shows an installation, and not just a folder of the person's with some scripts in it. */
const INSTALLED_PARTS = ["lib", "lib64", "libexec", "share", "include", "packages"];
const MAX_HOPS = 10;
const MAX_SCRIPT_BYTES = 16_384;

/** Where toolchains keep what they do not put on PATH. */
const PLACES = `.rustup .cargo/bin .cargo/env .nvm .volta .pyenv .rbenv .asdf .sdkman .jdks .local/lib
  .tool-versions .python-version .ruby-version .nvmrc .local/share/mise .local/share/fnm .local/share/uv/python
  .config/git/ignore .config/git/attributes .m2/toolchains.xml .cache/node/corepack .cache/ms-playwright .cache/Cypress
  .cache/puppeteer .cache/pypoetry/virtualenvs Library/Caches/ms-playwright`.split(/\s+/);
const VARIABLES =
  `RUSTUP_HOME NVM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME BUN_INSTALL ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
  PYENV_ROOT RBENV_ROOT VIRTUAL_ENV CONDA_PREFIX GOROOT JAVA_HOME ANDROID_HOME DOTNET_ROOT CUDA_HOME GEM_HOME
  PLAYWRIGHT_BROWSERS_PATH SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
  GIT_SSL_CAINFO PIP_CERT`.split(/\s+/);

/** A file or folder that programs look for at `path`. It differs from `source`, the real one, if a link leads there. */
export interface Toolchain {
  path: string;
  source: string;
}

interface Surroundings {
  userHome: string;
  hidden: string[];
  /** What an agent may write. A link there could lead anywhere, so none is followed. */
  untrusted: string[];
}

const known = new WeakMap<Home, { stamp: string; toolchains: Toolchain[] }>();

/** The toolchains that lie where a sandbox shows nothing by itself. They are looked for again when a folder changes. */
export function findToolchains(home: Home, around: Surroundings): Toolchain[] {
  // Belay's own Node may be the only one that is new enough for an agent or a server, and need not be on PATH.
  const programFolders = [...pathFolders({ PATH: home.variable("PATH") }), dirname(process.execPath)];
  const folders = programFolders.filter((folder) => !DISTRIBUTION.includes(folder));
  const parents = ["", ".cache", ".local", ".local/share", ".config/git"].map((name) => join(around.userHome, name));
  const times = [...folders, ...parents, ADD_ONS].map((folder) => inspect(`${folder}${sep}`)?.ctimeMs);
  const stamp = JSON.stringify([around.userHome, around.untrusted, times]);

  const earlier = known.get(home);
  if (earlier?.stamp === stamp) return earlier.toolchains;

  const search = new Search(home.userHome, around);
  for (const folder of folders) search.addPathFolder(folder);
  for (const name of PLACES) search.add(join(around.userHome, name));
  for (const name of VARIABLES) search.add(home.variable(name) ?? "");
  for (const folder of libraryFolders(home)) search.add(folder);
  for (const program of linksToAddOns()) search.addProgram(program);

  const toolchains = search.result();
  known.set(home, { stamp, toolchains });
  return toolchains;
}

/** Where the loader is told to look for libraries. */
function libraryFolders({ variable }: Home): string[] {
  const lists = (attempt(() => readdirSync(LIBRARY_LISTS)) ?? []).map((name) =>
    readSmallFile(join(LIBRARY_LISTS, name)),
  );
  return [variable("LD_LIBRARY_PATH")?.split(":") ?? [], ...lists.map((list) => list.match(/^\/\S+/gm) ?? [])].flat();
}

/** Such as the one to a browser. */
function linksToAddOns(): string[] {
  if (!attempt(() => readdirSync(ADD_ONS).length)) return [];

  return ["/usr/bin", "/etc/alternatives"]
    .flatMap((folder) => attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [])
    .filter((entry) => entry.isSymbolicLink())
    .flatMap(({ parentPath, name }) => attempt(() => resolve(parentPath, readlinkSync(join(parentPath, name)))) ?? [])
    .filter((target) => isWithin(ADD_ONS, target));
}

class Search {
  readonly #typedHome: string;
  readonly #around: Surroundings;
  /** The real path of each, by the path under which programs know it. */
  readonly #found = new Map<string, string>();
  /** By the home that they are in, for homes other than the person's. */
  readonly #secrets = new Map<string, string[]>();

  constructor(typedHome: string, around: Surroundings) {
    this.#typedHome = resolve(typedHome);
    this.#around = around;
  }

  result(): Toolchain[] {
    return outermost([...this.#found.keys()]).map((path) => ({ path, source: this.#found.get(path) ?? path }));
  }

  add(typed: string): void {
    const path = this.#normalize(typed);
    const source = this.#trustedRealPath(path);
    if (!source || this.#holdsMore(source)) return;

    if (this.#isCovered(source)) this.#found.set(source, source);
    if (isWithin(this.#around.userHome, path) || this.#isElsewhere(path)) this.#found.set(path, source);
  }

  addPathFolder(typed: string): void {
    const folder = this.#normalize(typed);
    const real = this.#trustedRealPath(folder);
    if (!real) return;

    const tree = this.#treeOf(real);
    for (const path of [this.#treeOf(folder), tree]) this.add(path);

    // A folder such as `~/.local/bin` holds only ways into trees that lie elsewhere.
    const readsScripts = tree === real || !this.#isCovered(real);
    for (const entry of attempt(() => readdirSync(real, { withFileTypes: true })) ?? []) {
      const path = join(real, entry.name);
      const leads = entry.isSymbolicLink() || readsScripts ? this.#leadsOf(path) : [];
      for (const lead of leads.filter((lead) => !isWithin(tree, lead))) this.addProgram(lead);
    }
  }

  addProgram(program: string, hopsLeft = MAX_HOPS): void {
    if (hopsLeft === 0 || !this.#isCovered(program) || !this.#trustedRealPath(program) || !isProgram(program)) return;

    const realFolder = realPath(dirname(program));
    for (const folder of new Set([dirname(program), realFolder])) {
      const tree = this.#treeOf(folder);
      const isLoose = this.#isAtTop(tree) && !PROGRAM_FOLDER.test(basename(folder));
      this.add(isLoose || this.#holdsMore(tree) ? join(folder, basename(program)) : tree);
    }
    for (const lead of this.#leadsOf(join(realFolder, basename(program)))) this.addProgram(lead, hopsLeft - 1);
  }

  /** Where a link points, or what a shim names under the home folder, such as its interpreter. */
  #leadsOf(path: string): string[] {
    const stats = inspect(path);
    if (stats?.isSymbolicLink()) {
      return attempt(() => [this.#normalize(resolve(dirname(path), readlinkSync(path)))]) ?? [];
    }

    const script = stats && stats.size <= MAX_SCRIPT_BYTES ? readSmallFile(path) : "";
    if (!script.startsWith("#!")) return [];
    const spelledOut = spellOutHome(script, this.#around.userHome);
    return (spelledOut.match(/\/[^\s"';:]+/g) ?? []).map((named) => this.#normalize(named));
  }

  /** The installation that a folder of programs belongs to, or else the folder alone. */
  #treeOf(folder: string): string {
    const packages = /^.*?\/node_modules(?=\/|$)/.exec(folder)?.[0];
    if (packages) return packages;

    const addOn = isWithin(ADD_ONS, folder) && folder.split(sep, 3).join(sep);
    if (addOn && !this.#holdsMore(addOn)) return addOn;

    const parent = dirname(folder);
    if (!PROGRAM_FOLDER.test(basename(folder)) || this.#holdsMore(parent) || /dotfiles$/i.test(parent)) return folder;

    const mayBePersonal = (this.#isAtTop(parent) || this.#isElsewhere(parent)) && !basename(parent).startsWith(".");
    return mayBePersonal && !INSTALLED_PARTS.some((name) => inspect(join(parent, name))) ? folder : parent;
  }

  /** Whether it is more than a toolchain: the home, a place where credentials are kept, or a folder of projects. */
  #holdsMore(path: string): boolean {
    const { userHome, hidden, untrusted } = this.#around;
    const others = [userHome, ADD_ONS, ...SHARED, ...COVERED, ...hidden, ...untrusted, ...this.#secretsAround(path)];
    return HOLDS_HOMES.test(path) || others.some((other) => isWithin(path, other));
  }

  #secretsAround(path: string): string[] {
    const home = this.#otherHome(path);
    if (!home) return [];

    const secrets = this.#secrets.get(home) ?? secretPaths(home, () => undefined);
    this.#secrets.set(home, secrets);
    return secrets;
  }

  /** Whether it lies directly in a home, or in what holds disks. */
  #isAtTop(path: string): boolean {
    return [this.#around.userHome, ...SHARED, this.#otherHome(path)].includes(dirname(path));
  }

  /** The home that it seems to lie in, such as `/mnt/c/Users/me`. */
  #otherHome(path: string): string | undefined {
    return this.#isElsewhere(path) ? A_HOME.exec(path)?.[0] : undefined;
  }

  /** Whether it lies where a sandbox has nothing at all. */
  #isElsewhere(path: string): boolean {
    return !isSystem(path) && ![this.#around.userHome, ...COVERED].some((folder) => isWithin(folder, path));
  }

  #isCovered(path: string): boolean {
    return isWithin(this.#around.userHome, path) || !isSystem(path);
  }

  #trustedRealPath(path: string): string | undefined {
    const { hidden, untrusted } = this.#around;
    if (!isAbsolute(path) || untrusted.some((folder) => isWithin(folder, path)) || !inspect(path)) return undefined;

    const real = attempt(() => realPath(path));
    return real && inspect(real) && ![...hidden, ...untrusted].some((place) => isWithin(place, real))
      ? real
      : undefined;
  }

  /** The home folder may itself be reached by a link. */
  #normalize(typed: string): string {
    const path = isAbsolute(typed) ? resolve(typed) : "";
    return isWithin(this.#typedHome, path) ? join(this.#around.userHome, path.slice(this.#typedHome.length)) : path;
  }
}
