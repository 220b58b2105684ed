import { isDeepStrictEqual } from "node:util";
import { Config, rulesForTools } from "../../../protocol/config.ts";
import type { Home } from "../home.ts";
import { type JsonFile, openJsonFile } from "./json-file.ts";

/** `config.json`. A missing file means the defaults. */
export type Settings = JsonFile<Config>;

/**
 * Reads nothing yet, so a host can start with a broken file and say what is wrong with it. Whoever applies the rules
 * gives `toolNames`, which makes a rule for any other tool a mistake.
 */
export function openSettings(home: Home, toolNames?: string[]): Settings {
  const schema = toolNames ? Config.extend({ rules: rulesForTools(toolNames) }) : Config;
  return openJsonFile(home, home.configFile, schema);
}

/** Some keys of config.json that a settings page edits together. */
export interface Section<Values> {
  read(): Values;
  /** Writes only the keys that differ, so that the person's comments and layout elsewhere stay. */
  save(values: Values): Values;
}

export function openSection<Key extends keyof Config>(settings: Settings, keys: Key[]): Section<Pick<Config, Key>> {
  function read(): Pick<Config, Key> {
    const config = settings.current();
    return Object.fromEntries(keys.map((key) => [key, config[key]])) as Pick<Config, Key>;
  }

  function save(wanted: Pick<Config, Key>): Pick<Config, Key> {
    settings.update((current) =>
      keys
        .filter((key) => !isDeepStrictEqual(current[key], wanted[key]))
        .map((key) => ({ path: [key], value: wanted[key] })),
    );
    return read();
  }

  return { read, save };
}
