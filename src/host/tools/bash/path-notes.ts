import { join, relative, resolve } from "node:path";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, isClosed, isHidden } from "../../sandbox/boundary/boundary.ts";
import { denialOf, READERS, WRITERS } from "../../sandbox/boundary/denials.ts";
import { cacheAt } from "../../sandbox/home/caches.ts";
import { attempt, inspect, outermost, spellOutHome } from "../../sandbox/inspect.ts";
import type { Command } from "../../sandbox/sandbox.ts";

const MAX_WORDS = 500;
const MAX_NOTES = 3;
const WORD = /"([^"\n]+)"|'([^'\n]+)'|(?:\\ |[^\s"'`;:,|&<>=()])+/g;
/** A sandbox has these by itself. */
const ITS_OWN = /^\/(?:$|tmp$|(?:dev|proc|run)(?:\/|$))/;
const REFUSAL =
  /permission denied|read-only file system|resource busy|unsupported file type|regular files|\bE(?:ACCES|ROFS|BUSY)\b/i;

/**
 * Why a path that a command names is not what it seems. Also for a command that succeeded: a hidden file reads as empty,
 * and a write to the home folder goes to the private one, both silently.
 */
export function explainPaths({ script, boundary, granted }: Command, output: string, failed: boolean): string[] {
  const isGranted = (path: string): boolean => granted.some((grant) => isWithin(grant, path));
  const typed = pathsIn(script, boundary).filter((path) => !isGranted(path));
  const named = [...typed, ...(failed ? pathsIn(output, boundary) : []).filter((path) => !isGranted(path))];
  const refused = pathsIn(
    output
      .split("\n")
      .filter((line) => REFUSAL.test(line))
      .join("\n"),
    boundary,
  );

  const spelledOut = spellOutHome(script, boundary.userHome);
  // npm names its log at every failure, with stars for the conversation's id. Only the folder above that is left of it.
  const leadsToOwn = (path: string): boolean => isWithin(path, boundary.own.root) && !typed.includes(path);
  const secret = named.find(
    (path) => isHidden(boundary, path) && !leadsToOwn(path) && (failed || spelledOut.includes(path)),
  );
  const closed = named.filter((path) => (typed.includes(path) || inspect(path)) && isAskable(boundary, path, failed));
  const ranGit = /\bgit\b/.test(script) || output.includes("fatal: ");
  const notes = [
    secret && explainSecret(boundary, secret),
    ...new Set(refused.map((path) => explainDenial(boundary, path, ranGit))),
    ...outermost(closed).map((path) => explainClosed(boundary, path)),
  ];
  return notes.filter((note) => typeof note === "string").slice(0, MAX_NOTES);
}

/** Each word as a path. A quoted one counts both whole and in its parts, as it may be a script. */
function pathsIn(text: string, { workspace, userHome }: Boundary): string[] {
  const wordsOf = (part: string): string[] =>
    Array.from(part.matchAll(WORD), ([bare, double, single]) => {
      const quoted = double ?? single;
      return quoted ? [quoted, ...wordsOf(quoted)] : [bare.replaceAll("\\ ", " ")];
    }).flat();

  const words = new Set(wordsOf(spellOutHome(text, userHome)).map((word) => word.replace(/\/[^/]*[*?$].*/, "")));
  return [...words].slice(0, MAX_WORDS).map((word) => resolve(workspace, word));
}

function isAskable(boundary: Boundary, path: string, failed: boolean): boolean {
  if (ITS_OWN.test(path) || isHidden(boundary, path) || !isClosed(boundary, path) || cacheAt(boundary, path))
    return false;
  if (isWithin(boundary.userHome, path)) return true;
  if (!inspect(path)) return false;

  const leadsToShown = [boundary.own.root, ...boundary.folders, ...boundary.lent].some((folder) =>
    isWithin(path, folder),
  );
  if (!isWithin("/tmp", path)) return failed || !leadsToShown;
  return failed && !leadsToShown && !inspect(join(boundary.own.scratch, relative("/tmp", path)));
}

function explainSecret({ hidden }: Boundary, path: string): string {
  const secret = hidden.find((place) => isWithin(place, path));
  return `${secret} is hidden. It holds credentials, and cannot be lent. If the task needs them, ask with outside: true.`;
}

function explainDenial(boundary: Boundary, path: string, ranGit: boolean): string | undefined {
  const rule = attempt(() => denialOf(boundary, [...READERS, ...WRITERS], path));
  if (!rule) return undefined;

  const name = isWithin(boundary.workspace, path) ? relative(boundary.workspace, path) : path;
  const cause = `the person's rule "deny ${rule.tool} ${rule.match}" covers ${name}, and it cannot be asked for.`;
  if (!ranGit) return cause;
  return (
    `${cause} If git stumbles over it, run git by itself, or leave it out with -- . ':!${name}'. ` +
    "If git could not update it, tell the person, and do not commit the difference."
  );
}

function explainClosed({ own, userHome, readOnly }: Boundary, path: string): string | undefined {
  const ask = `call again with ${readOnly ? "readable" : "readable or writable"} set to ${JSON.stringify(path)} and a reason`;
  const lend = `The person can also lend it with ${quoteWords(["--allow", `read:${path}`])}.`;
  if (!isWithin(userHome, path)) {
    if (isWithin("/tmp", path)) return `/tmp is this conversation's own. For the person's ${path}, ${ask}.`;
    return `${path} is not lent: commands see only the system, toolchains and their own folders. To reach it, ${ask}. ${lend}`;
  }

  const name = relative(userHome, path);
  if (inspect(path)) {
    return `${path} is not lent: commands have a private home folder in place of the person's. To reach theirs, ${ask}. ${lend}`;
  }
  if (readOnly || name.startsWith(".") || !inspect(join(own.home, name))) return undefined;
  return (
    `${path} is only in this conversation's private home folder, where the person does not see it. ` +
    "If it is for them, write it again with writable set to the folder that is to hold it, and a reason."
  );
}
