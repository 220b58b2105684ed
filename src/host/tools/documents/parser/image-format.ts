// The host and the parser both use this. It reads headers, and decodes nothing.

/** What the strictest providers take, since a conversation may move to any of them. */
export const MAX_SIDE = 2000;
export const MAX_IMAGE_BYTES = 1_500_000;

export const MAX_TIFF_PAGES = 5;

const ORIENTATION_TAG = 0x112;
const ENTRY_BYTES = 12;
const MAX_DIRECTORIES = 1000;
const MAX_VALUES = 10_000;
/** By type: a byte, a short number and a fraction. */
const VALUE_BYTES: Record<number, number> = { 1: 1, 3: 2, 5: 8 };

/** EXIF data is laid out as a TIFF file is. JPEG, PNG and WebP each announce it in their own way. */
const TIFF_START = /(?:^|Exif\0\0|eXIf|EXIF.{4})(?=II\*\0|MM\0\*)/s;

/** How the camera was held: 1 is upright, and 2 to 8 are the turns and mirrorings that EXIF numbers. */
export function orientationOf(bytes: Buffer): number {
  const start = TIFF_START.exec(bytes.toString("latin1"));
  if (!start) return 1;

  const tiff = bytes.subarray(start.index + start[0].length);
  const [directory] = directoriesOf(tiff);
  if (directory === undefined) return 1;
  return valuesAt(tiff, directory, ORIENTATION_TAG)[0] || 1;
}

/** The numbers that a directory has under a tag. */
export function valuesAt(tiff: Buffer, directory: number, tag: number): number[] {
  for (let index = 0; index < numberAt(tiff, directory, 2); index++) {
    const entry = directory + 2 + index * ENTRY_BYTES;
    if (numberAt(tiff, entry, 2) !== tag) continue;

    const size = VALUE_BYTES[numberAt(tiff, entry + 2, 2)] ?? 4;
    const length = Math.min(numberAt(tiff, entry + 4, 4), MAX_VALUES);
    const start = size * length > 4 ? numberAt(tiff, entry + 8, 4) : entry + 8;
    return Array.from({ length }, (_, place) => {
      const at = start + place * size;
      return size === 8 ? numberAt(tiff, at, 4) / (numberAt(tiff, at + 4, 4) || 1) : numberAt(tiff, at, size);
    });
  }
  return [];
}

export function isTiff(bytes: Buffer): boolean {
  return TIFF_START.test(bytes.toString("latin1", 0, 4));
}

export function noteOfPages(count: number): string {
  const rest = count > MAX_TIFF_PAGES ? `the first ${MAX_TIFF_PAGES}. Split it with a command to see the rest` : "all";
  return `Of its ${count} pages, you get ${rest}.`;
}

/** A TIFF file's pages, as files of one page each: a decoder reads only the page that the header points to. */
export function tiffPages(bytes: Buffer): (() => Buffer)[] {
  if (!isTiff(bytes)) return [];

  return directoriesOf(bytes).map((directory) => () => {
    const page = Buffer.from(bytes);
    if (bytes[0] === 0x49) page.writeUInt32LE(directory, 4);
    else page.writeUInt32BE(directory, 4);
    return page;
  });
}

export function directoriesOf(tiff: Buffer): number[] {
  const found = new Set<number>();
  let at = numberAt(tiff, 4, 4);

  while (at > 0 && at < tiff.length && !found.has(at) && found.size < MAX_DIRECTORIES) {
    found.add(at);
    at = numberAt(tiff, at + 2 + numberAt(tiff, at, 2) * ENTRY_BYTES, 4);
  }
  return [...found];
}

/** Zero past the end. */
function numberAt(tiff: Buffer, at: number, size: number): number {
  if (at + size > tiff.length) return 0;
  return tiff[0] === 0x49 ? tiff.readUIntLE(at, size) : tiff.readUIntBE(at, size);
}
