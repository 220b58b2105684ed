import i18next from "i18next";
import { approval } from "./en/approval.ts";
import { changes } from "./en/changes.ts";
import { common } from "./en/common.ts";
import { composer } from "./en/composer.ts";
import { connection } from "./en/connection.ts";
import { conversation } from "./en/conversation.ts";
import { effects } from "./en/effects.ts";
import { files } from "./en/files.ts";
import { home } from "./en/home.ts";
import { list } from "./en/list.ts";
import { panel } from "./en/panel.ts";
import { permissions } from "./en/permissions.ts";
import { retries } from "./en/retries.ts";
import { rewind } from "./en/rewind.ts";
import { routes } from "./en/routes.ts";
import { settings } from "./en/settings.ts";
import { usage } from "./en/usage.ts";

const en = {
  approval,
  changes,
  common,
  composer,
  connection,
  conversation,
  effects,
  files,
  home,
  list,
  panel,
  permissions,
  retries,
  rewind,
  routes,
  settings,
  usage,
};

type Singular<Key extends string> = Key extends `${infer Stem}_${"one" | "other"}` ? Stem : Key;

type KeysOf<Tree> = {
  [Key in keyof Tree & string]: Tree[Key] extends string ? Singular<Key> : `${Key}.${KeysOf<Tree[Key]>}`;
}[keyof Tree & string];

export type TextKey = KeysOf<typeof en>;

export const language = "en";

void i18next.init({
  lng: language,
  resources: { en: { translation: en } },
  initAsync: false,
  // React escapes what it shows.
  interpolation: { escapeValue: false },
});

export function t(key: TextKey, values?: Record<string, string | number>): string {
  return i18next.t(key, values ?? {});
}
