/*
 * Text from a model, a tool or a file name passes through here on its way to a terminal or a channel. Characters
 * are replaced one by one, so a sequence that is split between two pieces of a stream is as harmless as a whole one.
 */

const CONTROLS = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
const CONTROLS_AND_INVISIBLES = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** For reading. Line breaks, tabs and the joiners that scripts and emoji need are kept. */
export function prose(text: string): string {
  return text.replaceAll("\r", "").replace(CONTROLS, picture);
}

/** For judging, as in an approval: nothing is dropped, and nothing stays invisible. */
export function exact(text: string): string {
  return text.replace(CONTROLS_AND_INVISIBLES, picture);
}

/** As `exact`, for a path or a name, which must not be able to start a line of its own. */
export function exactLine(text: string): string {
  return exact(text).replace(/[\n\t]/g, picture);
}

export function proseLine(text: string): string {
  const lines = prose(text).split("\n");
  return lines
    .map((line) => line.trim())
    .filter(Boolean)
    .join(" ");
}

export function shorten(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}

function picture(character: string): string {
  const code = character.charCodeAt(0);
  return code < 0x20 ? String.fromCharCode(0x2400 + code) : `<U+${hex(character).toUpperCase()}>`;
}

export function hex(character: string): string {
  return (character.codePointAt(0) ?? 0).toString(16).padStart(4, "0");
}
