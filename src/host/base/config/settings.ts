import { Config, type Edited, rulesForTools } from "../../../protocol/config.ts";
import type { Home } from "../home.ts";
import { type JsonFile, openJsonFile } from "./json-file.ts";
import { changesBetween, mergeEdits } from "./merge.ts";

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
  /** Writes only what was edited, so that other changes stay, and the person's comments too. */
  save(values: Edited<Values>): Values;
}

export function openSection<Key extends keyof Config>(settings: Settings, keys: Key[]): Section<Pick<Config, Key>> {
  function read(): Pick<Config, Key> {
    const config = settings.current();
    return Object.fromEntries(keys.map((key) => [key, config[key]])) as Pick<Config, Key>;
  }

  function save(edited: Edited<Pick<Config, Key>>): Pick<Config, Key> {
    const base: Partial<Pick<Config, Key>> = edited.base ?? {};
    const named = keys.filter((key) => edited[key] !== undefined || base[key] !== undefined);

    settings.update((config) =>
      named.flatMap((key) => {
        const current = config[key];
        const versions = { base: edited.base ? base[key] : current, wanted: edited[key], current };
        return changesBetween([key], current, mergeEdits<unknown>([key], versions));
      }),
    );
    return read();
  }

  return { read, save };
}
