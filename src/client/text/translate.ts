import i18next from "i18next";
import { chosenLanguage, type Language, matchLanguage } from "./languages.ts";

/** Each file of `en/` adds its subject here, which is what makes its keys known to `t`. */
// biome-ignore lint/suspicious/noEmptyInterface: it is filled by declaration merging
export interface Subjects {}

type Singular<Key extends string> = Key extends `${infer Stem}_${"one" | "other"}` ? Stem : Key;

type KeysOf<Tree> = {
  [Key in keyof Tree & string]: Tree[Key] extends string ? Singular<Key> : `${Key}.${KeysOf<Tree[Key]>}`;
}[keyof Tree & string];

export type TextKey = KeysOf<Subjects>;

const CATALOGUES = {
  en: () => import("./catalogues/en.ts"),
  "zh-CN": () => import("./catalogues/zh.ts"),
};

/** Fixed for as long as the page is loaded. */
export const language: Language = chosenLanguage() ?? matchLanguage(navigator.languages);

/** Not awaited at the top of this module: a catalogue that imports from the first page's file would wait for ever. */
export async function loadCatalogue(): Promise<void> {
  const { files } = await CATALOGUES[language]();

  await i18next.init({
    lng: language,
    resources: { [language]: { translation: Object.assign({}, ...Object.values(files)) } },
    initAsync: false,
    // React escapes what it shows.
    interpolation: { escapeValue: false },
  });
}

export function t(key: TextKey, values?: Record<string, string | number>): string {
  if (!i18next.isInitialized) throw new Error(`The text ${key} was asked for before its catalogue was loaded.`);
  return i18next.t(key, values ?? {});
}
