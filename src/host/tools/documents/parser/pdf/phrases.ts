import { type Span, splitWhere, writeSpans } from "../spans.ts";
import { type Box, type Glyph, gapBetween, isBeside, type Phrase, type Placed, type Rules, spans } from "./geometry.ts";

/** Gaps, in multiples of the font's size. */
const WORD_GAP = 0.15;
const TYPED_GAP = 0.4;
const CELL_GAP = 0.9;
/** Just over a typewriter's space. */
const NUMBER_GAP = 0.65;

const RIGHT_TO_LEFT = /[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

/** Keeps the order in which the glyphs are drawn. */
export function findPhrases(glyphs: Glyph[], rules: Rules): Phrase[] {
  const phrases: Phrase[] = [];
  let walls: Box[] = [];

  for (const glyph of glyphs) {
    const phrase = phrases.at(-1);
    const next = { left: glyph.left, right: glyph.right, baseline: glyph.baseline, size: glyph.size, glyphs: [glyph] };
    if (phrase && isOnLine(phrase, next) && adjoins(phrase, next, walls)) {
      extend(phrase, next);
    } else {
      phrases.push(next);
      walls = rules.upright.filter((rule) => isBeside(rule, glyph));
    }
  }
  return phrases;
}

export function isOnLine(one: Placed, other: Placed): boolean {
  const [small, large] = [Math.min(one.size, other.size), Math.max(one.size, other.size)];
  return Math.abs(one.baseline - other.baseline) < Math.min(small, large * (small < 0.85 * large ? 0.6 : 0.4));
}

/** Whether `next` goes on from `phrase`, rather than starting another cell or lying over it. */
export function adjoins(phrase: Phrase, next: Phrase, walls: Box[]): boolean {
  const [last, first] = [phrase.glyphs.at(-1), next.glyphs[0]];
  if (!last || !first) return false;

  const gap = gapBetween(phrase, next) / Math.max(last.size, first.size);
  const isNumbers = /\d/.test(last.text) && /\d/.test(first.text);
  if (gap > (isNumbers ? NUMBER_GAP : CELL_GAP)) return false;
  if (gap < -1 && !RIGHT_TO_LEFT.test(last.text + first.text) && gapBetween(last, first) > first.size) return false;

  const [from, to] = [(last.left + last.right) / 2, (first.left + first.right) / 2];
  // A line through a word or a sentence is no border of a cell: the text has run over it.
  const isRunOn = gap < WORD_GAP || (first.afterTypedSpace && !first.seam && gap < TYPED_GAP && !isNumbers);
  return isRunOn || !walls.some(({ left }) => from < left !== to < left);
}

export function extend(phrase: Phrase, next: Phrase): void {
  if (next.size > phrase.size) Object.assign(phrase, { size: next.size, baseline: next.baseline });
  phrase.left = Math.min(phrase.left, next.left);
  phrase.right = Math.max(phrase.right, next.right);
  for (const glyph of next.glyphs) phrase.glyphs.push(glyph);
}

/** Marks the glyphs of a line of text that a rule runs through. A rule that runs on past the text is a chart's. */
export function markStruck(line: Phrase[], rules: Rules): void {
  const [{ baseline, size } = { baseline: 0, size: 0 }] = line;

  for (const rule of rules.level.filter(({ top, bottom }) => top > baseline - size && bottom < baseline + size)) {
    const crossed = line
      .flatMap(({ glyphs }) => glyphs)
      .filter((glyph) => {
        const height = ((rule.top + rule.bottom) / 2 - glyph.baseline) / glyph.size;
        return height > 0.15 && height < 0.5 && spans(rule, glyph);
      });
    const endsAt = (x: number): boolean =>
      crossed.some((glyph) => gapBetween(glyph, { left: x, right: x }) < size * 0.7);
    // A shorter one is a stroke of a letter that is drawn as an outline.
    const isWhole = rule.right - rule.left > 0.9 * crossed.reduce((sum, { left, right }) => sum + right - left, 0);
    if (isWhole && endsAt(rule.left) && endsAt(rule.right)) for (const glyph of crossed) glyph.struck = true;
  }
}

export function writePhrase(phrase: Phrase): string {
  const isBidirectional = phrase.glyphs.some(({ text }) => RIGHT_TO_LEFT.test(text));
  const glyphs = isBidirectional
    ? phrase.glyphs.toSorted((one, other) => one.left - other.left)
    : sortWords(phrase.glyphs);

  const written = glyphs.flatMap((glyph, index): Span[] => {
    const rise = glyph.size < 0.85 * phrase.size ? (glyph.baseline - phrase.baseline) / phrase.size : 0;
    const span: Span = { ...glyph, script: rise > 0.2 ? "sup" : rise < -0.05 ? "sub" : undefined };
    const last = glyphs[index - 1];
    if (!last || !(isBidirectional ? gapBetween(last, glyph) > WORD_GAP * glyph.size : glyph.afterSpace)) return [span];

    const link = last.link === glyph.link ? glyph.link : undefined;
    const [struck, highlighted] = [last.struck && glyph.struck, last.highlighted && glyph.highlighted];
    return [{ text: " ", link, struck, highlighted }, span];
  });

  // Ligatures and Arabic letters' joined forms become the plain letters that a search is for.
  const text = writeSpans(isBidirectional ? turnBrackets(toReadingOrder(written)) : written);
  return text.replace(/[\u2f00-\u2fdf\ufb00-\ufdff\ufe70-\ufefc]+/g, (forms) => forms.normalize("NFKC"));
}

/** A sign in another font may be drawn after the rest of its line. Within a word, the order of drawing holds. */
function sortWords(glyphs: Glyph[]): Glyph[] {
  const words = splitWhere(glyphs, (last, next) => gapBetween(last, next) > WORD_GAP * next.size);
  const sorted = words.toSorted(([one], [other]) => one.left - other.left);
  if (sorted.every((word, index) => word === words[index])) return glyphs;

  return sorted.flatMap(([first, ...rest], index) => {
    const last = sorted[index - 1]?.at(-1) ?? first;
    return [{ ...first, afterSpace: gapBetween(last, first) > WORD_GAP * first.size }, ...rest];
  });
}

/** Programs disagree on whether a bracket in right-to-left text is named for its shape or for its job. */
function turnBrackets(written: Span[]): Span[] {
  const brackets = written.map(({ text }) => text).filter((text) => text === "(" || text === ")");
  if (brackets[0] !== ")" || brackets.at(-1) !== "(") return written;
  return written.map((span) => ({ ...span, text: span.text === "(" ? ")" : span.text === ")" ? "(" : span.text }));
}

/** From left to right as they stand. Numbers and Latin words within right-to-left text keep their order. */
function toReadingOrder(written: Span[]): Span[] {
  const text = written.map(({ text }) => (RIGHT_TO_LEFT.test(text) ? "R" : kindOf(text))).join("");
  const isRightToLeft = text.replace(/[^R]/g, "").length >= text.replace(/[^L]/g, "").length;

  function reverse(start: number, end: number): Span[] {
    const units = [...text.slice(start, end).matchAll(/L[^R]*[L0]|0(?:[0,]*0)?%?|./g)];
    return units.reverse().flatMap(({ index, 0: unit }) => written.slice(start + index, start + index + unit.length));
  }

  if (isRightToLeft) return reverse(0, text.length);
  return [...text.matchAll(/R[^L]*R|./g)].flatMap(({ index, 0: run }) => reverse(index, index + run.length));
}

/** A letter, a digit, a sign within or after a number, or anything else. */
function kindOf(text: string): string {
  if (/\p{L}/u.test(text)) return "L";
  return /\p{N}/u.test(text) ? "0" : /[.,:/\-\u066b\u066c]/.test(text) ? "," : text === "%" ? "%" : " ";
}
