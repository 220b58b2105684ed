import { unlinkSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { isWithin } from "../../base/paths.ts";
import { decideAccess } from "../access.ts";
import { type Boundary, isHidden } from "../boundary/boundary.ts";
import type { Environment } from "../environment.ts";
import { inspect, mayHold } from "../inspect.ts";
import type { Command } from "../sandbox.ts";
import { hostSockets, SOCKET_FOLDERS, standIns, surroundings } from "./surroundings.ts";

/** `read` and `write` show the host's own path, `empty` an empty folder, and `replace` something else. */
export type Mount =
  | { kind: "read" | "write" | "empty"; path: string }
  | { kind: "replace"; path: string; source: string; writable?: boolean };

const IS_ROOT = process.getuid?.() === 0;
const ROOT_SECRETS = ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"];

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
  for (const path of [
    boundary.own.output,
    boundary.own.uploads,
    ...boundary.folders,
    ...boundary.lent,
    ...surroundings(command, env),
  ]) {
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
