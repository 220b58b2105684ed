import { hash } from "node:crypto";
import { readdirSync } from "node:fs";
import { basename, dirname, extname, join, relative, resolve } from "node:path";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import { attempt, inspect, SETTLED_MS } from "../../sandbox/inspect.ts";
import type { ConfinedReader, FileEntry } from "./confined-reader.ts";

const MAX_FILES = 100_000;
/** A larger file is known by its status, which no program can set back. */
const MAX_READ_BYTES = 20 * 2 ** 20;

const JAVASCRIPT = /\.[cm]?[jt]sx?$/;
const PYTHON = /\.(?:py|pth)$/;
const PACKAGE_IMPORT = /\b(?:from|import|require)\s{0,9}\(?\s{0,99}["'`]((?:@[\w.-]{1,99}\/)?\w[\w.-]{0,99})["'`/]/g;
const PYTHON_IMPORT = /^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., ]+))/gm;
const DEPENDENCIES = ["dependencies", "optionalDependencies", "peerDependencies", "peerDependenciesMeta"];
const NEVER_RUN = /\.(?:map|md|pyi|d\.[cm]?ts)$/;
const IN_TESTS = /\/(?:tests?|__tests__|examples?|benchmarks?|docs)\//;
const BUILT = ["target", "obj", "build"];
const NOT_ENTERED = ["node_modules", "__pycache__", ".git", ".cache"];
/** Python runs these as it starts. */
const AT_START = /\.pth$|^(?:site|user)customize\b|^__editable__/;
const RUNS_PYTHON = /(?:^|\/)(?:python[\d.]*|uv|poetry|pdm|hatch|pipenv)$/;

/** For a language whose imports are not followed: what starts a program of it, and the files that one is made of. */
const SOURCES: [starts: RegExp, files: RegExp][] = [
  [/^go$/, /\.go$|^go\.(?:mod|sum|work)$/],
  [/^cargo$/, /\.rs$|^Cargo\.toml$/],
  [/^(?:ruby|bundle)$|\.rb$/, /\.rb$|^Gemfile$/],
  [/\.php$/, /\.php$/],
  [/^(?:mvnw?|gradlew?)$/, /\.(?:java|kts?|gradle)$|^pom\.xml$/],
  [/^dotnet$/, /\.(?:cs|fs)(?:proj)?$/],
];

/** How a program loads code whose name it works out as it runs, and the files that this could be. */
const COMPUTED_LOADS: [code: RegExp, loads: RegExp, files: RegExp][] = [
  [
    JAVASCRIPT,
    /(?<![\w.$])(?:import|require)\s{0,9}\((?!\s{0,99}(?:"[^"\n]{0,999}"|'[^'\n]{0,999}'|`[^`$]{0,999}`)\s{0,99}[,)])|\b(?:new Worker|fork)\(/,
    /\.[cm]?[jt]sx?$|\.(?:node|wasm)$/,
  ],
  [
    PYTHON,
    /\b(?:import_module|__import__|spec_from_file_location|SourceFileLoader|run_path|run_module)\(|(?<![\w.])exec\(/,
    /\.py$/,
  ],
];

interface Digest {
  hash: string;
  /** The packages that it names. */
  imports: string[];
}

/** By path and status. Every run compares these files, and they are many. */
const digests = new Map<string, Digest>();

interface Start {
  workspace: string;
  /** The folder in which it starts. */
  base: string;
  /** Of its command line, and of the scripts that this calls. */
  words: string[];
  code: Map<string, Buffer>;
  holdsKeys: boolean;
}

/**
 * One hash of what a server's own code rests on in the workspace: the installed packages that it names and those that
 * they name, or all sources of its language. Nothing if there is none. The same packages, installed again, hash alike.
 */
export async function hashPackages(reader: ConfinedReader, start: Start): Promise<string | undefined> {
  const { workspace, base, words, code } = start;
  const find = (path: string): Promise<FileEntry | undefined> =>
    isWithin(workspace, path) ? reader.find(path).catch(() => undefined) : Promise.resolve(undefined);

  const programs = words.filter((word) => /^[\w@./-]{1,200}$/.test(word));
  const isPython =
    programs.some((word) => RUNS_PYTHON.test(word)) || [...code].some(([path, text]) => usesPython(path, text));
  const sites = isPython ? await findSitePackages(reader, find, start, programs) : [];

  const queue = new Set<string>();
  function follow(from: string, language: "python" | "javascript", names: string[]): void {
    if (language === "javascript") {
      for (let folder = from; isWithin(workspace, folder) && folder !== dirname(folder); folder = dirname(folder))
        for (const name of names) queue.add(join(folder, "node_modules", name));
      return;
    }
    for (const [module, paths] of sites) if (names.includes(module)) for (const path of paths) queue.add(path);
  }

  for (const [path, content] of code) {
    const language = usesPython(path, content) ? "python" : "javascript";
    follow(dirname(path), language, importsIn(language === "python" ? ".py" : ".js", content));
    if (path.includes("/node_modules/")) queue.add(packageAround(path));
  }
  const names = programs
    .filter((word) => /^(?:@[\w.-]+\/)?\w[\w.-]*(?:@[\w.-]+)?$/.test(word))
    .map((word) => word.replace(/(?<=.)@.*/, ""));
  follow(
    base,
    "javascript",
    names.flatMap((name) => [name, join(".bin", name)]),
  );
  follow(base, "python", ["", ...names.map((name) => name.replaceAll("-", "_").replace(/\..*/, ""))]);

  const lines = new Map<string, string>();
  async function add(path: string): Promise<void> {
    if (lines.has(path)) return;

    const file = await digestOf(reader, path);
    if (lines.set(path, file.hash).size > MAX_FILES)
      throw new PhrasedError(say("trust.restsOnTooMany", { limit: MAX_FILES }));
    if (file.imports.length > 0) follow(dirname(path), PYTHON.test(path) ? "python" : "javascript", file.imports);
  }

  const folders = new Map<string, boolean>();
  function hasFolder(path: string): boolean {
    return folders.get(path) ?? folders.set(path, inspect(path) !== undefined).get(path) === true;
  }

  // To count every source asks again at each edit, which is worth it only where an edit could take a key.
  const ownCode = start.holdsKeys ? [...code].filter(([path]) => !path.includes("/node_modules/")) : [];
  for (const [language, loads, files] of COMPUTED_LOADS) {
    const isIn = (path: string, content: Buffer): boolean =>
      language.test(usesPython(path, content) ? ".py" : extname(path) || ".js");
    if (!ownCode.some(([path, content]) => isIn(path, content) && loads.test(content.toString()))) continue;
    for (const file of await listFiles(workspace, (name) => files.test(name), ["site-packages"])) await add(file);
  }

  for (const path of queue) {
    // Most of the places in which a package could be are empty.
    const entry = hasFolder(dirname(path)) ? await find(path) : undefined;
    if (!entry) continue;

    // Where a link leads counts too.
    if (entry.real !== path) lines.set(path, relative(workspace, entry.real));
    if (!entry.isFolder) {
      await add(entry.real);
      if (entry.real.includes("/node_modules/")) queue.add(packageAround(entry.real));
      continue;
    }
    // A package of the project's own has data beside its code.
    const isInstalled = /\/(?:node_modules|site-packages)\//.test(entry.real);
    const isWanted = (name: string): boolean =>
      !NEVER_RUN.test(name) && (isInstalled || JAVASCRIPT.test(name) || name === "package.json");
    for (const file of await listFiles(entry.real, isWanted)) await add(file);
  }

  // With a version, `go run` takes the program from elsewhere.
  for (const [starts, files] of programs.some((word) => /\w@\w/.test(word)) ? [] : SOURCES) {
    if (!programs.some((word) => starts.test(basename(word)))) continue;
    for (const file of await listFiles(workspace, (name) => files.test(name), BUILT)) await add(file);
  }

  if (lines.size === 0) return undefined;
  return hash("sha256", JSON.stringify([...lines].sort()));
}

function usesPython(path: string, content: Buffer): boolean {
  return path.endsWith(".py") || /^#!.*\b(?:python|uv\b)/.test(content.toString("utf8", 0, 300));
}

/** What the workspace's virtual environments hold, by module. What runs as Python starts is under the empty name. */
async function findSitePackages(
  reader: ConfinedReader,
  find: (path: string) => Promise<FileEntry | undefined>,
  { base, workspace }: Start,
  programs: string[],
): Promise<Map<string, string[]>> {
  const named = programs
    .filter((word) => basename(dirname(word)) === "bin")
    .map((word) => resolve(base, word, "../.."));
  const usual = [base, workspace].flatMap((folder) => [join(folder, ".venv"), join(folder, "venv")]);

  const paths: string[] = [];
  for (const environment of new Set([...named, ...usual])) {
    const lib = await find(join(environment, "lib"));
    for (const version of lib?.isFolder ? reader.list(lib) : []) {
      const site = await find(join(version, "site-packages"));
      if (site?.isFolder) paths.push(...reader.list(site));
    }
  }
  return Map.groupBy(paths, (path) => (AT_START.test(basename(path)) ? "" : basename(path).replace(/\..*/, "")));
}

function packageAround(path: string): string {
  return /^.*\/node_modules\/(?:@[^/]+\/)?(?!\.bin\/)[^/]+/.exec(path)?.[0] ?? path;
}

/** A link is listed like a file. */
async function listFiles(root: string, isWanted: (name: string) => boolean, skipped: string[] = []): Promise<string[]> {
  const files: string[] = [];
  const folders = [root];
  for (const folder of folders) {
    await yieldToEventLoop();
    for (const entry of attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
      const { name } = entry;
      if (!entry.isDirectory() && isWanted(name)) files.push(join(folder, name));
      if (entry.isDirectory() && ![...NOT_ENTERED, ...skipped].includes(name)) folders.push(join(folder, name));
    }
  }
  return files;
}

async function digestOf(reader: ConfinedReader, path: string): Promise<Digest> {
  const stats = inspect(path);
  const key = `${path} ${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`;
  const known = digests.get(key);
  if (known) return known;

  const file = await reader.find(path).catch(() => undefined);
  const content = file && (await reader.read(file, MAX_READ_BYTES).catch(() => undefined));
  const digest = {
    hash: content ? hash("sha256", content) : key,
    imports: content && !isTest(path) ? importsIn(basename(path), content) : [],
  };

  if (digests.size >= MAX_FILES) digests.clear();
  if (stats?.isFile() && Date.now() - stats.ctimeMs > SETTLED_MS) digests.set(key, digest);
  return digest;
}

/** What a package's tests import, it does not load. */
function isTest(path: string): boolean {
  return IN_TESTS.test(/.*\/(?:node_modules|site-packages)\/[^/]+(.*)/s.exec(path)?.[1] ?? "");
}

function importsIn(name: string, content: Buffer): string[] {
  const text = (): string => content.toString().replace(/^\uFEFF/, "");
  let names: string[] = [];

  if (name === "package.json") {
    names = attempt(() => DEPENDENCIES.flatMap((key) => Object.keys(JSON.parse(text())[key] ?? {}))) ?? [];
  } else if (PYTHON.test(name)) {
    const lists = Array.from(text().matchAll(PYTHON_IMPORT), ([, from, list]) => from ?? list ?? "");
    names = lists.flatMap((list) => list.split(",").flatMap((module) => /\w+/.exec(module)?.[0] ?? []));
  } else if (JAVASCRIPT.test(name)) {
    names = Array.from(text().matchAll(PACKAGE_IMPORT), ([, found = ""]) => found);
  }
  // A part of a string would keep all of it in memory.
  return structuredClone([...new Set(names)]);
}
