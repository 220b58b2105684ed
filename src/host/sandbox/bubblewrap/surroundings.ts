import { readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isWithin, realPath } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import type { Environment } from "../environment.ts";
import { findRepository } from "../git.ts";
import { attempt, inspect, readSmallFile } from "../inspect.ts";
import { pathFolders } from "../programs.ts";
import type { Command } from "../sandbox.ts";

/** A read-only mount does not stop a connection to a socket, and these are where sockets live. */
export const SOCKET_FOLDERS = ["/run", "/var/run"];
const COVERED = ["/tmp", ...SOCKET_FOLDERS];
const CERTIFICATES = ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];
/** These hold tokens, but also the mirror to install from and whether install scripts may run. */
const SETTINGS_FILES = [".npmrc", ".pip/pip.conf", ".config/pip/pip.conf"];
/** A section's heading, or a known setting whose value holds no login and no query. */
const HARMLESS_LINE =
  /^(?:\[\w+\]|(?:(?:@[\w.-]+:)?registry|ignore-scripts|min-release-age|save-exact|legacy-peer-deps|prefix|cafile|(?:extra-)?index-url|trusted-host|cert)\s*=[^@?]*)$/;

/** Version managers and NixOS put links under /run on PATH. Those are not there inside, so PATH names their targets. */
export function reachablePath(env: Environment, boundary: Boundary): string {
  const reach = (folder: string): string =>
    (COVERED.some((covered) => isWithin(covered, folder)) && trustedRealPath(folder, boundary)) || folder;
  return (env.PATH ?? "/usr/local/bin:/usr/bin:/bin").split(":").map(reach).join(":");
}

/** What a command needs even if it lies under /tmp or /run: the home folder, toolchains, DNS and certificates. */
export function surroundings({ boundary, network }: Command, env: Environment): string[] {
  const toolchains = pathFolders(env).flatMap((folder) =>
    basename(folder) === "bin" && isWithin("/tmp", folder) ? [dirname(folder), folder] : [folder],
  );
  const repositories = boundary.folders.flatMap((folder) => findRepository(folder)?.top ?? []);
  const forNetwork = network ? ["/etc/resolv.conf", ...CERTIFICATES.flatMap((name) => env[name] ?? [])] : [];

  return [boundary.userHome, ...repositories, ...toolchains, ...forNetwork]
    .flatMap((path) => trustedRealPath(path, boundary) ?? [])
    .filter((path) => !COVERED.includes(path));
}

/** The sockets that the host's programs listen on, wherever they are. */
export function hostSockets(): string[] {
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
export function standIns({ own, userHome }: Boundary): (hidden: string) => string {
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
