import { realpathSync } from "node:fs";
import { basename, dirname } from "node:path";
import { findOnPath } from "../../sandbox/programs.ts";

/** Not PATH, which may name a folder that an agent writes. */
const PLACES = ["/usr/bin", "/usr/local/bin"];
const NEEDED = [
  ...[
    "/bin",
    "/usr/bin",
    "/etc/alternatives",
    "/etc/passwd",
    "/etc/fonts",
    "/usr/share/fonts",
    "/usr/share/fontconfig",
  ],
  ...["/var/cache/fontconfig", "/etc/libreoffice", "/usr/share/libreoffice", "/var/lib/libreoffice"],
  ...["/usr/share/liblangtag", "/usr/local/share/fonts"],
];

/** The system's LibreOffice, and what it must see in order to run. */
export function findLibreOffice(): { program: string; readable: string[] } | undefined {
  const found = findOnPath("soffice", {}, PLACES) ?? findOnPath("libreoffice", {}, PLACES);
  const program = found && realpathSync(found);
  if (!program || basename(dirname(program)) !== "program") return undefined;
  return { program, readable: [...NEEDED, dirname(dirname(program))] };
}
