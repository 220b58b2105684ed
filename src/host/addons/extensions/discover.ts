import { createHash } from "node:crypto";
import { existsSync, globSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { messageOf } from "../../../protocol/failure.ts";
import { realPath } from "../../base/paths.ts";
import { decodeText } from "../../base/text.ts";

const SCRIPT = /(?<!\.d)\.[jt]s$/;
const PI_PACKAGES = ["@earendil-works/pi-coding-agent", "@mariozechner/pi-coding-agent"];

const Package = z.object({
  pi: z.object({ extensions: z.array(z.string()).optional() }).optional(),
  version: z.string().optional().catch(undefined),
  peerDependencies: z.record(z.string(), z.string()).default({}),
});

export interface Found {
  name: string;
  /** The real path of its file or folder. */
  path: string;
  entries: string[];
  piRange?: string;
  version?: string;
  /** Why it cannot be loaded. */
  error?: string;
}

/** As Pi finds them: each script, and each folder with an index or a package.json that names its scripts. By name. */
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
        return [{ name, path, entries: [], error: messageOf(error) }];
      }
    });
}

function readFolder(name: string, path: string): Found[] {
  const { pi, version, peerDependencies } = readPackage(join(path, "package.json"));
  const index = ["index.ts", "index.js"]
    .map((file) => join(path, file))
    .filter(existsSync)
    .slice(0, 1);
  const named = pi?.extensions?.map((entry) => resolve(path, entry));
  const entries = named?.flatMap(scriptsAt) ?? index;

  const piRange = PI_PACKAGES.map((pi) => peerDependencies[pi]).find(Boolean);
  return entries.length > 0 ? [{ name, path, entries, piRange, version }] : [];
}

function scriptsAt(path: string): string[] {
  if (!statSync(path).isDirectory()) return [path];
  return globSync(["*.{ts,js}", "*/index.{ts,js}"], { cwd: path })
    .sort()
    .map((file) => join(path, file));
}

function readPackage(file: string): z.infer<typeof Package> {
  if (!existsSync(file)) return Package.parse({});
  try {
    return Package.parse(JSON.parse(decodeText(readFileSync(file))));
  } catch (error) {
    throw new Error(
      `${file} cannot be read: ${error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error)}`,
    );
  }
}

/** Stands in for the version of one that states none. */
export function hashScripts({ entries }: Found): string {
  const hash = createHash("sha256");
  for (const entry of entries) hash.update(readFileSync(entry));
  return `sha256:${hash.digest("hex").slice(0, 12)}`;
}

/** Changes when one of its files does. Its installed packages are left to Reload. */
export function lastChange({ path, error }: Found): number {
  if (error) return 0;

  const files = globSync("**", { cwd: path, exclude: (file) => basename(file) === "node_modules" });
  const times = ["", ...files].map((file) => statSync(join(path, file), { throwIfNoEntry: false })?.ctimeMs ?? 0);
  return times.reduce((latest, time) => Math.max(latest, time));
}
