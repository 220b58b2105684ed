import { readFileSync, unlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { isWithin, realPath } from "../../base/paths.ts";
import { type Boundary, isHidden } from "../boundary/boundary.ts";
import type { Environment } from "../environment.ts";
import { findRepository } from "../git.ts";
import { attempt, inspect, mayHold, readSmallFile } from "../inspect.ts";
import { pathFolders } from "../programs.ts";
import { type Command, decideAccess } from "../sandbox.ts";

const IS_ROOT = process.getuid?.() === 0;
const ROOT_SECRETS = ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"];

/** A read-only mount does not stop a connection to a socket, and these are where sockets live. */
const SOCKET_FOLDERS = ["/run", "/var/run"];
const COVERED = ["/tmp", ...SOCKET_FOLDERS];
const CERTIFICATES = ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];
/** These hold tokens, but also the mirror to install from and whether install scripts may run. */
const SETTINGS_FILES = [".npmrc", ".pip/pip.conf", ".config/pip/pip.conf"];
/** A section's heading, or a known setting whose value holds no login and no query. */
const HARMLESS_LINE =
  /^(?:\[\w+\]|(?:(?:@[\w.-]+:)?registry|ignore-scripts|min-release-age|save-exact|legacy-peer-deps|prefix|cafile|(?:extra-)?index-url|trusted-host|cert)\s*=[^@?]*)$/;

/** `read` and `write` show the host's own path, `empty` an empty folder, and `replace` something else. */
export type Mount =
  | { kind: "read" | "write" | "empty"; path: string }
  | { kind: "replace"; path: string; source: string; writable?: boolean };

/** The file system that a command sees, with the outer mounts first. */
export function planMounts(command: Command, env: Environment): Mount[] {
  const { boundary } = command;
  const { writable, guarded } = decideAccess(command);

  const mounts: Mount[] = [
    { kind: "read", path: "/" },
    { kind: "replace", path: "/tmp", source: boundary.own.scratch, writable: true },
  ];
  const hidden = existingSecrets(boundary);
  for (const path of [...SOCKET_FOLDERS, ...hidden]) {
    if (inspect(path)?.isDirectory()) mounts.push({ kind: "empty", path });
  }

  mounts.push(...writable.map((path): Mount => ({ kind: "write", path })));
  const { own, folders, lent } = boundary;
  for (const path of [own.output, own.uploads, ...folders, ...lent, ...surroundings(command, env)]) {
    if (!showsHost(mounts, path) && !isHidden(boundary, path) && inspect(path)) mounts.push({ kind: "read", path });
  }
  for (const path of guarded) {
    if (inspect(path)) mounts.push({ kind: "read", path });
  }

  const standIn = standIns(boundary);
  const secrets = [...hidden, ...(IS_ROOT ? ROOT_SECRETS : []), ...hostSockets()];
  for (const path of new Set(secrets)) {
    const stats = inspect(path);
    if (!stats || stats.isSymbolicLink() || !showsHost(mounts, path)) continue;
    if (stats.isDirectory()) mounts.push({ kind: "empty", path });
    else mounts.push({ kind: "replace", path, source: standIn(path) });
  }

  return inOrder([...mounts, ...pins(mounts)]);
}

function existingSecrets({ hidden, userHome }: Boundary): string[] {
  const home = join(userHome, sep);
  const isListed = mayHold(home);
  const mayExist = (path: string): boolean =>
    !path.startsWith(home) || isListed(path.slice(home.length).split(sep, 1).join());
  return hidden.filter((path) => mayExist(path) && inspect(path));
}

/** The mount that decides what is seen at a path: the deepest, and of equals the last. */
function governing(mounts: Mount[], path: string): Mount | undefined {
  return inOrder(mounts.filter((mount) => isWithin(mount.path, path))).at(-1);
}

function showsHost(mounts: Mount[], path: string): boolean {
  const kind = governing(mounts, path)?.kind;
  return kind === "read" || kind === "write";
}

/**
 * A mount moves with the folder above it, so renaming `.git` would free its hooks and a secret's parent would show the
 * secret to the next command. A folder that is itself a mount cannot be renamed.
 */
function pins(mounts: Mount[]): Mount[] {
  const folders = new Set(mounts.flatMap(({ path }) => ancestors(path)));
  return [...folders]
    .filter((path) => governing(mounts, path)?.kind === "write" && !mounts.some((mount) => mount.path === path))
    .map((path) => ({ kind: "write", path }));
}

/** Mount points under /tmp are made in the scratch folder, where an earlier command may have left a link in the way. */
export function clearMountPoints(mounts: Mount[], scratch: string): void {
  for (const { path } of mounts.filter((mount) => isWithin("/tmp", dirname(mount.path)))) {
    const steps = [...ancestors(path), path].slice(2).map((step) => join(scratch, relative("/tmp", step)));
    const link = steps.find((step) => inspect(step)?.isSymbolicLink());
    if (link) unlinkSync(link);
  }
}

/** From the root down. */
function ancestors(path: string): string[] {
  return path === sep ? [] : [...ancestors(dirname(path)), dirname(path)];
}

function inOrder(mounts: Mount[]): Mount[] {
  return mounts.toSorted((first, second) => first.path.length - second.path.length);
}

/** By its name, a path that a running job swaps for a link would bring in whatever the link leads to. */
export function mountsToHold(mounts: Mount[]): Mount[] {
  return mounts.filter(({ kind, path }) => (kind === "read" || kind === "write") && path !== "/");
}

/** `descriptors` are the numbers under which bubblewrap gets the mounts that are held open. */
export function mountArguments(mounts: Mount[], descriptors: Map<Mount, number>): string[] {
  const mounting = mounts.flatMap((mount) => {
    if (mount.path === "/") return ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"];
    if (mount.kind === "empty") return ["--tmpfs", mount.path];
    if (mount.kind === "replace") return [mount.writable ? "--bind" : "--ro-bind", mount.source, mount.path];

    const bind = mount.kind === "write" ? "--bind" : "--ro-bind";
    const descriptor = descriptors.get(mount);
    return descriptor ? [`${bind}-fd`, String(descriptor), mount.path] : [bind, mount.path, mount.path];
  });

  // Last, because deeper mounts need their mount points made first.
  const sealing = mounts.filter(({ kind }) => kind === "empty").flatMap(({ path }) => ["--remount-ro", path]);
  // Root needs no capability to change the kernel's settings in /proc/sys, some of which name programs to run.
  return [...mounting, ...sealing, ...(IS_ROOT ? ["--remount-ro", "/proc"] : [])];
}

/** Version managers and NixOS put links under /run on PATH. Those are not there inside, so PATH names their targets. */
export function reachablePath(env: Environment, boundary: Boundary): string {
  const reach = (folder: string): string =>
    (COVERED.some((covered) => isWithin(covered, folder)) && trustedRealPath(folder, boundary)) || folder;
  return (env.PATH ?? "/usr/local/bin:/usr/bin:/bin").split(":").map(reach).join(":");
}

/** What a command needs even if it lies under /tmp or /run: the home folder, toolchains and certificates. */
function surroundings({ boundary }: Command, env: Environment): string[] {
  const toolchains = pathFolders(env).flatMap((folder) =>
    basename(folder) === "bin" && isWithin("/tmp", folder) ? [dirname(folder), folder] : [folder],
  );
  const repositories = boundary.folders.flatMap((folder) => findRepository(folder)?.top ?? []);
  const certificates = CERTIFICATES.flatMap((name) => env[name] ?? []);

  return [boundary.userHome, ...repositories, ...toolchains, ...certificates]
    .flatMap((path) => trustedRealPath(path, boundary) ?? [])
    .filter((path) => !COVERED.includes(path));
}

/** The sockets that the host's programs listen on, wherever they are. */
function hostSockets(): string[] {
  const table = readFileSync("/proc/net/unix", "utf8");
  const paths = new Set(Array.from(table.matchAll(/^(?:\S+ +){7}(\/.*)$/gm), ([, path]) => path as string));
  return [...paths].filter((path) => inspect(path)?.isSocket()).flatMap((path) => attempt(() => realPath(path)) ?? []);
}

/** Nothing for a path in the agent's hands, such as `node_modules/.bin`: it could be a link to anywhere. */
function trustedRealPath(path: string, { writable }: Boundary): string | undefined {
  if (writable.some((folder) => isWithin(folder, path)) || !inspect(path)) return undefined;
  return attempt(() => realPath(path));
}

/**
 * Gives the file that a command sees in place of a hidden one: an empty file, since many programs give up on one that
 * they cannot open, or the harmless lines of a package manager's settings. No command can write where these lie.
 */
function standIns({ own, userHome }: Boundary): (hidden: string) => string {
  const settings = SETTINGS_FILES.map((name) => join(userHome, name)).map(
    (path) => inspect(path) && attempt(() => realPath(path)),
  );

  return (hidden) => {
    const index = settings.indexOf(hidden);
    const content = index < 0 ? "" : harmlessLines(readSmallFile(hidden));

    const path = join(own.root, index < 0 ? "empty" : `settings-${index}`);
    const isCurrent = content === "" ? inspect(path)?.size === 0 : readSmallFile(path) === content;
    if (!isCurrent) writeFileSync(path, content);
    return path;
  };
}

function harmlessLines(text: string): string {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => HARMLESS_LINE.test(line))
    .map((line) => `${line}\n`)
    .join("");
}
