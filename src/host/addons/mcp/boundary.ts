import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { basename, delimiter, dirname, extname, isAbsolute, join, relative, resolve, sep } from "node:path";
import type { Rule } from "../../../protocol/config.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { type ConversationFolders, type Home, serverFolders } from "../../base/home.ts";
import { absolutePath, isWithin, realPath, SCRIPT } from "../../base/paths.ts";
import type { View } from "../../base/view.ts";
import { programName } from "../../broker/policy/risk/options.ts";
import { type Boundary, drawBoundary, hiddenPaths } from "../../sandbox/boundary/boundary.ts";
import type { Copied } from "../../sandbox/boundary/draft-copies.ts";
import { exactPattern } from "../../sandbox/boundary/hosts.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import type { LocalServer } from "./config.ts";

/** The sandbox has its own of these. */
const NEVER = /^\/(?:tmp$|(?:proc|sys|dev|run|var\/run)(?:\/|$))/;
const PROJECT_MARKS = ["package.json", "pyproject.toml", "pyvenv.cfg", "deno.json", "go.mod", ".git"];
const SEARCH_PATHS = ["PATH", "NODE_PATH", "PYTHONPATH"];
const NO_DATA = [...SEARCH_PATHS, "HOME", "USERPROFILE", "SHELL"];
/** Their first argument is what they run. */
const RUNNER = /^(?:node|npx|npm|pnpm|pnpx|yarn|bunx?|deno|python[\d.]*|uvx?|pipx|go)$/;
const ADDRESS = /\b[a-z][\w+.-]{0,30}:\/\/[^\s"']+/gi;
const USUAL_PORTS: Record<string, number> = {
  postgres: 5432,
  postgresql: 5432,
  mysql: 3306,
  redis: 6379,
  mongodb: 27_017,
};

/** The folders that one instance of a server works in. In plan mode it cannot write them. */
export interface Workplace {
  folders: string[];
  readOnly: boolean;
  /** The draft that stands in for them. */
  view?: View;
  copied?: Copied;
}

/** What a server's entry names by itself. Paths are real. */
interface NamedPaths {
  /** Its program and scripts, with what they are installed in. */
  code: string[];
  /** Any other files and folders. */
  data: string[];
}

export function ownFolders(
  home: Home,
  { name, workspace }: Pick<LocalServer, "name" | "workspace">,
): ConversationFolders {
  const digest = createHash("sha256")
    .update(JSON.stringify([name, workspace]))
    .digest("hex");
  return serverFolders(home, `${name.replace(/\W+/g, "-").slice(0, 40)}-${digest.slice(0, 8)}`);
}

/**
 * A server gets the conversation's folders, a home of its own, what its entry names and what that grants. Throws for a
 * grant that cannot be given.
 */
export function serverBoundary(
  home: Home,
  server: LocalServer,
  { folders, readOnly, copied }: Workplace,
  rules: Rule[],
): Boundary {
  const own = ownFolders(home, server);
  const [workspace = own.workspace, ...attachedDirs] = folders;

  const { code, data } = namedPaths(home, server, folders);
  const [read = [], write = []] = [server.read, server.write].map((paths) =>
    paths.flatMap((path) => resolveGrant(home, server, path, folders)),
  );
  // An argument such as `.` is no wish to lend the dot files, so a home that one names is lent as a workspace would be.
  const userHome = realPath(home.userHome);
  const drawn = drawBoundary(
    home,
    { id: basename(own.root) as ConversationId, extra: { workspace, attachedDirs } },
    { read: code, write: data.filter((path) => path !== userHome), rules },
  );

  // A workspace that Belay made lies in its home, which is hidden.
  const inHome = isWithin(home.root, workspace) ? [workspace] : [];
  const granted = [...read, ...write];
  const kept = [...(readOnly ? folders : []), ...(copied ? [copied.folder] : [])];
  const isKept = (path: string): boolean => kept.some((folder) => isWithin(folder, path) || isWithin(path, folder));
  return {
    ...drawn,
    own,
    folders: [...new Set([...drawn.folders, ...data.filter((path) => path === userHome)])],
    lent: [...drawn.lent, ...inHome, ...granted],
    writable: [...new Set([...drawn.writable, ...write])].filter((path) => !isKept(path)),
    hidden: drawn.hidden.filter((secret) => !granted.includes(secret)),
  };
}

function resolveGrant(home: Home, server: LocalServer, typed: string, folders: string[]): string[] {
  const named = resolve(absolutePath(typed, server.cwd, home.userHome));
  // That is lent anyway, and an agent could make it a link to anywhere.
  if (folders.some((folder) => isWithin(folder, named))) return [];

  const refuse = (why: Text): never => {
    throw new PhrasedError(say("mcp.badGrant", { typed, why }));
  };
  const path = realPath(named);
  const userHome = realPath(home.userHome);
  if (!inspect(path)) refuse(say("mcp.doesNotExist"));
  if (isWithin(path, userHome) || isWithin(path, home.root)) refuse(say("mcp.holdsHome"));
  if (isWithin(home.root, path) || NEVER.test(path)) refuse(say("mcp.systemsOwn"));
  if (server.workspace && hiddenPaths(home).some((secret) => isWithin(secret, path))) {
    refuse(say("mcp.holdsCredentials"));
  }
  return [path];
}

/** What lies in `folders` is left out. */
export function namedPaths(home: Home, server: LocalServer, folders: string[]): NamedPaths {
  const { command, args, env, cwd } = server;
  const userHome = realPath(home.userHome);
  const hidden = hiddenPaths(home, userHome);
  const holdsHome = (path: string): boolean => isWithin(path, userHome) || isWithin(path, home.root);

  function locate(word: string): string[] {
    const path = attempt(() => resolve(absolutePath(word, cwd, home.userHome)));
    const isNew = path && !folders.some((folder) => isWithin(folder, path)) && !NEVER.test(path);
    return isNew && attempt(() => inspect(realPath(path))) ? [path] : [];
  }

  function installation(program: string): string[] {
    return plainPath(dirname(program), home).map((folder) => {
      const packages = /^.*?\/node_modules(?=\/|$)/.exec(folder)?.[0];
      const project = packages ?? findProject(folder, holdsHome) ?? folder;
      return holdsHome(project) || NEVER.test(project) ? join(folder, basename(program)) : project;
    });
  }

  // A shell's script is one argument, and an option may have its value attached.
  const words = args.flatMap((arg) => [arg, ...arg.split(/[\s=,;"']+/)]);
  const paths = [...new Set(words)].filter((word) => word.includes("/") || word === "." || SCRIPT.test(word));
  const settings = Object.entries(env).filter(([name, value]) => /^[/~]/.test(value) && !NO_DATA.includes(name));
  const searched = SEARCH_PATHS.flatMap((name) => env[name]?.split(delimiter) ?? []);

  const isCode = (path: string): boolean => SCRIPT.test(path) || /\/(?:\.?bin|node_modules)\//.test(path);
  const typed = [...paths, ...settings.map(([, value]) => value)];
  const named = typed.flatMap(locate);
  const dedicated = typed.filter((word) => !isCode(word) && isAloneInFolder(word, home)).map(dirname);
  const programs = [...(command.includes("/") ? locate(command) : []), ...named.filter(isCode)];
  const places = [
    ...named.filter((path) => !isCode(path)),
    ...dedicated.flatMap(locate).filter((folder) => !holdsHome(realPath(folder))),
    ...(cwd === home.userHome ? [] : locate(cwd)),
  ];

  const code = [
    ...programs.flatMap(installation),
    ...searched
      .filter(isAbsolute)
      .flatMap(locate)
      .flatMap((path) => plainPath(path, home)),
  ];
  const data = places
    .flatMap((path) => plainPath(path, home))
    .map((path) => (isWithin(path, userHome) ? userHome : path));
  const canLend = (path: string): boolean => {
    const stats = inspect(path);
    return Boolean(stats?.isFile() || stats?.isDirectory()) && !hidden.some((secret) => isWithin(secret, path));
  };
  return { code: code.filter((path) => canLend(path) && !holdsHome(path)), data: data.filter(canLend) };
}

/**
 * A program makes a file, replaces it by renaming or keeps a journal beside it, and all that takes the folder. That is
 * no loss where the folder holds nothing else.
 */
function isAloneInFolder(word: string, { userHome }: Home): boolean {
  if (!/^[/~]/.test(word) || !extname(word)) return false;

  const isItsOwn = (name: string): boolean => name.startsWith(basename(word));
  return attempt(() => readdirSync(dirname(absolutePath(word, userHome, userHome))).every(isItsOwn)) ?? false;
}

/**
 * The folders that a server is told to work in, the chief one first. A file server takes them in place of those that
 * its arguments list, so those lead. They also stand alone where the conversation's would open what they kept closed.
 */
export function findRoots(home: Home, server: LocalServer, folders: string[], isConfined: boolean): string[] {
  const { command, args, cwd } = server;
  const isFolder = (path: string): boolean => Boolean(attempt(() => inspect(path)?.isDirectory()));
  const program = RUNNER.test(programName(command)) ? args.findIndex((arg) => !arg.startsWith("-")) : -1;

  const listed = args
    .filter((arg, place) => place !== program && !arg.startsWith("-") && !/^--[\w-]+$/.test(args[place - 1] ?? ""))
    .filter((arg) => /[/\\]|^\.$/.test(arg))
    .flatMap((arg) => attempt(() => realPath(resolve(cwd, arg))) ?? [])
    .filter(isFolder);
  const narrows = listed.some((path) => !isConfined || folders.some((folder) => isWithin(folder, path)));
  const others = namedPaths(home, server, folders).data.filter(isFolder);
  return [...new Set(narrows ? listed : [...listed, ...folders, ...others])];
}

/**
 * The real path, unless a link on the way may be an agent's work. Only one directly in the home folder or in the root,
 * such as `~/notes`, is sure to be the person's.
 */
function plainPath(path: string, { userHome }: Home): string[] {
  const base = isWithin(userHome, path) ? userHome : sep;
  const [first = "", ...rest] = relative(base, path).split(sep);
  const expected = attempt(() => join(realPath(join(base, first)), ...rest));
  return expected && attempt(() => realPath(path)) === expected ? [expected] : [];
}

function findProject(folder: string, isTooWide: (path: string) => boolean): string | undefined {
  if (isTooWide(folder) || dirname(folder) === folder) return undefined;
  return PROJECT_MARKS.some((name) => inspect(join(folder, name))) ? folder : findProject(dirname(folder), isTooWide);
}

/** The hosts that a server's entry grants, and those of the addresses in its arguments and variables. */
export function namedHosts({ hosts, args, env }: LocalServer): string[] {
  const addresses = [...args, ...Object.values(env)].flatMap((word) => word.match(ADDRESS) ?? []);
  const named = addresses.flatMap((address) => {
    const { protocol = "", hostname, port } = URL.parse(address) ?? {};
    const usual = USUAL_PORTS[protocol.slice(0, -1)];
    const suffix = port || usual ? `:${port || usual}` : "";
    return hostname && !hostname.includes("*") ? exactPattern(hostname + suffix) : [];
  });
  return [...hosts, ...named];
}
