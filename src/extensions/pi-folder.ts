import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { isObject } from "../protocol/json.ts";
import { PhrasedError, say } from "../protocol/phrases/say.ts";
import type { ExtensionSpec, SettingsFiles } from "../protocol/pipe/extensions.ts";

// Extensions keep their settings in what they know as `~/.pi/agent`. They can leave links there, so the host writes nothing.

/**
 * Brings the person's settings into this home. What an extension has saved in a file stays until the person changes or
 * removes the original.
 */
export function copySettings({ folder, stamps }: SettingsFiles): void {
  const home = join(getAgentDir(), "..", "..");
  const record = join(home, ".belay-settings.json");
  const copied = Object(existsSync(record) ? readSettings(record) : {});

  for (const name of Object.keys(copied)) if (!Object.hasOwn(stamps, name)) rmSync(join(home, name), { force: true });
  for (const [name, stamp] of Object.entries(stamps)) {
    const file = join(home, name);
    if (copied[name] !== stamp || !existsSync(file)) replace(file, (draft) => copyFileSync(join(folder, name), draft));
  }
  replace(record, (draft) => writeFileSync(draft, JSON.stringify(stamps)));
}

/** In one step, since the folder's other conversations may be reading it. */
function replace(file: string, write: (draft: string) => void): void {
  const draft = `${file}.${crypto.randomUUID()}`;
  mkdirSync(dirname(file), { recursive: true });
  write(draft);
  renameSync(draft, file);
}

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
    throw new PhrasedError(say("extensions.badSettings", { file }));
  }
}

function withDefaults(current: unknown, defaults: unknown): unknown {
  if (!isObject(current) || !isObject(defaults)) return current ?? defaults;

  const filled = Object.entries(defaults).map(([key, value]) => [key, withDefaults(current[key], value)]);
  return { ...current, ...Object.fromEntries(filled) };
}
