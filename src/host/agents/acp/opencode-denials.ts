import { join } from "node:path";
import { parse } from "jsonc-parser";
import { z } from "zod";
import { realPath } from "../../base/paths.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { readState } from "./sign-in.ts";

/** In the order in which opencode reads them. */
const FILES = ["config.json", "opencode.json", "opencode.jsonc"];

const Action = z.enum(["allow", "ask", "deny"]);
type Actions = string | Record<string, string>;
const Permission: z.ZodType<Record<string, Actions>> = z.union([
  Action.transform((action) => ({ "*": action })),
  z.record(z.string(), z.union([Action, z.record(z.string(), Action)])),
]);
const Mode = z.looseObject({ permission: Permission.optional() });
const Config = z.looseObject({ ...Mode.shape, agent: z.record(z.string(), Mode).optional() });

/**
 * What makes opencode ask about everything outranks what the person has denied it. So their entries are repeated after
 * that, from the first that denies something, and those that allow ask instead. `config` is Belay's, as JSON.
 */
export function keepDenials(config: string, folders: string[]): string {
  const theirs = folders
    .flatMap((folder) => FILES.map((name) => attempt(() => readState(realPath(join(folder, name))))))
    .map((text) => Config.safeParse(parse(text?.replace(/^\uFEFF/, "") ?? "")).data)
    .filter((one) => one !== undefined);
  const whole = Config.parse(JSON.parse(config));

  for (const [name, mode] of Object.entries(whole.agent ?? {})) {
    if (!mode.permission) continue;

    const general = theirs.map(({ permission }) => permission);
    const ofMode = theirs.map(({ agent }) => agent?.[name]?.permission);
    const entries = [...general, ...ofMode].flatMap((permission) => Object.entries(permission ?? {}));
    const first = entries.findIndex(([, value]) => JSON.stringify(value).includes('"deny"'));
    if (first < 0) continue;

    // More stars change nothing in what a name matches, and give the entry a place of its own.
    const repeated = new Map<string, Actions>();
    for (const [tool, value] of entries.slice(first)) {
      let key = `${tool}**`;
      while (repeated.has(key)) key += "*";
      repeated.set(key, typeof value === "string" ? asking(value) : mapActions(value));
    }
    const own = Object.entries(mode.permission);
    const denying = own.filter(([, value]) => value === "deny");
    mode.permission = Object.fromEntries([...own.filter((entry) => !denying.includes(entry)), ...repeated, ...denying]);
  }
  return JSON.stringify(whole);
}

function asking(action: string): string {
  return action === "deny" ? action : "ask";
}

function mapActions(byPattern: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(byPattern).map(([pattern, action]) => [pattern, asking(action)]));
}
