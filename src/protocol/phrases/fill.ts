/** Something that Belay says, in no language yet. */
export interface Phrase {
  code: string;
  values?: Record<string, Value>;
}

/** A string is somebody else's words, or a name, and stays as it is. */
export type Text = string | Phrase;

export type Value = Text | number | Text[];

/** A record whose texts are in English, with the phrase of each that Belay wrote, by the name of its field. */
export interface Phrased {
  phrases?: Record<string, Phrase>;
}

/** The wordings of one language, by subject and name. */
export type Catalogue = Record<string, Record<string, string>>;

/** `{name}` is a value, `{name|, }` a list with its separator, and `{name?file:files}` a word that agrees with it. */
const SLOT = /(?<!\$)\{(\w+)(?:\|([^}]+)|\?([^:}]+):([^}]+))?\}/g;

/** Nothing if the catalogue lacks a code or a value is missing, as with what another release has stored. */
export function fill(catalogue: Catalogue, { code, values = {} }: Phrase): string | undefined {
  const [subject = "", name = ""] = code.split(".");
  const wording = Object.hasOwn(catalogue, subject) && catalogue[subject]?.[name];
  if (typeof wording !== "string") return undefined;

  let isWhole = true;
  const filled = wording.replace(SLOT, (_, key: string, separator?: string, one?: string, many?: string) => {
    if (one && many) return values[key] === 1 ? one : many;

    const parts = [values[key]].flat().map((part) => (typeof part === "object" ? fill(catalogue, part) : part));
    isWhole &&= !parts.includes(undefined);
    return parts.join(separator);
  });
  return isWhole ? filled : undefined;
}
