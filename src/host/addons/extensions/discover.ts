import { createHash } from "node:crypto";
import { existsSync, globSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, matchesGlob, relative, resolve } from "node:path";
import { z } from "zod";
import { causeOf } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { listIssues } from "../../base/config/mistakes.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { decodeText } from "../../base/text.ts";

export const SCRIPT = /(?<!\.d)\.[jt]s$/;
const PI_PACKAGES = ["@earendil-works/pi-coding-agent", "@mariozechner/pi-coding-agent"];
/** In a manifest's list: `!GLOB` leaves files out, `+PATH` takes one back in, and `-PATH` has the last word. */
const OVERRIDE = /^[!+-]/;

const Paths = z.array(z.string()).optional();
const Package = z.looseObject({
  name: z.string().optional().catch(undefined),
  version: z.string().optional().catch(undefined),
  pi: z.object({ extensions: Paths, skills: Paths, prompts: Paths }).optional(),
  peerDependencies: z.record(z.string(), z.string()).default({}),
});
type Package = z.infer<typeof Package>;
type Manifest = NonNullable<Package["pi"]>;

export interface Found {
  name: string;
  /** The real path of its file or folder. */
  path: string;
  entries: string[];
  /** The `SKILL.md` files and the prompt templates that it brings. */
  skills?: string[];
  prompts?: string[];
  packageName?: string;
  piRange?: string;
  version?: string;
  /** Why it cannot be loaded. */
  error?: Text;
}

/** As Pi finds them: each script, and each folder that has an index or is a package. By name. */
export function findExtensions(folder: string): Found[] {
  const names = existsSync(folder) ? readdirSync(folder).sort() : [];

  return names
    .filter((name) => !name.startsWith(".") && name !== "node_modules")
    .flatMap((file): Found[] => {
      const name = file.replace(SCRIPT, "");
      const path = join(folder, file);
      try {
        const real = realPath(path);
        if (statSync(real).isDirectory()) return readFolder(name, real);
        return SCRIPT.test(file) ? [{ name, path: real, entries: [real] }] : [];
      } catch (error) {
        return [{ name, path, entries: [], error: causeOf(error) }];
      }
    });
}

/** Nothing, if the folder offers nothing. Throws if its manifest is wrong. */
export function readFolder(name: string, path: string): Found[] {
  const { pi = {}, name: packageName, version, peerDependencies } = readPackage(path);
  const index = indexOf(path);
  const usual = (folder: string): string[] => (existsSync(join(path, folder)) ? [folder] : []);
  const manifest: Manifest =
    (pi.extensions ?? pi.skills ?? pi.prompts)
      ? { extensions: index, ...pi }
      : { extensions: index ?? usual("extensions"), skills: usual("skills"), prompts: usual("prompts") };

  const entries = listFiles(path, manifest.extensions, scriptsAt);
  const skills = listFiles(path, manifest.skills, (place) => filesAt(path, place, "**/SKILL.md"));
  const prompts = listFiles(path, manifest.prompts, (place) => filesAt(path, place, "**/*.md"));
  if (entries.length + skills.length + prompts.length === 0) return [];

  const piRange = PI_PACKAGES.map((pi) => peerDependencies[pi]).find(Boolean);
  return [{ name, path, entries, skills, prompts, packageName, piRange, version }];
}

function listFiles(root: string, listed: string[] = [], filesIn: (place: string) => string[]): string[] {
  const files = listed
    .filter((entry) => !OVERRIDE.test(entry))
    .flatMap((entry) => (/[*?]/.test(entry) ? glob(entry, root) : resolve(root, entry)))
    .flatMap(filesIn);

  return [...new Set(files)].filter((file) => {
    const places = basename(file) === "SKILL.md" ? [file, dirname(file)] : [file];
    const names = places.flatMap((place) => [relative(root, place), basename(place)]);
    const has = (sign: string): boolean =>
      listed
        .filter((entry) => entry.startsWith(sign))
        .some((entry) => names.some((name) => matchesGlob(name, entry.replace(/^.(\.\/)?/, ""))));
    return !has("-") && (has("+") || !has("!"));
  });
}

function indexOf(folder: string): string[] | undefined {
  const index = ["index.ts", "index.js"].map((file) => join(folder, file)).find(existsSync);
  return index ? [index] : undefined;
}

/** A folder's index is its only entry: the scripts beside it are its parts. */
function scriptsAt(path: string): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new PhrasedError(say("extensions.entryMissing", { path }));
  if (!stats.isDirectory()) return SCRIPT.test(path) || /\.[cm][jt]s$/.test(path) ? [path] : [];

  return (
    indexOf(path) ??
    glob("*", path).flatMap((child) => {
      if (!statSync(child).isDirectory()) return SCRIPT.test(child) ? child : [];
      return readPackage(child).pi?.extensions?.map((entry) => resolve(child, entry)) ?? indexOf(child) ?? [];
    })
  );
}

/** The model is lent these, so none may lie outside the package. */
function filesAt(root: string, place: string, pattern: string): string[] {
  if (!existsSync(place)) return [];
  if (!isWithin(root, realPath(place))) throw new PhrasedError(say("extensions.entryOutside", { place }));

  const files = statSync(place).isDirectory() ? glob(pattern, place) : [place];
  return files.filter((file) => matchesGlob(basename(file), pattern) && isWithin(root, realPath(file)));
}

function glob(pattern: string, cwd: string): string[] {
  return globSync(pattern, { cwd, exclude: (file) => basename(file) === "node_modules" })
    .sort()
    .map((file) => resolve(cwd, file));
}

export function readPackage(folder: string): Package {
  const file = join(folder, "package.json");
  if (!existsSync(file)) return Package.parse({});
  try {
    return Package.parse(JSON.parse(decodeText(readFileSync(file))));
  } catch (error) {
    throw new PhrasedError(
      say("extensions.unreadable", {
        file,
        cause: error instanceof z.ZodError ? listIssues(error) : causeOf(error),
      }),
    );
  }
}

/** Stands in for the version of one that states none. */
export function hashScripts({ entries }: Found): string {
  const hash = createHash("sha256");
  for (const entry of entries) hash.update(readFileSync(entry));
  return `sha256:${hash.digest("hex").slice(0, 12)}`;
}

/** What its entries, by their text, put on Pi's terminal: a `screen` or a part of one, or only a line of `status`. */
export function findDrawing({ entries }: Found): "screen" | "status" | undefined {
  const code = entries.map((entry) => readFileSync(entry, "utf8")).join("\n");
  if (/\.(setFooter|setHeader|setEditorComponent|ui\.custom)\s*[(<]/.test(code)) return "screen";
  return /\.(setWidget|setStatus|setTheme)\s*\(/.test(code) ? "status" : undefined;
}

/** Changes when one of its files does. Its installed packages are left to Reload. */
export function lastChange({ path, error }: Found): number {
  if (error) return 0;

  const times = [path, ...glob("**", path)].map((file) => statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? 0);
  return times.reduce((latest, time) => Math.max(latest, time));
}
