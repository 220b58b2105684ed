import { readdirSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { getSystemErrorMessage } from "node:util";
import { z } from "zod";
import { say } from "../../../protocol/phrases/say.ts";
import { showBytes } from "../../base/byte-paths.ts";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import { type Boundary, isClosed, isHidden } from "../../sandbox/boundary/boundary.ts";
import { denialOf, READERS } from "../../sandbox/boundary/denials.ts";
import { privatePlace } from "../../sandbox/home/private-paths.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import { ToolError } from "../tool.ts";

/** It shows Belay's own environment and memory, keys included. */
export const PROCESS_FOLDER = "/proc";

const MAX_HOPS = 8;
/** Any other name can only mean itself. */
const MAY_BE_MISSPELT = /^(?:@|file:)|[^\w@.,+=~/()[\]-]/;
/** As compilers, `grep` and code hosts write a place in a file. */
const LINE_MARK = /(?::\d+(?:[:-]\d+)?|#L\d+(?:-L?\d+)?)$/;

/** An argument that is handed to the operating system. */
export const SystemText = z
  .string()
  .max(4096)
  .refine((text) => !text.includes("\0"), "Must not contain a NUL character");

export const FilePath = SystemText.min(1);

/** The real path that a typed path stands for. */
export function locate(typed: string, boundary: Boundary): string {
  try {
    const path = asCommandsSeeIt(absolutePath(typed, boundary.workspace, boundary.userHome), boundary);
    if (isWithin(PROCESS_FOLDER, path)) throw new ToolError(`The file tools do not open ${PROCESS_FOLDER}.`);
    return path;
  } catch (error) {
    throw explain(error, typed);
  }
}

/** A link in a command's `/tmp` may lead back into it. */
function asCommandsSeeIt(path: string, boundary: Boundary, hopsLeft = MAX_HOPS): string {
  const real = realPath(path);
  const place = hopsLeft > 0 && privatePlace(boundary, real);
  return place ? asCommandsSeeIt(place, boundary, hopsLeft - 1) : real;
}

/**
 * The path that a model means. A name that exists as typed always means itself. Otherwise it may have been copied with
 * what stood round it in a message or a shell, or be the only name in its folder that looks like that.
 */
export function pathMeant(typed: string, boundary: Boundary, mayBeNew = false): string {
  if (!MAY_BE_MISSPELT.test(typed)) return typed;

  const whole = (name: string): string => absolutePath(name, boundary.workspace, boundary.userHome);
  const place = (path: string): string => attempt(() => asCommandsSeeIt(path, boundary)) ?? path;
  const isThere = (path: string): boolean => exists(`${place(dirname(path))}/${basename(path)}`);
  if (isThere(whole(typed))) return typed;

  function respell(path: string): string {
    if (isThere(path) || dirname(path) === path) return path;

    const folder = respell(dirname(path));
    const names = isHidden(boundary, place(folder)) ? [] : (attempt(() => readdirSync(place(folder))) ?? []);
    const wanted = looksOf(basename(path), mayBeNew);
    const [alike, other] = names.filter((name) => looksOf(name, mayBeNew) === wanted);
    return `${folder}/${alike && !other ? alike : basename(path)}`;
  }

  const plain = unquote(typed);
  // A new file in a folder such as @types keeps its @.
  const isMention = /^@["'~/]/.test(plain) || !isThere(whole(plain.split("/")[0] ?? ""));
  const unmentioned = isMention ? unquote(plain.replace(/^@/, "")) : plain;
  const readings = [plain, unmentioned, unmentioned.replace(/\\(?=\W)/g, ""), unmentioned.replaceAll("\\", "/")];
  if (!mayBeNew) readings.push(unmentioned.replace(LINE_MARK, ""), attempt(() => decodeURI(unmentioned)) ?? "");
  const found = [...new Set(readings)]
    .filter(Boolean)
    .map((name) => respell(whole(name)))
    .find(isThere);
  return found ?? respell(whole((/^@["'~/]/.test(plain) ? unmentioned : plain) || typed));
}

function unquote(typed: string): string {
  const name = typed.trim();
  if (name.startsWith("file://")) return attempt(() => fileURLToPath(name)) ?? name;
  return (
    attempt(() => (name.startsWith('"') ? String(JSON.parse(name)) : undefined)) ??
    name.replace(/^(["'`])(.+)\1$/s, "$2")
  );
}

/**
 * The same for names that look alike: accents in either Unicode spelling, any kind of space, curly quotes. Some models
 * also put spaces round Chinese characters. That can be seen, so a file is never overwritten on that ground.
 */
function looksOf(name: string, mayBeNew: boolean): string {
  const looks = name
    .normalize("NFC")
    .replace(/\p{Zs}/gu, " ")
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"');
  return mayBeNew ? looks : looks.replace(/ (?=\p{sc=Han})|(?<=\p{sc=Han}) /gu, "");
}

export function exists(path: string): boolean {
  return inspect(path) !== undefined;
}

/** Whether a path that a search or a listing came across must be left out. */
export function isOffLimits(boundary: Boundary, path: string, tool = "read"): boolean {
  if (isHidden(boundary, path) || isClosed(boundary, path) || isWithin(PROCESS_FOLDER, path)) return true;
  return denialOf(boundary, [...READERS, tool], path) !== undefined;
}

/** A path as the model should type it. */
export function showPath(path: string, { workspace }: Boundary): string {
  const short = isWithin(workspace, path) ? relative(workspace, path) || "." : path;
  return showName(short.startsWith("~") ? `./${short}` : short);
}

/** Quotes a name that would break a list of lines, or whose ends could not be seen. */
export function showName(name: string): string {
  return showBytes(/\p{Cc}|^["\s]|\s$/u.test(name) ? JSON.stringify(name) : name);
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Puts a refusal by the file system into words for the model. Any other error is returned as it is. */
export function explain(error: unknown, path: string): unknown {
  const { code, errno } = error as NodeJS.ErrnoException;
  if (code === "ENOENT") return new ToolError(say("approvals.missing", { path: showName(path) }));
  if (code === "ELOOP") return new ToolError(say("system.tooManyLinks", { path: showName(path) }));
  if (errno === undefined) return error;
  return new ToolError(
    say("system.cannotUse", { path: showName(path), cause: getSystemErrorMessage(errno), code: String(code) }),
  );
}

/** The folders from the root of the git repository that holds `folder` down to it. Undefined outside a repository. */
export function foldersFromRepository(folder: string, boundary: Boundary): string[] | undefined {
  if (isHidden(boundary, folder)) return undefined;
  if (exists(join(folder, ".git"))) return [folder];
  if (dirname(folder) === folder) return undefined;
  return foldersFromRepository(dirname(folder), boundary)?.concat(folder);
}
