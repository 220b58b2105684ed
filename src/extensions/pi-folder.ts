import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { isObject } from "../protocol/json.ts";
import type { ExtensionSpec } from "../protocol/pipe/extensions.ts";

// Extensions keep their settings in what they know as `~/.pi/agent`. They can leave links there, so the host writes nothing.

/** Has the person's templates found where Pi keeps them. */
export function linkTemplates(folder: string): void {
  const link = join(getAgentDir(), "prompts");
  try {
    mkdirSync(dirname(link), { recursive: true });
    if (existsSync(folder)) symlinkSync(folder, link);
  } catch {
    // The link is there already, or a folder of the person's own.
  }
}

/** Adds the settings that a package needs in Belay, where the person has not set them. */
export function applyDefaults({ defaults = {} }: ExtensionSpec): void {
  for (const [name, values] of Object.entries(defaults)) {
    const file = join(getAgentDir(), name);
    const current = existsSync(file) ? readSettings(file) : {};
    const wanted = withDefaults(current, values);
    if (JSON.stringify(wanted) === JSON.stringify(current)) continue;

    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `${JSON.stringify(wanted, null, 2)}\n`, { mode: 0o600 });
  }
}

/** The parser's own message would quote the file, which may hold keys. */
function readSettings(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, "utf8").trim());
  } catch {
    throw new Error(`Its settings in ${file} are not valid JSON.`);
  }
}

function withDefaults(current: unknown, defaults: unknown): unknown {
  if (!isObject(current) || !isObject(defaults)) return current ?? defaults;

  const filled = Object.entries(defaults).map(([key, value]) => [key, withDefaults(current[key], value)]);
  return { ...current, ...Object.fromEntries(filled) };
}
