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
/** What PDFium gives for a hyphen at a line's end. */
const HYPHENS = [0x2, 0xfffe];
const IDEOGRAPHIC = /[\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\ufe10-\ufe4f\uff00-\uffef]/;

export const UNKNOWN = "\uFFFD";

export interface Graphics {
  lines: Box[];
  images: Box[];
  /** Of the paths' segments, by which a chart or outlined text shows. */
  segments: number;
}

/** A glyph as it lies on the page. */
interface Drawn extends Pick<Glyph, "text" | "size" | "angle" | "afterSpace"> {
  origin: Point;
  box: Box;
}

/** In the order in which they are drawn. */
export function readGlyphs(page: number): Glyph[] {
  const text = pdfium.FPDFText_LoadPage(page);
  const count = pdfium.FPDFText_CountChars(text);
  const glyphs: Drawn[] = [];
  let afterSpace = false;

  for (let index = 0; index < count; index++) {
    const character = readCharacter(text, index);
    const isSpace = character.trim() === "";
    if (!isSpace) glyphs.push(place(text, index, character, afterSpace));
    afterSpace = isSpace && character !== "\n";
  }
  pdfium.FPDFText_ClosePage(text);

  return dropOverprints(glyphs).map((glyph, index, all) => {
    const runsDown = isAbove(all[index - 1], glyph) || isAbove(glyph, all[index + 1]);
    const angle = runsDown ? 270 : glyph.angle;
    const { left, right, bottom } = turnBox(glyph.box, angle);
    const baseline = runsDown ? bottom : turnPoint(glyph.origin, angle)[1];
    return { text: glyph.text, size: glyph.size, afterSpace: glyph.afterSpace, angle, left, right, baseline };
  });
}

function readCharacter(text: number, index: number): string {
  const code = pdfium.FPDFText_GetUnicode(text, index);
  if (HYPHENS.includes(code) && pdfium.FPDFText_IsHyphen(text, index) === 1) return "-";
  if (code > 0x10ffff) return UNKNOWN;

  const character = String.fromCodePoint(code);
  if (code >= 0x20 && (code < 0xf020 || code > 0xf0ff)) return character;
  if (code < 0x20) return character.trim() === "" ? character : UNKNOWN;

  const font = string("utf8", (at, room) => pdfium.FPDFText_GetFontInfo(text, index, at, room, 0));
  return readSymbols(character, font.match(/symbol|w(eb|ing)dings( ?[23])?/i)?.[0].replace(/ ?(\d)/, " $1"));
}

function place(text: number, index: number, character: string, afterSpace: boolean): Drawn {
  const [a = 1, b = 0, c = 0, d = 1] = numbers("float", 4, (at) => pdfium.FPDFText_GetMatrix(text, index, at));
  const [x = 0, y = 0] = numbers("double", 2, (at) => pdfium.FPDFText_GetCharOrigin(text, index, at, at + 8));
  const box = readBox((at) => pdfium.FPDFText_GetLooseCharBox(text, index, at));

  const fontSize = pdfium.FPDFText_GetFontSize(text, index);
  const stated = Math.abs(fontSize) * Math.hypot(c, d);
  const drawn = Math.max(box.right - box.left, box.top - box.bottom);
  const degrees = (Math.atan2(b, a) * 180) / Math.PI + (fontSize < 0 ? 540 : 360);
  const angle = (Math.round(degrees / ANGLE_STEP) * ANGLE_STEP) % 360;
  // A font of drawn shapes may use any scale.
  return { text: character, origin: [x, y], box, size: drawn > 4 * stated ? drawn : stated || 1, angle, afterSpace };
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
  const seen = new Map<string, Drawn[]>();

  return glyphs.filter((glyph, index) => {
    const [x, y] = glyph.origin;
    const reach = Math.min(glyph.size / 8, (glyph.box.right - glyph.box.left) / 2);
    const band = Math.round(y / 4);
    const twin = [band, band - 1, band + 1]
      .flatMap((near) => seen.get(glyph.text + near) ?? [])
      .find(({ origin }) => Math.abs(origin[0] - x) < reach && Math.abs(origin[1] - y) < glyph.size / 8);

    // The letters of a ligature such as "ff" share one place.
    if (twin && !(twin === glyphs[index - 1] && twin.origin[0] === x && /[ft]/.test(glyph.text))) return false;
    seen.set(glyph.text + band, [...(seen.get(glyph.text + band) ?? []), glyph]);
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
