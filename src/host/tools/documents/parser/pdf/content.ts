import { readSymbols } from "../symbols.ts";
import { type Box, boxAround, type Glyph, type Point, turnBox, turnPoint } from "./geometry.ts";
import { numbers, pdfium, string } from "./pdfium.ts";

// What is drawn on a page.

const OBJECT = { path: 2, image: 3, form: 5 };
const SEGMENT = { line: 0, move: 2 };
/** A filled shape that is no thicker than this is a line. */
const MAX_RULE_WIDTH = 2.5;
/** A path with more segments is a drawing. */
const MAX_SEGMENTS = 2000;
/** Text on a crooked scan still counts as level. */
const ANGLE_STEP = 15;
/** In multiples of the font's size. */
const SPACE_GAP = 0.25;
const DIGIT_GAP = 0.12;
const DOWNWARDS = 270;
/** What PDFium gives for a hyphen at a line's end. */
const HYPHENS = [0x2, 0xfffe];
/** PDFium turns the two letters of this Arabic ligature round. */
const BACKWARD_LAM_ALEF = /^([\u0622\u0623\u0625\u0627])(\u0644)$/;
const IDEOGRAPHIC = /[\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\ufe10-\ufe4f\uff00-\uffef]/;

export const UNKNOWN = "\uFFFD";

export interface Graphics {
  lines: Box[];
  images: Box[];
  /** Of the paths' segments, by which a chart or outlined text shows. */
  segments: number;
}

/** A glyph as it lies on the page. */
interface Drawn extends Pick<Glyph, "text" | "size" | "angle" | "afterSpace" | "afterTypedSpace" | "seam"> {
  origin: Point;
  box: Box;
}

/** In the order in which they are drawn. */
export function readGlyphs(page: number): Glyph[] {
  const text = pdfium.FPDFText_LoadPage(page);
  const count = pdfium.FPDFText_CountChars(text);
  const glyphs: Drawn[] = [];
  const fonts = new Map<number, string>();
  let afterSpace = false;
  let afterTypedSpace = false;
  let piece = { object: 0, font: 0 };

  for (let index = 0; index < count; index++) {
    const character = readCharacter(text, index, fonts);
    if (character.trim() === "") {
      afterSpace = character !== "\n";
      afterTypedSpace ||= pdfium.FPDFText_IsGenerated(text, index) === 0;
      continue;
    }

    const last = glyphs.at(-1);
    const glyph: Drawn = { ...place(text, index), text: character, afterSpace, afterTypedSpace };
    const object = pdfium.FPDFText_GetTextObject(text, index);
    if (object !== piece.object) {
      const font = pdfium.FPDFTextObj_GetFont(object);
      glyph.seam = font === piece.font ? "same font" : "new font";
      piece = { object, font };
    }

    // Some programs follow a ligature with a space that takes no room.
    if (last && /^(f[fil]+|[\ufb00-\ufb04])$/.test(last.text) && /\p{Ll}/u.test(character)) {
      glyph.afterSpace &&=
        Math.hypot(glyph.origin[0] - last.box.right, glyph.origin[1] - last.origin[1]) > last.size / 12;
    }

    if (last && isSameShape(last, glyph)) last.text = (last.text + character).replace(BACKWARD_LAM_ALEF, "$2$1");
    else glyphs.push(glyph);
    afterSpace = false;
    afterTypedSpace = false;
  }
  pdfium.FPDFText_ClosePage(text);

  return level(dropOverprints(glyphs));
}

/** Turns each glyph so that its line runs from left to right. */
function level(drawn: Drawn[]): Glyph[] {
  const glyphs: Glyph[] = [];

  for (const [index, glyph] of drawn.entries()) {
    const { text, size, afterSpace, afterTypedSpace, seam } = glyph;
    const last = glyphs.at(-1);
    // In a vertical line, these stand in a corner of their square.
    if (last?.angle === DOWNWARDS && glyph.angle === 0 && /[、。，．]/.test(text)) {
      glyphs.push({ ...last, text, afterSpace: false, left: last.right, right: last.right + size });
      continue;
    }

    const runsDown = isAbove(drawn[index - 1], glyph) || isAbove(glyph, drawn[index + 1]);
    const angle = runsDown ? DOWNWARDS : glyph.angle;
    const { left, right, bottom } = turnBox(glyph.box, angle);
    const baseline = runsDown ? bottom : turnPoint(glyph.origin, angle)[1];
    // PDFium misses some spaces between two pieces of text. Letters that are drawn one by one may just be spread out.
    const isDigits = /\d\d/.test(`${last?.text}${text}`);
    const gap = last && seam && !last.seam && !IDEOGRAPHIC.test(text) ? (left - last.right) / size : 0;
    const isSpaced = afterSpace || gap > (isDigits ? DIGIT_GAP : SPACE_GAP);
    glyphs.push({ text, size, afterSpace: isSpaced && !runsDown, afterTypedSpace, seam, angle, left, right, baseline });
  }
  return glyphs;
}

/** One shape may stand for several characters, as a ligature does. */
function isSameShape(last: Drawn, next: Drawn): boolean {
  const isAtSamePlace = last.origin[0] === next.origin[0] && last.origin[1] === next.origin[1];
  return isAtSamePlace && last.box.right === next.box.right && (last.text !== next.text || /[ft]/.test(next.text));
}

/** `fonts` remembers which of the page's text objects are set in a symbol font. */
function readCharacter(text: number, index: number, fonts: Map<number, string>): string {
  const code = pdfium.FPDFText_GetUnicode(text, index);
  if (HYPHENS.includes(code) && pdfium.FPDFText_IsHyphen(text, index) === 1) return "-";
  if (code > 0x10ffff) return UNKNOWN;

  const character = String.fromCodePoint(code);
  if (code <= 0x20) return character.trim() === "" ? character : UNKNOWN;

  const object = pdfium.FPDFText_GetTextObject(text, index);
  let font = fonts.get(object);
  if (font === undefined) {
    const name = string("utf8", (at, room) => pdfium.FPDFText_GetFontInfo(text, index, at, room, 0));
    font = name.match(/symbol|w(eb|ing)dings( ?[23])?/i)?.[0].replace(/ ?(\d)/, " $1") ?? "";
    fonts.set(object, font);
  }
  // Symbol has a standard encoding, by which its characters outside the private area are already right.
  return font && (code >= 0xf000 || /dings/i.test(font)) ? readSymbols(character, font) : character;
}

function place(text: number, index: number): Pick<Drawn, "origin" | "box" | "size" | "angle"> {
  const [a = 1, b = 0, c = 0, d = 1] = numbers("float", 4, (at) => pdfium.FPDFText_GetMatrix(text, index, at));
  const [x = 0, y = 0] = numbers("double", 2, (at) => pdfium.FPDFText_GetCharOrigin(text, index, at, at + 8));
  const box = readBox((at) => pdfium.FPDFText_GetLooseCharBox(text, index, at));

  const fontSize = pdfium.FPDFText_GetFontSize(text, index);
  const stated = Math.abs(fontSize) * Math.hypot(c, d);
  const drawn = Math.max(box.right - box.left, box.top - box.bottom);
  const degrees = (Math.atan2(b, a) * 180) / Math.PI + (fontSize < 0 ? 540 : 360);
  const angle = (Math.round(degrees / ANGLE_STEP) * ANGLE_STEP) % 360;
  // A font of drawn shapes may use any scale.
  return { origin: [x, y], box, size: drawn > 4 * stated ? drawn : stated || 1, angle };
}

export function readBox(fill: (at: number) => boolean): Box {
  const [left = 0, top = 0, right = 0, bottom = 0] = numbers("float", 4, fill);
  return boxAround([
    [left, top],
    [right, bottom],
  ]);
}

/** Bold type and shadows are often made by drawing the text again, a hair to the side. */
function dropOverprints(glyphs: Drawn[]): Drawn[] {
  /** By their text, then by their height on the page. */
  const seen = new Map<string, Map<number, Drawn[]>>();

  return glyphs.filter((glyph) => {
    const [x, y] = glyph.origin;
    const reach = Math.min(glyph.size / 8, (glyph.box.right - glyph.box.left) / 2);
    const band = Math.round(y / 4);
    // The letters of a ligature may have one origin, and share out its box.
    const isTwin = ({ origin, box }: Drawn): boolean =>
      Math.max(Math.abs(origin[0] - x), Math.abs(box.left - glyph.box.left)) < reach &&
      Math.abs(origin[1] - y) < glyph.size / 8;

    const bands = seen.get(glyph.text) ?? new Map<number, Drawn[]>();
    if ([band, band - 1, band + 1].some((near) => bands.get(near)?.some(isTwin))) return false;

    const others = bands.get(band) ?? [];
    others.push(glyph);
    seen.set(glyph.text, bands.set(band, others));
    return true;
  });
}

/** As in Chinese and Japanese that is set in vertical lines. */
function isAbove(upper: Drawn | undefined, lower: Drawn | undefined): boolean {
  if (!upper || !lower || upper.angle !== 0 || !IDEOGRAPHIC.test(upper.text) || !IDEOGRAPHIC.test(lower.text))
    return false;

  const drop = (upper.origin[1] - lower.origin[1]) / upper.size;
  return Math.abs(upper.origin[0] - lower.origin[0]) < upper.size / 4 && drop > 0.5 && drop < 1.12;
}

export function readGraphics(page: number): Graphics {
  const graphics: Graphics = { lines: [], images: [], segments: 0 };

  function visit(object: number, outer: (point: Point) => Point): void {
    const type = pdfium.FPDFPageObj_GetType(object);
    if (!Object.values(OBJECT).includes(type)) return;

    const matrix = numbers("float", 6, (at) => pdfium.FPDFPageObj_GetMatrix(object, at));
    const [a = 1, b = 0, c = 0, d = 1, e = 0, f = 0] = matrix;
    const toPage = ([x, y]: Point): Point => outer([a * x + c * y + e, b * x + d * y + f]);

    if (type === OBJECT.form) {
      const count = pdfium.FPDFFormObj_CountObjects(object);
      for (let index = 0; index < count; index++) visit(pdfium.FPDFFormObj_GetObject(object, index), toPage);
    } else if (type === OBJECT.image) {
      graphics.images.push(boxAround([toPage([0, 0]), toPage([1, 1])]));
    } else {
      const count = pdfium.FPDFPath_CountSegments(object);
      graphics.segments += count;
      if (count <= MAX_SEGMENTS) graphics.lines.push(...readLines(object, count, toPage));
    }
  }

  const count = pdfium.FPDFPage_CountObjects(page);
  for (let index = 0; index < count; index++) visit(pdfium.FPDFPage_GetObject(page, index), (point) => point);
  return graphics;
}

function readLines(path: number, count: number, toPage: (point: Point) => Point): Box[] {
  const [, isStroked] = numbers("i32", 2, (at) => pdfium.FPDFPath_GetDrawMode(path, at, at + 4));
  const shapes: Point[][] = [];

  for (let index = 0; index < count; index++) {
    const segment = pdfium.FPDFPath_GetPathSegment(path, index);
    const type = pdfium.FPDFPathSegment_GetType(segment);
    const [x = 0, y = 0] = numbers("float", 2, (at) => pdfium.FPDFPathSegment_GetPoint(segment, at, at + 4));
    const last = shapes.at(-1)?.at(-1);

    // Each straight stroke is a line, but a filled shape is one only as a whole.
    if (isStroked && last && type === SEGMENT.line) shapes.push([last, toPage([x, y])]);
    else if (isStroked || type === SEGMENT.move) shapes.push([toPage([x, y])]);
    else shapes.at(-1)?.push(toPage([x, y]));
  }

  return shapes.map(boxAround).filter(({ left, right, bottom, top }) => {
    return right - left <= MAX_RULE_WIDTH !== top - bottom <= MAX_RULE_WIDTH;
  });
}
