import type { Span } from "../spans.ts";

export type Point = [x: number, y: number];

/** In points. `y` grows upwards. */
export interface Box {
  left: number;
  right: number;
  bottom: number;
  top: number;
}

/** Text with a place, seen so that it runs level. */
export interface Placed {
  left: number;
  right: number;
  baseline: number;
  /** Of its font. Distances are judged in multiples of it. */
  size: number;
}

export interface Glyph extends Placed, Span {
  /** How far the page was turned to see it level, in degrees. */
  angle: number;
  afterSpace: boolean;
  /** The space before it is in the file, and is not inferred from a gap. */
  afterTypedSpace: boolean;
  /** Set where a new piece of text is drawn. */
  seam?: "same font" | "new font";
}

/** Glyphs that stand together on a line. It has the baseline and size of the largest. */
export interface Phrase extends Placed {
  glyphs: Glyph[];
}

/** The straight lines that are drawn on a page. */
export interface Rules {
  level: Box[];
  upright: Box[];
}

export function boxAround(points: Point[]): Box {
  const box = { left: Infinity, right: -Infinity, bottom: Infinity, top: -Infinity };

  for (const [x, y] of points) {
    box.left = Math.min(box.left, x);
    box.right = Math.max(box.right, x);
    box.bottom = Math.min(box.bottom, y);
    box.top = Math.max(box.top, y);
  }
  return box;
}

export function turnPoint([x, y]: Point, degrees: number): Point {
  const [cos, sin] = [Math.cos((degrees * Math.PI) / 180), Math.sin((degrees * Math.PI) / 180)];
  return [x * cos + y * sin, y * cos - x * sin];
}

export function turnBox(box: Box, degrees: number): Box {
  if (degrees === 0) return box;
  return boxAround([box.left, box.right].flatMap((x) => [box.bottom, box.top].map((y) => turnPoint([x, y], degrees))));
}

/** Whether the middle of a glyph or phrase is within the box, from side to side. */
export function spans({ left, right }: Box, placed: Placed): boolean {
  const middle = (placed.left + placed.right) / 2;
  return left <= middle && middle <= right;
}

/** Whether the box is as high as the middle of the text's small letters. */
export function isBeside({ bottom, top }: Box, { baseline, size }: Placed): boolean {
  return bottom <= baseline + size / 4 && baseline + size / 4 <= top;
}

/** Negative where they overlap. */
export function gapBetween(one: Pick<Box, "left" | "right">, other: Pick<Box, "left" | "right">): number {
  return Math.max(one.left - other.right, other.left - one.right);
}
