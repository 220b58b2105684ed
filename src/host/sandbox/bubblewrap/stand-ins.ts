import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { realPath } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { attempt, inspect, readSmallFile } from "../inspect.ts";

/** These hold tokens, but also the mirror to install from and whether install scripts may run. */
const SETTINGS_FILES = [".npmrc", ".pip/pip.conf", ".config/pip/pip.conf"];

/** A section's heading, or a known setting whose value holds no login and no query. */
const HARMLESS_LINE =
  /^(?:\[\w+\]|(?:(?:@[\w.-]+:)?registry|ignore-scripts|min-release-age|save-exact|legacy-peer-deps|prefix|cafile|(?:extra-)?index-url|trusted-host|cert)\s*=[^@?]*)$/;

/**
 * Gives the file that a command sees in place of a hidden one: an empty file, since many programs give up on one that
 * they cannot open, or the harmless lines of a package manager's settings. No command can write where these lie.
 */
export function standIns({ own, userHome }: Boundary): (hidden: string) => string {
  let settings: (string | undefined)[] | undefined;

  return (hidden) => {
    settings ??= SETTINGS_FILES.map((name) => attempt(() => realPath(join(userHome, name))));
    const index = settings.indexOf(hidden);
    const content = index < 0 ? "" : harmlessLines(readSmallFile(hidden));

    const path = join(own.root, index < 0 ? "empty" : `settings-${index}`);
    if (!inspect(path) || readSmallFile(path) !== content) writeFileSync(path, content);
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
