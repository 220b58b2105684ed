import { Config } from "../../../protocol/config.ts";
import type { Home } from "../home.ts";
import { type JsonFile, openJsonFile } from "./json-file.ts";

/** `config.json`. A missing file means the defaults. */
export type Settings = JsonFile<Config>;

/** Reads nothing yet, so a host can start with a broken file and say what is wrong with it. */
export function openSettings(home: Home): Settings {
  return openJsonFile(home, home.configFile, Config);
}
