import { codePoint } from "dingbat-to-unicode";

/** Symbol fonts may keep their characters here, in the private area. */
const PRIVATE_START = 0xf000;

/** What text looks like in a font such as Wingdings or Symbol, where "þ" is a ticked box and "m" is "μ". */
export function readSymbols(text: string, font = ""): string {
  if (!/^(symbol|webdings|wingdings( [23])?)$/i.test(font)) return text;

  return text.replace(/[!-\xff\uf021-\uf0ff]/g, (character) => {
    return codePoint(font, character.charCodeAt(0) % PRIVATE_START)?.string ?? character;
  });
}
