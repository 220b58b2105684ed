/** Each language by its own name, so that a person finds theirs on a page they cannot read. */
export const LANGUAGES = { en: "English", "zh-CN": "简体中文" };
export type Language = keyof typeof LANGUAGES;

const KEY = "belay.language";
const TAGS = Object.keys(LANGUAGES) as Language[];

/** The first of the browser's languages that Belay speaks, whatever the region. */
export function matchLanguage(wanted: readonly string[]): Language {
  const base = (tag: string): string | undefined => tag.toLowerCase().split("-")[0];
  return wanted.flatMap((each) => TAGS.filter((tag) => base(tag) === base(each)))[0] ?? "en";
}

export function chosenLanguage(): Language | undefined {
  const stored = globalThis.window?.localStorage.getItem(KEY);
  return TAGS.find((tag) => tag === stored);
}

/** Reloads the page. Unsent messages and pending approvals survive that. */
export function chooseLanguage(choice: Language | "system"): void {
  localStorage.setItem(KEY, choice);
  location.reload();
}
