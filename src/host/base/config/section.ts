import { isDeepStrictEqual } from "node:util";
import type { Config } from "../../../protocol/config.ts";
import type { Settings } from "./settings.ts";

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
