import { constants, fchmodSync, unlinkSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { say } from "../../../protocol/phrases/say.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { Access, Substitute } from "../access.ts";
import { type Boundary, closesHome, isHidden, worksInHome } from "../boundary/boundary.ts";
import { findSystem, type Link, privateSettings } from "../boundary/system.ts";
import { COVERED } from "../boundary/toolchains.ts";
import { type Environment, USUAL_PATH } from "../environment.ts";
import { standIn } from "../home/settings.ts";
import { ancestors, attempt, inspect, mayHold, openReal } from "../inspect.ts";
import { type Command, startFailure } from "../sandbox.ts";

const IS_ROOT = process.getuid?.() === 0;
/** The mode of the empty file that bubblewrap makes to mount a file on. */
const FILE_MOUNT_POINT = constants.S_IFREG | 0o444;
/** Bubblewrap takes 9,000 arguments. */
const MAX_MOUNTS = 2000;

/** A read-only mount does not stop a connection to a socket, so this stays hidden even where all else is lent. */
const SOCKET_FOLDER = "/run";

/**
 * `read` and `write` show the host's own path, and `replace` something else. The others are new folders: an `empty` one
 * stays so, a `fresh` one can be written, and a `locked` one cannot even be entered.
 */
export type Mount =
  | { kind: "read" | "write" | "fresh" | "locked"; path: string }
  | { kind: "empty"; path: string; links?: Link[] }
  | { kind: "replace"; path: string; source: string; writable?: boolean };

/** Mounts by their paths. */
type Table = Map<string, Mount>;

/** Gives the mount for a path, if it needs one, given the mount that decides what is seen there so far. */
type Step = [path: string, mount: (above: Mount) => Mount | false | undefined];

const NOTHING: Mount = { kind: "empty", path: "/" };
const EVERYTHING: Mount = { kind: "read", path: "/" };

/** The file system that a command sees, which starts empty. It has the outer mounts first. */
export function planMounts(command: Command, access: Access): Mount[] {
  const { boundary } = command;
  const { writable, guarded, denied, substitutes } = access;
  const readable = access.readable.filter((path) => inspect(path));

  const secrets = [SOCKET_FOLDER, ...existingSecrets(boundary), ...access.sockets];
  const masks = secrets.map((path) => hide(boundary, path, [...writable, ...readable]));
  const locks = denied.map(lock);
  const isDenied = (path: string): boolean =>
    !isWithin(boundary.own.root, path) && denied.some((place) => isWithin(place, path));

  // Of the steps for one path, the last has the say.
  const steps: Step[] = [
    ["/tmp", () => ({ kind: "replace", path: "/tmp", source: boundary.own.scratch, writable: true })],
    ...findSystem().folders.map((path) => show(path, false)),
    ...coverHome(command),
    ...closeSettings(boundary, [...writable, ...readable]),
    ...[...readable, ...writable].filter((path) => !isDenied(path)).map((path) => show(path, writable.includes(path))),
    ...guarded.filter((path) => inspect(path)).map(guard),
    ...masks,
    ...substitutes.filter(({ source }) => !isDenied(source)).map((substitute) => replace(boundary, substitute)),
    ...locks,
  ];

  const table: Table = new Map([["/", NOTHING]]);
  for (const [path, decide] of steps.sort(([one], [other]) => one.length - other.length)) {
    const mount = decide(governing(table, path));
    if (mount) table.set(mount.path, mount);
  }
  // What is kept from a command is also kept from it under another name.
  for (const { path, source } of substitutes.filter(({ kind, path }) => kind === "alias" && table.has(path))) {
    for (const [inside, decide] of [...masks, ...locks].filter(([inside]) => isWithin(source, inside))) {
      const mount = decide(EVERYTHING);
      if (mount) table.set(path + inside.slice(source.length), { ...mount, path: path + inside.slice(source.length) });
    }
  }
  if (table.get("/") === NOTHING) table.set("/", { kind: "empty", path: "/", links: planLinks(boundary, table) });

  const mounts = [...table.values(), ...pins(table)].sort((one, other) => one.path.length - other.path.length);
  if (mounts.length <= MAX_MOUNTS) return mounts;
  throw startFailure(say("sandbox.tooManyMounts", { limit: MAX_MOUNTS }));
}

/** The other names that programs know folders by, where no mount is in the way. One may be the person's home's. */
function planLinks({ userHome, variable }: Boundary, table: Table): Link[] {
  const links: Link[] = [...findSystem().links, [userHome, resolve(variable("HOME") || userHome)]];
  const mounted = [...table.keys()];
  return links.filter(
    ([, link]) => governing(table, link) === NOTHING && !mounted.some((path) => isWithin(link, path)),
  );
}

/** Not those that the person has lent, or a folder around them short of the root. */
function closeSettings(boundary: Boundary, shown: string[]): Step[] {
  return privateSettings()
    .filter((path) => !shown.some((folder) => folder !== "/" && isWithin(folder, path)))
    .map((path) => hide(boundary, path, []));
}

function coverHome({ boundary, channels, keepsHome }: Command): Step[] {
  const { userHome: path, own, folders } = boundary;
  if (!closesHome(boundary) || !inspect(path)?.isDirectory()) return [];

  // Where the home is what the person works in, a write must fail rather than go elsewhere. So must one beside a project.
  if (worksInHome(boundary)) return [[path, () => ({ kind: "empty", path })]];
  const home: Mount =
    channels && !keepsHome ? { kind: "fresh", path } : { kind: "replace", path, source: own.home, writable: true };
  const beside = folders
    .map(dirname)
    .filter((folder) => isWithin(path, folder) && /^[^.]/.test(relative(path, folder)));

  return [
    [path, () => home],
    ...beside.map((folder): Step => [folder, (above) => above === home && { kind: "empty", path: folder }]),
  ];
}

function show(path: string, isWritable: boolean): Step {
  if (isWritable) return [path, (above) => above.kind !== "write" && { kind: "write", path }];
  return [path, (above) => !showsHost(above) && { kind: "read", path }];
}

function guard(path: string): Step {
  return [path, (above) => above.kind === "write" && { kind: "read", path }];
}

/** A hidden file looks empty, since many programs give up on one that they cannot open. */
function hide(boundary: Boundary, path: string, shown: string[]): Step {
  return [
    path,
    (above) => {
      const stats = showsHost(above) || shown.some((inner) => isWithin(path, inner)) ? inspect(path) : undefined;
      if (!stats || stats.isSymbolicLink()) return undefined;
      if (stats.isDirectory()) return { kind: "empty", path };
      return { kind: "replace", path, source: standIn(boundary, path, "").source };
    },
  ];
}

/** A denied file cannot be opened: if it looked empty, git would commit it so. No device works on such a mount. */
function lockedMount(path: string): Mount {
  return inspect(path)?.isDirectory() ? { kind: "locked", path } : { kind: "replace", path, source: "/dev/null" };
}

function lock(path: string): Step {
  return [path, (above) => showsHost(above) && lockedMount(path)];
}

function replace(boundary: Boundary, { path, source, kind }: Substitute): Step {
  return [
    path,
    (above) => {
      if (kind === "cover") return showsHost(above) && { kind: "replace", path, source };
      if (above.kind === "locked" || (above.kind === "write" && kind !== "settings")) return undefined;
      if (kind === "cache")
        return { kind: "replace", path: showsHost(above) ? realPath(path) : path, source, writable: true };

      // In a folder that is shown as it is, a link or a file needs no help.
      const isShown = showsHost(above) || (above.kind === "replace" && !above.writable && above.path !== path);
      return (!isShown || (isHidden(boundary, path) && above.path === path)) && { kind: "replace", path, source };
    },
  ];
}

function existingSecrets({ hidden, userHome }: Boundary): string[] {
  const home = join(userHome, sep);
  const isListed = mayHold(home);
  const mayExist = (path: string): boolean =>
    !path.startsWith(home) || isListed(path.slice(home.length).split(sep, 1).join());
  return hidden.filter((path) => mayExist(path) && inspect(path));
}

/** The mount that decides what is seen at a path. */
function governing(table: Table, path: string): Mount {
  return table.get(path) ?? (dirname(path) === path ? NOTHING : governing(table, dirname(path)));
}

function showsHost({ kind }: Mount): boolean {
  return kind === "read" || kind === "write";
}

/**
 * A mount moves with the folder above it, so renaming `.git` would free its hooks and a secret's parent would show the
 * secret to the next command. A folder that is itself a mount cannot be renamed.
 */
function pins(table: Table): Mount[] {
  const folders = new Set([...table.keys()].flatMap(ancestors));
  return [...folders]
    .filter((path) => !table.has(path) && governing(table, path).kind === "write")
    .map((path) => ({ kind: "write", path }));
}

/** The mount points that are made in the conversation's own folders, each with the folders that lead to it there. */
function ownMountPoints(mounts: Mount[], wanted = mounts): string[][] {
  const table = new Map(mounts.map((mount) => [mount.path, mount]));
  return wanted.flatMap(({ path }) => {
    const above = governing(table, dirname(path));
    if (above.kind !== "replace" || !above.writable) return [];

    const steps = [...ancestors(path), path].filter((step) => step.length > above.path.length);
    return [steps.map((step) => above.source + step.slice(above.path.length))];
  });
}

/** Call it before a build: an earlier command may have left a link in the way. */
export function clearMountPoints(mounts: Mount[]): void {
  for (const steps of ownMountPoints(mounts)) {
    const first = steps.find((step) => !inspect(step)?.isDirectory());
    const stats = first && inspect(first);
    if (stats && (first !== steps.at(-1) || !stats.isFile())) unlinkSync(first);
  }
}

/** Call it after a build. The empty file under a mount outlasts it, and must not pass for the file that was lent. */
export function closeMountPoints(mounts: Mount[]): void {
  for (const path of ownMountPoints(mounts, mounts.filter(showsHost)).flatMap((steps) => steps.slice(-1))) {
    const stats = inspect(path);
    if (stats?.mode !== FILE_MOUNT_POINT || stats.size > 0) continue;

    attempt(() => {
      using file = openReal(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      fchmodSync(file.fd, 0);
    });
  }
}

/** By its name, a path that a running job swaps for a link would bring in whatever the link leads to. */
export function mountsToHold(mounts: Mount[]): Mount[] {
  return mounts.filter((mount) => showsHost(mount) && mount.path !== "/" && !findSystem().folders.includes(mount.path));
}

/** `descriptors` are the numbers under which bubblewrap gets the mounts that are held open. */
export function mountArguments(mounts: Mount[], descriptors: Map<Mount, number>): string[] {
  const mounting = mounts.flatMap((mount) => {
    if (mount.path === "/") return [...rootArguments(mount), "--dev", "/dev", "--proc", "/proc"];
    if (mount.kind === "empty" || mount.kind === "fresh") return ["--tmpfs", mount.path];
    if (mount.kind === "locked") return ["--perms", "0000", "--tmpfs", mount.path];
    if (mount.kind === "replace") return [mount.writable ? "--bind" : "--ro-bind", mount.source, mount.path];

    const bind = mount.kind === "write" ? "--bind" : "--ro-bind";
    const descriptor = descriptors.get(mount);
    return descriptor ? [`${bind}-fd`, String(descriptor), mount.path] : [bind, mount.path, mount.path];
  });

  // Last, because deeper mounts need their mount points made first.
  const sealing = mounts
    .filter(({ kind }) => kind === "empty" || kind === "locked")
    .flatMap(({ path }) => ["--remount-ro", path]);
  // Root needs no capability to change the kernel's settings in /proc/sys, some of which name programs to run.
  return [...mounting, ...sealing, ...(IS_ROOT ? ["--remount-ro", "/proc"] : [])];
}

/** Bubblewrap's own root is empty. */
function rootArguments(root: Mount): string[] {
  if (root.kind !== "empty") return ["--ro-bind", "/", "/"];
  return ["--dir", SOCKET_FOLDER, ...(root.links ?? []).flatMap((link) => ["--symlink", ...link])];
}

/** Version managers and NixOS put links under /run on PATH. Those are not there inside, so PATH names their targets. */
export function reachablePath(env: Environment, boundary: Boundary): string {
  const reach = (folder: string): string =>
    (COVERED.some((covered) => isWithin(covered, folder)) && trustedRealPath(folder, boundary)) || folder;
  return (env.PATH ?? USUAL_PATH).split(":").map(reach).join(":");
}

/** Nothing for a path in the agent's hands, such as `node_modules/.bin`: it could be a link to anywhere. */
function trustedRealPath(path: string, { writable }: Boundary): string | undefined {
  if (writable.some((folder) => isWithin(folder, path)) || !inspect(path)) return undefined;
  return attempt(() => realPath(path));
}
